"""A study's answers as CSV."""

from pathlib import Path

import pandas as pd

from icf_gym.errors import InputError
from icf_gym.results import tables
from icf_gym.storage import StrPath, refuse_to_replace, write_text
from icf_gym.study.database import Database


def export_answers(study: StrPath, out: StrPath, overwrite: bool = False) -> int:
    """Write a row for each item shown, and return how many. No cell can run as a formula."""
    out = Path(out).expanduser()
    with Database(study) as database:
        participants, shown = database.frames()
    if out.exists() and out.samefile(database.path):
        raise InputError(f"{out} is the study itself. Use another path.")
    if not overwrite:
        refuse_to_replace(out)
    rows = participants[["participant", "arm"]].merge(shown, on="participant")
    ids = ["code", "panel_id"] if database.settings["id_parameter"] else ["code"]
    rows = rows.join(participants.set_index("participant")[ids], on="participant")
    for column in ("shown_at", "answered_at", "submitted_at"):
        rows[column] = pd.to_datetime(rows[column], unit="s").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    write_text(out, tables.csv(rows), "utf-8-sig")  # the mark tells spreadsheets the encoding
    return len(rows)
