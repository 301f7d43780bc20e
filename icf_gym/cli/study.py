"""The commands of the user study."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from icf_gym.cli.options import DATA, Overwrite, new_app, with_options

app = new_app("Run agents against each other on real people, in a web survey.")
Database = Annotated[Path, Option("--db", help="The study's SQLite file.")]
DEFAULT_DATABASE = Path("study.sqlite")


@app.command()
@with_options(DATA, imports=True)
def serve(
    agents: Annotated[
        list[str] | None,
        Argument(help="Two or more, as for compare. By default greedy and voi, on binary Matchbox."),
    ] = None,
    db: Database = DEFAULT_DATABASE,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[str | None, Option(help="The address participants use, behind a proxy.")] = None,
    rounds: Annotated[int, Option(help="Rounds for each participant.")] = 10,
    slate_size: Annotated[int, Option(help="Items in each round.")] = 5,
    consent: Annotated[Path | None, Option(help="A UTF-8 text file to show before the first round.")] = None,
    wording: Annotated[
        Path | None, Option(help="A TOML file of headings, the four answers and the language.")
    ] = None,
    id_parameter: Annotated[
        str | None, Option(metavar="NAME", help="Know people by this id in the link, and store it.")
    ] = None,
    finish_url: Annotated[str | None, Option(help="A link for those who finish.")] = None,
    finish_code: Annotated[str | None, Option(help="A completion code for those who finish.")] = None,
    shared_computer: Annotated[
        bool, Option("--shared-computer", help="Keep apart people who use the same browser.")
    ] = False,
    accept_changes: Annotated[
        bool,
        Option("--accept-changes", help="Carry on though titles or an agent's picks have changed."),
    ] = False,
    max_participants: Annotated[int, Option(help="Sign-ups allowed in all.")] = 10_000,
    sign_ups_per_minute: Annotated[int, Option(help="Sign-ups allowed in any minute.")] = 120,
    **data: Any,
) -> None:
    """Start the survey, or carry on with it."""
    from icf_gym.study import Limits, Recruiting, Study
    from icf_gym.study.design import read_text
    from icf_gym.study.web import serve
    from icf_gym.study.wording import read_wording

    open_study = partial(
        Study.open,
        db,
        agents,
        rounds=rounds,
        slate_size=slate_size,
        consent=read_text(consent) if consent else None,
        wording=read_wording(wording) if wording else None,
        limits=Limits(max_participants, sign_ups_per_minute),
        recruiting=Recruiting(id_parameter, finish_url, finish_code, shared_computer),
        accept_changes=accept_changes,
        **data,
    )
    serve(open_study, host, port, url)


@app.command()
def report(
    db: Database = DEFAULT_DATABASE,
    plot: Annotated[Path | None, Option(help="Where the plot goes; by default beside the file.")] = None,
) -> None:
    """Compare the arms: shares liked and wanted, intervals, tests, drop-outs and withdrawals."""
    from icf_gym.study import StudyReport

    found = StudyReport.load(db)
    plot = plot or db.with_name(f"{db.name}.png")
    print(found)
    found.save_plot(plot)
    print(f"\nThe plot is in {plot}")


@app.command()
def export(
    db: Database = DEFAULT_DATABASE,
    out: Annotated[Path, Option(help="The .csv or .xlsx file to write.")] = Path("answers.csv"),
    participants: Annotated[
        bool, Option("--participants", help="A row for each person, saying who finished.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write every item shown, with its answer."""
    from icf_gym.study import export_answers

    print(f"Wrote {export_answers(db, out, overwrite, participants):,} rows to {out}")


@app.command(context_settings={"ignore_unknown_options": True})  # a panel's id may start with a dash
def remove(
    code: Annotated[str, Argument(help="The participant's reference code, or their panel id.")],
    db: Database = DEFAULT_DATABASE,
) -> None:
    """Delete someone's answers at their request. They are then counted as withdrawn."""
    from icf_gym.study import remove_participant

    print(f"Deleted {remove_participant(db, code):,} answers. Earlier exports and backups still hold them.")


@app.command()
def wording() -> None:
    """Print the default wording, to edit for serve --wording."""
    from icf_gym.study.wording import editable_wording

    print(editable_wording(), end="")
