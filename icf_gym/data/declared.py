"""What the user says of a source, and the remedies that offer to say it."""

import codecs
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from icf_gym.data.ids import as_label
from icf_gym.errors import InputError, Remedy, check_choice, check_number
from icf_gym.keywords import ReadingKeywords

KEEPS = ("latest", "highest", "mean", "last")
SHAPES = ("rows", "matrix", "lists")
CANCEL = -math.inf
"""Stands for the rating of a word that `values` maps to "cancel"."""
EVERY_ROW = "To make every row a hit"
AS_LISTS = Remedy("If each row is a user and then their items", layout="lists")
OTHER_LAYOUTS = Remedy("If each row is a user, with a column for each item", layout="matrix"), AS_LISTS
USUAL_ENCODINGS = (
    Remedy("If it is Western", encoding="cp1252"),
    Remedy("If it is Cyrillic", encoding="cp1251"),
)


class Declared(NamedTuple):
    """The keywords of `load_ratings` that decide what is read. Words are in lower case."""

    columns: Any = None
    rating_scale: tuple[float, float] | None = None
    unrated: tuple[str, ...] = ()
    values: Mapping[str, float] | None = None
    keep: str | None = None
    layout: str = "rows"
    encoding: str | None = None
    is_known_set: bool = False
    layout_is_given: bool = False

    @classmethod
    def of(cls, given: ReadingKeywords) -> Self:
        unrated, values = given.unrated, given.values
        layout = given.layout or "rows"
        if unrated is None:
            unrated = []
        elif isinstance(unrated, str) or not isinstance(unrated, Iterable):
            unrated = [unrated]
        if values is not None:
            if not isinstance(values, Mapping) or all(n in (None, "cancel") for n in values.values()):
                raise InputError(f"values must map words to ratings, like {{'view': 1}}; not {values!r}.")
            unrated = [*unrated, *(word for word, number in values.items() if number is None)]
            values = {_word(word): _rating(word, n) for word, n in values.items() if n is not None}
        check_choice("keep", given.keep or "latest", KEEPS)
        check_choice("layout", layout, SHAPES)
        if layout == "lists" and (values or unrated):
            raise InputError("Lists have no ratings.", Remedy("To read them", values=None, unrated=None))
        return cls(
            columns=given.columns,
            rating_scale=_scale(given.rating_scale),
            unrated=tuple(sorted(map(_word, unrated))),
            values=values,
            keep=given.keep,
            layout=layout,
            encoding=_encoding(given.encoding),
            layout_is_given=bool(given.layout),
        )


def as_written(number: float) -> float:
    """A number as a person would type it: 5 for NumPy's 5.0."""
    return int(number) if float(number).is_integer() else float(number)


def scale_remedy(case: str, low: float, high: float, **others: Any) -> Remedy:
    return Remedy(case, rating_scale=(as_written(low), as_written(high)), **others)


def columns_remedy(case: str, found: Mapping[str, Any], **changes: Any) -> Remedy:
    """All the columns are named, so that the keyword can take the place of one given before."""
    columns = {**found, **changes}
    if isinstance(columns.get("user"), int):  # or a column that is let go would become the time
        columns.setdefault("timestamp", None)
    return Remedy(case, columns=columns)


def time_remedies(found: Mapping[str, Any], rivals: Iterable[str]) -> list[Remedy]:
    return [
        columns_remedy(f"If it is {name!r}", {"rating": None, **found}, timestamp=name) for name in rivals
    ]


def values_remedy(case: str, words: Sequence[str]) -> Remedy:
    """`words` has the commonest first. Rarer ones are rated higher, and a purchase highest."""
    cancelling = [word for word in words if re.match("refund|return|cancel", word.lower())]
    rated = [word for word in words if word not in cancelling]
    rated.sort(key=lambda word: bool(re.match("purchase|buy|bought|order|transaction", word.lower())))
    values = {word: n for n, word in enumerate(rated, 1)} | dict.fromkeys(cancelling, "cancel")
    return Remedy(f"{case} (choose your own numbers)", values=values)


def _word(word: Any) -> str:
    return as_label(word).strip().lower()


def _rating(word: Any, number: Any) -> float:
    if number == "cancel":
        return CANCEL
    check_number(f"The rating of {word!r} in values", number, -math.inf)
    return float(number)


def _scale(rating_scale: Any) -> tuple[float, float] | None:
    if rating_scale is None:
        return None
    if isinstance(rating_scale, str) or not hasattr(rating_scale, "__len__") or len(rating_scale) != 2:
        raise InputError(
            f"rating_scale must be the lowest and highest rating, like (1, 5); not {rating_scale!r}."
        )
    low, high = rating_scale
    check_number("The low end of rating_scale", low, -math.inf)
    check_number("The high end of rating_scale", high, low)
    return float(low), float(high)


def _encoding(encoding: Any) -> str | None:
    if encoding is None:
        return None
    try:
        "a".encode(encoding)  # which also refuses codecs that aren't for text
    except LookupError, TypeError, ValueError:
        raise InputError(f"Unknown encoding {encoding!r}. Give one such as cp1251.") from None
    return codecs.lookup(encoding).name
