"""The commands of the user study."""

from pathlib import Path
from typing import Annotated, Any

import typer

from icf_gym.cli.options import DATA, Imports, Overwrite, import_all, new_app, with_options

app = new_app("Run agents against each other on real people, in a web survey.")
Database = Annotated[Path, typer.Option("--db", help="The study's SQLite file.")]
DEFAULT_DATABASE = Path("study.sqlite")


@app.command()
@with_options(DATA)
def serve(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help="Two or more, as for compare. By default greedy and voi, on binary Matchbox."),
    ] = None,
    db: Database = DEFAULT_DATABASE,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[str | None, typer.Option(help="The address participants use, behind a proxy.")] = None,
    rounds: Annotated[int, typer.Option(help="Rounds for each participant.")] = 10,
    slate_size: Annotated[int, typer.Option(help="Items in each round.")] = 5,
    consent: Annotated[
        Path | None, typer.Option(help="A UTF-8 text file to show before the first round.")
    ] = None,
    max_participants: Annotated[int, typer.Option(help="Sign-ups allowed in all.")] = 10_000,
    sign_ups_per_minute: Annotated[int, typer.Option(help="Sign-ups allowed in any minute.")] = 120,
    imports: Imports = None,
    **data: Any,
) -> None:
    """Start the survey, or carry on with it."""
    from icf_gym.study import Limits, Study
    from icf_gym.study.design import read_consent
    from icf_gym.study.web import serve

    import_all(imports)
    limits = Limits(max_participants, sign_ups_per_minute)
    study = Study.open(
        db, agents, rounds=rounds, slate_size=slate_size, consent=read_consent(consent), limits=limits, **data
    )
    serve(study, host, port, url)


@app.command()
def report(
    db: Database = DEFAULT_DATABASE,
    plot: Annotated[
        Path | None, typer.Option(help="Where the plot goes; by default beside the file.")
    ] = None,
) -> None:
    """Compare the arms: shares liked and wanted, intervals, tests and drop-outs."""
    from icf_gym.study import StudyReport

    found = StudyReport.load(db)
    print(found)
    plot = plot or db.with_name(f"{db.name}.png")
    found.plot().savefig(plot, dpi=200)
    print(f"\nThe plot is in {plot}")


@app.command()
def export(
    db: Database = DEFAULT_DATABASE,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")] = Path("answers.csv"),
    overwrite: Overwrite = False,
) -> None:
    """Write every item shown, with its answer, as CSV."""
    from icf_gym.study import export_answers

    print(f"Wrote {export_answers(db, out, overwrite):,} rows to {out}")
