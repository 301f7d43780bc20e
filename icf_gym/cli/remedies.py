"""An error's remedies, as commands to paste."""

import shlex
from typing import Any

import typer

from icf_gym.cli.options import option_text
from icf_gym.errors import InputError


def explain(error: InputError, app: typer.Typer, words: list[str]) -> str:
    """The cause, and for each remedy the command line `words` with that remedy's options set."""
    command: Any = typer.main.get_command(app)
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    options = {parameter.name: parameter for parameter in command.params}
    lines = [error.cause]
    for remedy in error.remedies:
        if remedy.keywords.keys() <= options.keys():
            changed = words
            for keyword, value in remedy.keywords.items():
                changed = _with_option(changed, options[keyword], value)
            lines += [f"{remedy.case}, run:", f"  icf-gym {shlex.join(changed)}"]
        else:
            lines.append(f"{remedy} This command has no option for that.")
    return "\n".join(lines)


def _with_option(words: list[str], option: Any, value: Any) -> list[str]:
    """The words with this option set to `value`, or without it if that is None."""
    end = words.index("--") if "--" in words else len(words)  # no option may follow "--"
    kept = words[:end]
    name = option.opts[0]
    if not option.multiple and not option.is_flag:
        kept = [word for word in kept if not word.startswith(f"{name}=")]
        while name in kept:
            at = kept.index(name)
            del kept[at : at + 2]
    if value is not None:
        kept += [name] if option.is_flag else [name, option_text(value)]
    return kept + words[end:]
