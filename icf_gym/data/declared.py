"""What the user says of a source, and how a question puts the options that answer it."""

import codecs
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from icf_gym.data.ids import as_label
from icf_gym.errors import InputError, check_choice, check_number

KEEPS = ("latest", "highest", "mean", "last")
SHAPES = ("rows", "matrix", "lists")


class Declared(NamedTuple):
    """The keywords of `load_ratings` that decide what is read. Words are in lower case."""

    columns: Any = None
    rating_scale: tuple[float, float] | None = None
    unrated: tuple[str, ...] = ()
    values: dict[str, float] | None = None
    keep: str | None = None
    layout: str = "rows"
    encoding: str | None = None
    is_known_set: bool = False

    @classmethod
    def of(
        cls, columns: Any, rating_scale: Any, unrated: Any, values: Any, keep: Any, layout: Any, encoding: Any
    ) -> Self:
        if unrated is None or isinstance(unrated, str) or not isinstance(unrated, Iterable):
            unrated = [] if unrated is None else [unrated]
        if values is not None:
            if not isinstance(values, Mapping) or all(number is None for number in values.values()):
                raise InputError(
                    f"values must map words to ratings, as in values={{'view': 1}}, not {values!r}."
                )
            unrated = [*unrated, *(word for word, number in values.items() if number is None)]
            values = {_word(word): _rating(word, n) for word, n in values.items() if n is not None}
        check_choice("keep", keep or "latest", KEEPS)
        check_choice("layout", layout or "rows", SHAPES)
        if layout == "lists" and (values or unrated):
            raise InputError('layout="lists" has no ratings, so leave out values and unrated.')
        codes = tuple(sorted(map(_word, unrated)))
        return cls(columns, _scale(rating_scale), codes, values, keep, layout or "rows", _encoding(encoding))


def scale_option(low: float, high: float) -> str:
    return f"rating_scale=({low:.12g}, {high:.12g})"


def columns_option(found: Mapping[str, Any], **changes: Any) -> str:
    """All the columns are named, so that the option can take the place of one given before."""
    columns = {**found, **changes}
    if isinstance(columns.get("user"), int):  # or a column that is let go would become the time
        columns.setdefault("timestamp", None)
    return f"columns={columns!r}"


def values_option(words: Iterable[str]) -> str:
    return f"values={ {word: number for number, word in enumerate(words, 1)}!r}"


def _word(word: Any) -> str:
    return as_label(word).strip().lower()


def _rating(word: Any, number: Any) -> float:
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
    except (LookupError, TypeError, ValueError):
        raise InputError(f'Unknown encoding {encoding!r}. Give one such as encoding="cp1251".') from None
    return codecs.lookup(encoding).name
