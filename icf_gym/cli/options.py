"""Options that several commands share. Each is a keyword of the library, spelt with dashes."""

import ast
import csv
import inspect
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from icf_gym.errors import InputError, needs_extra

Env = Annotated[str, typer.Option(help="An environment's id.")]
Seed = Annotated[int, typer.Option(help="For whatever is random in the agents.")]
Jobs = Annotated[int, typer.Option("--n-jobs", "-j", help="Processes to use; -1 for every core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Metric = Annotated[
    str | None, typer.Option(help="hits, recall, ndcg, rating, return, length, regret, novelty or diversity.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
Imports = Annotated[
    list[str] | None, typer.Option("--import", metavar="MODULE", help="Where a saved agent's own class is.")
]

READING = {
    "columns": (
        "ROLE=NAME,..",
        "Which column is the user, item, rating or timestamp; by name, or position from 0.",
    ),
    "rating_scale": ("LOW,HIGH", "The lowest and highest rating."),
    "items": ("PATH", "A table of titles and genres."),
    "unrated": ("CODE,..", 'What stands for "not rated", such as 0 or 99.'),
    "values": ("WORD=RATING,..", "The rating for each word of a column, as in view=1,purchase=5."),
    "keep": ("NAME", "Which rating a repeated pair keeps: latest, highest, mean or last."),
    "layout": ("NAME", "rows, matrix (users by items) or lists (a user, then their items)."),
    "encoding": ("NAME", "That of the text files, such as cp1251."),
}
DATA = {
    "dataset": ("SOURCE", "A known data set, or a file, folder or archive of ratings."),
    **READING,
    "hit_threshold": ("RATING", "The lowest rating that is a hit."),
}
SPLIT = {
    "test_users": ("N", "How many users to test on, or what fraction."),
    "validation_users": ("N", "How many more users to hold out, or what fraction."),
    "min_ratings": ("N", "The ratings a user needs to be held out."),
    "split_seed": ("N", "Which random split."),
    "horizon": ("N", "Steps in an episode."),
    "truth": ("NAME", "What answers: replay, simulated or simulated-rounded."),
}
EPISODE = {
    "users": ("GROUP|ID,..", "test, validation, train, train-eligible, or ids."),
    "split": ("NAME", "How test users are chosen: random, drift or most-ratings."),
    "slate_size": ("N", "Items shown in each step."),
    "reward": ("NAME", "hit, rating or ndcg."),
    "observation": ("NAME", "feedback or history."),
    "questions": ("N", "How many of the first steps pay nothing."),
    "new_items": ("SHARE", "The share of items whose training ratings are withheld."),
    "users_at_once": ("N", "How many test users come in each wave."),
    "allow_repeats": ("BOOL", "true to let an item be shown, and paid, again."),
    "warm_start": ("N", "How many of a user's earliest ratings are known from the start."),
    "window": ("N", "Under boredom, how many recent items count."),
    "tolerance": ("N", "Under boredom, how often a genre may occur among them."),
    "wrappers": ("MODULE:NAME,..", "Gymnasium wrappers, innermost first."),
    "switch_step": ("N", "Under drift, the last step before taste switches."),
}
_NAMES = "|".join(name for name in DATA if name not in ("dataset", "items"))
_VALUE = r'\{.*?\}|\[.*?\]|\(.*?\)|"[\w-]+"|-?\d+(\.\d+)?(e[+-]?\d+)?'
_KEYWORD = re.compile(rf"\b(?P<name>{_NAMES})=(?P<value>{_VALUE})(?P<comma>, (?=hit_threshold=))?")


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def with_options(
    options: Mapping[str, tuple[str, str]],
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. Those that were set reach its `**keywords`, parsed."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def parsing(**given: Any) -> None:
            texts = {name: given.pop(name) for name in options}
            command(**given, **{name: _parse(name, text) for name, text in texts.items() if text is not None})

        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    str | None, typer.Option(f"--{name.replace('_', '-')}", metavar=form, help=text)
                ],
            )
            for name, (form, text) in options.items()
        ]
        parsing.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return parsing

    return decorate


def as_options(keywords: Mapping[str, Any]) -> list[str]:
    return [word for name, value in keywords.items() for word in (f"--{name.replace('_', '-')}", str(value))]


def option_text(value: Any) -> str:
    """A keyword's value as its option takes it."""
    if isinstance(value, Mapping):
        value = [f"{name}={entry}" for name, entry in value.items()]
    parts = map(str, value if isinstance(value, list | tuple) else [value])
    return shlex.quote(
        ",".join('"' + p.replace('"', '""') + '"' if "," in p or '"' in p else p for p in parts)
    )


def _as_option(keyword: re.Match[str]) -> str:
    try:
        text = option_text(ast.literal_eval(keyword["value"]))
    except (ValueError, SyntaxError):
        return keyword[0]
    joint = " " if keyword["name"] in ("columns", "values") else "="  # a lone -1 would pass for an option
    return f"--{keyword['name'].replace('_', '-')}{joint}{text}{' ' if keyword['comma'] else ''}"


def in_command_terms(message: str) -> str:
    """The library's remedies name keywords. Here they name options."""
    message = _KEYWORD.sub(_as_option, message)
    message = re.sub(r"import (\S+) first", r"add --import \1", message)
    return message.replace("overwrite=True", "--overwrite").replace("load_ratings an items", "--items a")


def import_all(modules: list[str] | None) -> None:
    for module in modules or ():
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(
                f"Can't import {module}: {error}. Run this in its folder, or install it."
            ) from None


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


def _imported(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Can't load the wrapper {name!r}: {error}. Name it as module:Class.") from None


def _parse(name: str, text: str) -> Any:
    from icf_gym.agent.registry import parse_value
    from icf_gym.envs.scenario import USER_GROUPS

    parts = [part.strip() for part in next(csv.reader([text.replace("\n", " ")]), [])]
    if name in ("dataset", "items", "encoding"):
        return text
    if name == "unrated":
        return parts
    if name == "values":
        if not all("=" in part for part in parts):
            raise InputError(f"--values must be like view=1,purchase=5, not {text!r}.")
        return {word: parse_value(number) for word, _, number in (part.rpartition("=") for part in parts)}
    if name == "wrappers":
        return [_imported(part) for part in parts]
    if name == "users":
        return text if text in USER_GROUPS else parts
    if name == "rating_scale":
        return tuple(map(parse_value, text.strip("()[]").replace(",", " ").split()))
    if name == "columns":
        if "=" not in text:
            return parts
        pairs = (part.partition("=") for part in parts)
        return {role.strip(): parse_value(column) for role, _, column in pairs}
    return parse_value(text)
