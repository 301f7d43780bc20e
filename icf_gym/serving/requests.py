"""What a caller sends to `recommend`, checked and turned into arrays."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import as_label, positions
from icf_gym.data.scale import Scale
from icf_gym.errors import InputError, check_number, listing

_PLAIN = {int, float, type(None)}


class Person(NamedTuple):
    """Someone's answers so far, in order."""

    items: np.ndarray
    ratings: np.ndarray
    """NaN for unrated."""


def read_people(people: Sequence[Any], catalogue: Catalogue, scale: Scale) -> list[Person]:
    """Answers about unknown items are skipped, with a warning. If that is all of them, it is a mistake."""
    pairs = [_pairs(answers, scale) for answers in people]
    ids, given = ([pair[part] for some in pairs for pair in some] for part in (0, 1))
    items, ratings = positions(catalogue.index, ids), _numbers(ids, given, scale)
    owners = np.repeat(np.arange(len(people)), [len(some) for some in pairs])
    is_known = items >= 0
    if not is_known.all():
        unknown = list(dict.fromkeys(repr(as_label(ids[at])) for at in np.flatnonzero(~is_known)))
        if not is_known.any():
            raise _none_known("answers", unknown, catalogue)
        warnings.warn(f"Skipped answers about unknown items: {listing(unknown, 5)}.", stacklevel=4)
        items, ratings, owners = items[is_known], ratings[is_known], owners[is_known]
    cells = np.sort(owners * len(catalogue) + items)
    twice = cells[1:][cells[1:] == cells[:-1]]
    if len(twice):
        raise InputError(f"answers has the item {catalogue.ids[twice[0] % len(catalogue)]} twice. Keep one.")
    ends = np.searchsorted(owners, np.arange(len(people) + 1)).tolist()
    return [Person(items[start:stop], ratings[start:stop]) for start, stop in pairwise(ends)]


def candidates(among: Any, exclude: Any, catalogue: Catalogue) -> np.ndarray:
    """A mask of the items that may be recommended. Unknown ids are skipped."""
    allowed = np.full(len(catalogue), among is None)
    for ids, is_allowed in ((among, True), (exclude, False)):
        if ids is None:
            continue
        ids = list(ids) if _is_collection(ids) else [ids]
        found = positions(catalogue.index, ids)
        if is_allowed and len(ids) and found.max() < 0:
            raise _none_known("among", map(repr, ids), catalogue)
        allowed[found[found >= 0]] = is_allowed
    return allowed


def _pairs(answers: Any, scale: Scale) -> list[tuple[Any, Any]]:
    if answers is None:
        return []
    if hasattr(answers, "items"):
        return list(answers.items())
    if scale.low == scale.high and _is_collection(answers):
        return [(item, scale.high) for item in dict.fromkeys(answers)]
    raise InputError(
        f"answers must map items to ratings, like {{'sku1': 5, 'sku2': None}}, not {answers!r:.80}."
    )


def _numbers(ids: list[Any], given: list[Any], scale: Scale) -> np.ndarray:
    if set(map(type, given)) <= _PLAIN:
        ratings = np.array(given, float)
        n_on_scale = np.count_nonzero((ratings >= scale.low) & (ratings <= scale.high))
        if n_on_scale + given.count(None) == len(given):
            return ratings
    return np.array([_number(item, rating, scale) for item, rating in zip(ids, given, strict=True)], float)


def _number(item: Any, rating: Any, scale: Scale) -> float | None:
    if isinstance(rating, bool | np.bool_) and (scale.low == scale.high or (scale.low, scale.high) == (0, 1)):
        declined = None if scale.is_hit(scale.low) else scale.low
        return scale.high if rating else declined
    if rating is None:
        return None
    check_number(f"The rating of {item!r}, unless None,", rating, scale.low, scale.high)
    return float(str(rating))  # by way of text, so that a 32-bit 0.8 is 0.8


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _none_known(name: str, ids: Iterable[str], catalogue: Catalogue) -> InputError:
    return InputError(
        f"None of the items in {name} is known: {listing(ids, 5)}. "
        f"Use the data's own ids, such as {listing(catalogue.ids, 3)}."
    )
