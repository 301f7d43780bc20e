"""The `icf-gym` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from icf_gym import __version__
from icf_gym.cli import agents, data, study
from icf_gym.cli.options import new_app
from icf_gym.cli.remedies import explain
from icf_gym.errors import InputError
from icf_gym.progress import announce

app = new_app("Interactive recommendation: compare, tune and train agents on real ratings.")
app.command()(agents.compare)
app.command()(agents.scorecard)
app.command()(agents.reproduce)
app.command()(agents.tune)
app.command()(agents.train)
app.command()(agents.collect)
app.add_typer(data.app, name="data")
app.add_typer(study.app, name="study")


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    if version:
        print(f"icf-gym {__version__}")
        raise typer.Exit


def main() -> None:
    sys.path.append(str(Path.cwd()))  # for agents named as module:Class
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not every terminal has ± and é
    try:
        app(prog_name="icf-gym")
    except InputError as error:
        announce(f"Error: {explain(error, app, sys.argv[1:])}")
    except OSError as error:
        announce(f"Error: {error}")
    sys.exit(1)
