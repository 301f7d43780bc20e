"""Options that several commands share. Each is a keyword of the library, spelt with dashes."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from icf_gym.errors import InputError, needs_extra
from icf_gym.keywords import KEYWORDS, DataKeywords, Keyword, ReadingKeywords, SplitKeywords, keywords_of

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
_Imports = Annotated[
    list[str] | None, typer.Option("--import", metavar="MODULE", help="Where a saved agent's own class is.")
]

_OPTIONS = KEYWORDS | {
    "wrappers": Keyword(list, (), "MODULE:NAME,..", "Gymnasium wrappers, innermost first.")
}
EVERY_KEYWORD = list(_OPTIONS)
DATA = list(keywords_of(DataKeywords, ReadingKeywords))
# For the commands that choose the tasks themselves, and with them how test users are chosen.
_SIZES = [name for name in keywords_of(SplitKeywords) if name not in ("split", "cut", "until")]
PROTOCOL = [*DATA, *_SIZES, "horizon", "truth"]


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def option_name(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def with_options(names: list[str], imports: bool = False) -> Callable[[Callable[..., None]], Any]:
    """Give a command these keywords as options. Those that were set reach its `**keywords`, parsed."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def parsing(**given: Any) -> None:
            for module in given.pop("module", None) or ():
                _imported(module, "Run this in its folder, or install it.")
            for name in names:
                text = given.pop(name)
                if text is not None:
                    given[name] = _parse(name, text)
            command(**given)

        *parameters, _ = signature(command).parameters.values()
        annotations: dict[str, Any] = {"module": _Imports} if imports else {}
        for name in names:
            option = typer.Option(option_name(name), metavar=_OPTIONS[name].form, help=_OPTIONS[name].help)
            annotations[name] = Annotated[str | None, option]
        for name, annotation in annotations.items():
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        parsing.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return parsing

    return decorate


def option_text(value: Any) -> str:
    """A keyword's value as its option takes it: a line of CSV."""
    if isinstance(value, Mapping):
        value = [f"{name}={entry}" for name, entry in value.items()]
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value if isinstance(value, list | tuple) else [value])
    return line.getvalue()


@contextmanager
def processes(n_jobs: int, scheduler: str | None) -> Iterator[int]:
    """The `n_jobs` to pass on, with joblib pointed at the cluster if there is one."""
    if scheduler is None:
        yield n_jobs
        return
    import joblib

    with needs_extra("cluster"):
        from distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one, or check the address."
        ) from None
    with client, joblib.parallel_config(backend="dask"):
        yield -1


def wrappers_of(names: list[str]) -> list[Any]:
    return [_imported(name, "Name a wrapper as module:Class.") for name in names]


def _imported(name: str, advice: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Can't import {name}: {error}. {advice}") from None


def _parse(name: str, text: str) -> Any:
    """An option's text as its keyword's value. The form that --help shows says how to read it."""
    from icf_gym.agent.registry import parse_value
    from icf_gym.envs.scenario import USER_GROUPS

    parts = [part.strip() for part in next(csv.reader([text.replace("\n", " ")]), [])]
    match _OPTIONS[name].form:
        case "SOURCE" | "PATH" | "NAME":
            return text
        case "CODE,..":
            return parts
        case "GROUP|ID,..":
            return text if text in USER_GROUPS else parts
        case "MODULE:NAME,..":
            return wrappers_of(parts)
        case "LOW,HIGH":
            return tuple(map(parse_value, text.strip("()[]").replace(",", " ").split()))
        case "WORD=RATING,..":
            if not all("=" in part for part in parts):
                raise InputError(f"{option_name(name)} must be like view=1,purchase=5, not {text!r}.")
            pairs = (part.rpartition("=") for part in parts)
            return {word: parse_value(number) for word, _, number in pairs}
        case "ROLE=NAME,..":
            pairs = (part.partition("=") for part in parts)
            return {role.strip(): parse_value(column) for role, _, column in pairs} if "=" in text else parts
    return parse_value(text)
