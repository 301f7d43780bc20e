"""Every keyword of the environments, declared once with its type, default and help.

The constructors' signatures, the commands' options and the manual's table are all made from this.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple


def keyword(default: Any, form: str, text: str) -> Any:
    """Declare one. `form` shows how a command's option is written, and `text` is its help."""
    return field(default=default, metadata={"form": form, "help": text})


@dataclass(frozen=True)
class ReadingKeywords:
    """How a source of ratings is read."""

    columns: Any = keyword(
        None, "ROLE=NAME,..", "Which column is the user, item, rating or timestamp; by name or from 0."
    )
    rating_scale: tuple[float, float] | None = keyword(None, "LOW,HIGH", "The lowest and highest rating.")
    items: Any = keyword(None, "PATH", "A table of the items' titles, genres and other features.")
    item_columns: Any = keyword(None, "ROLE=NAME,..", "Which column of items is the item, title or genres.")
    user_features: Any = keyword(None, "PATH", "A table of the users' ids and features.")
    unrated: Any = keyword(None, "CODE,..", 'What stands for "not rated", such as 0 or 99.')
    values: Mapping[str, Any] | None = keyword(
        None, "WORD=RATING,..", 'The rating for each word of a column, or "cancel".'
    )
    keep: str | None = keyword(None, "NAME", "The rating of a repeated pair: latest, highest, mean or last.")
    layout: str | None = keyword(None, "NAME", "rows, matrix (users by items) or lists (of a user's items).")
    encoding: str | None = keyword(None, "NAME", "The encoding of the text files, such as cp1251.")


@dataclass(frozen=True)
class DataKeywords:
    """Which ratings there are."""

    dataset: Any = keyword("ml-100k", "SOURCE", "A known data set, or a file, folder, pattern or table.")
    hit_threshold: float | None = keyword(
        None, "RATING", "The lowest rating that is a hit. Left out, the top quarter of the scale is."
    )


@dataclass(frozen=True)
class SplitKeywords:
    """Who is held out. The defaults are the cold-start protocol (ICF 4.4.1)."""

    split: str = keyword("random", "NAME", "How test users are chosen: random, time, drift or most-ratings.")
    test_users: float = keyword(200, "N", "How many users to test on, or what share of the eligible ones.")
    validation_users: float = keyword(0, "N", "How many more users to hold out, or what share.")
    min_ratings: int = keyword(121, "N", "The ratings that make a user eligible to be held out.")
    split_seed: int = keyword(0, "N", "Which random split. It is independent of the seed of a reset.")
    cut: Any = keyword(
        None, "DATE|SHARE", "In a split by time, the date, or the share of the events before it."
    )
    until: Any = keyword(None, "DATE|SHARE", "Where the period after the cut ends. Left out, with the data.")


@dataclass(frozen=True)
class AudienceKeywords:
    """Who comes, and what is new to the agent."""

    users: str | Iterable[Any] = keyword(
        "train", "GROUP|ID,..", "Whom episodes draw from: train, train-eligible, validation, test, or ids."
    )
    new_items: float | Iterable[Any] = keyword(
        0, "SHARE", "The share of the items, or a list of ids, whose training ratings are withheld."
    )
    hide_ids: bool = keyword(False, "BOOL", "Whether agents get the items shuffled, and without their ids.")


@dataclass(frozen=True)
class EpisodeKeywords:
    """The rules of an episode. One that departs from the plain rules has its logic in envs/variants/."""

    horizon: int | None = keyword(None, "N", "Steps in an episode. Left out, as many as show 120 items.")
    slate_size: int = keyword(1, "N", "Items shown in each step.")
    reward: str = keyword("hit", "NAME", "What a step pays: hit, rating or ndcg.")
    observation: str = keyword("feedback", "NAME", "What the agent sees: feedback or history.")
    truth: Any = keyword(
        "replay", "NAME", "What answers: replay, simulated, simulated-rounded, or a GroundTruth."
    )
    questions: int = keyword(0, "N", "How many of the first steps pay nothing, and count in no metric.")
    question_share: float = keyword(
        0,
        "SHARE",
        "The share of the items that questions come from. Recommendations then come from the rest.",
    )
    one_list: bool = keyword(
        False, "BOOL", "Whether the recommendations' answers and pay all come with the last step."
    )
    candidates: int | str | None = keyword(
        None,
        "N|answered",
        "How many items each step offers; or answered, for those the user has an answer for.",
    )
    allow_repeats: bool = keyword(False, "BOOL", "Whether an item may be shown, and paid, in a later step.")
    users_at_once: int | None = keyword(None, "N", "The size of the waves in which compare brings users.")
    warm_start: int = keyword(0, "N", "How many of a user's earliest ratings are revealed at reset.")
    offer_again: bool | None = keyword(
        None,
        "BOOL",
        "In a split by time, whether items of a user's past may be shown. Left out, if 1% repeat.",
    )


@dataclass(frozen=True)
class WrapperKeywords:
    """Those of the ids that come in one of our wrappers."""

    window: int = keyword(4, "N", "Under boredom, how many recent items count.")
    tolerance: int = keyword(0, "N", "Under boredom, how often a genre may occur among them.")
    switch_step: int | None = keyword(
        None, "N", "Under drift, the last step before taste switches. Left out, half the horizon."
    )
    to: str = keyword(
        "later-taste", "NAME", "Under drift, what taste switches to: later-taste or another-user."
    )


class Keyword(NamedTuple):
    type: Any
    default: Any
    form: str
    help: str


def keywords_of(*groups: type) -> dict[str, Keyword]:
    return {
        declared.name: Keyword(declared.type, declared.default, **declared.metadata)
        for group in groups
        for declared in fields(group)
    }


ENV_GROUPS = (DataKeywords, ReadingKeywords, SplitKeywords, AudienceKeywords, EpisodeKeywords)
KEYWORDS = keywords_of(*ENV_GROUPS, WrapperKeywords)


def among(given: Mapping[str, Any], *groups: type) -> dict[str, Any]:
    """Those of the given keywords that belong to these groups."""
    return {name: given[name] for name in keywords_of(*groups) if name in given}


def takes[Function: Callable[..., Any]](*groups: type) -> Callable[[Function], Function]:
    """Spell out a function's `**keywords` in its signature and its docstring, for `help` and notebooks."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        lines = [inspect.getdoc(function) or "", "", "Keywords:"]
        for name, declared in keywords_of(*groups).items():
            lines.append(f"    {name}: {declared.help}")
            if name not in signature.parameters:
                kind = inspect.Parameter.KEYWORD_ONLY
                parameters.append(
                    inspect.Parameter(name, kind, default=declared.default, annotation=declared.type)
                )
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__doc__ = "\n".join(lines)
        return function

    return spell_out
