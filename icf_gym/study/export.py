"""A study's answers as CSV, or as a workbook."""

from pathlib import Path

import pandas as pd

from icf_gym.errors import InputError, Remedy, needs_extra
from icf_gym.progress import announce
from icf_gym.results import tables
from icf_gym.storage import StrPath, atomic_write, expanded, refuse_to_replace, write_text
from icf_gym.study.database import Database
from icf_gym.study.report import tallied


def export_answers(study: StrPath, out: StrPath, overwrite: bool = False, participants: bool = False) -> int:
    """Write a row for each item shown, or for each of the `participants`, and return how many."""
    out = expanded(out)
    with Database(study) as database:
        people, shown = database.frames()
    if out.is_dir():
        raise InputError(f"{out} is a folder.", Remedy("To write into it", out=str(out / "answers.csv")))
    if out.exists() and out.samefile(database.path):
        raise InputError(f"{out} is the study itself. Use another path.")
    if not overwrite:
        refuse_to_replace(out)
    tallies = tallied(people, shown, database.settings["rounds"])
    ids = ["code", "panel_id"] if database.settings["id_parameter"] else ["code"]
    about = tallies[ids].assign(finished=tallies["state"] == "finished")
    if participants:
        rows = tallies[["arm", "state", "rounds"]].join(about).reset_index()
    else:
        rows = people[["participant", "arm"]].merge(shown, on="participant").join(about, on="participant")
        for column in ("shown_at", "answered_at", "submitted_at"):
            rows[column] = pd.to_datetime(rows[column], unit="s").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    _write(rows, out)
    return len(rows)


def _write(rows: pd.DataFrame, out: Path) -> None:
    """No cell can run as a formula. Only a workbook can say so without changing the text."""
    if out.suffix.lower() == ".xlsx":
        as_typed = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
        with needs_extra("study"), atomic_write(out) as file:
            rows.to_excel(file, index=False, engine="xlsxwriter", engine_kwargs=as_typed)
        return
    write_text(out, tables.csv(rows), "utf-8-sig")  # the mark tells spreadsheets the encoding
    if "panel_id" in rows and rows["panel_id"].dropna().astype(str).str.match("[-+=@]").any():
        announce(
            "Some ids start with a sign, so they get an apostrophe, or a spreadsheet would run them. "
            f"For the exact ids, export to {out.with_suffix('.xlsx')}."
        )
