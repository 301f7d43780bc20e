"""What a caller sends to `recommend`, checked and turned into arrays."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import as_label, positions
from icf_gym.data.scale import Scale
from icf_gym.errors import InputError, check_choice, check_number, listing

_PLAIN = {int, float, type(None)}
Words = Mapping[str, float | None]
"""The rating for each word of `values`, in lower case."""


class Person(NamedTuple):
    """Someone's answers so far, in order."""

    items: np.ndarray
    ratings: np.ndarray
    """NaN for unrated."""


def read_people(people: Sequence[Any], catalogue: Catalogue, scale: Scale, words: Words) -> list[Person]:
    """Answers about unknown items are skipped, with a warning. If that is all of them, it is a mistake."""
    pairs = [_pairs(answers, scale, words) for answers in people]
    ids, given = ([pair[part] for some in pairs for pair in some] for part in (0, 1))
    items, ratings = positions(catalogue.index, ids), checked_ratings(ids, given, scale, words)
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


class Choice:
    """The items that may be recommended, to everyone or to each person. Unknown ids are skipped."""

    def __init__(
        self, among: Any, exclude: Any, names: list[Any] | None, catalogue: Catalogue, n_people: int = 1
    ) -> None:
        self._catalogue = catalogue
        self._among = _for_each("among", among, names, n_people)
        self._exclude = _for_each("exclude", exclude, names, n_people)
        self._shared = np.ones(len(catalogue), bool)
        self._narrow(self._shared, None if self._among else among, None if self._exclude else exclude)

    def masks(self, people: list[int]) -> np.ndarray:
        masks = np.tile(self._shared, (len(people), 1))
        if self._among or self._exclude:
            for mask, at in zip(masks, people, strict=True):
                among = self._among[at] if self._among else None
                self._narrow(mask, among, self._exclude[at] if self._exclude else None)
        return masks

    def _narrow(self, mask: np.ndarray, among: Any, exclude: Any) -> None:
        if among is not None:
            ids = _listed(among)
            found = positions(self._catalogue.index, ids)
            if ids and found.max() < 0:
                raise _none_known("among", map(repr, ids), self._catalogue)
            is_among = np.zeros(len(mask), bool)
            is_among[found[found >= 0]] = True
            mask &= is_among
        if exclude is not None:
            found = positions(self._catalogue.index, _listed(exclude))
            mask[found[found >= 0]] = False


def _for_each(keyword: str, given: Any, names: list[Any] | None, n_people: int) -> list[Any] | None:
    """Each person's own ids, or None if `given` is for everyone. A dict of ratings stands for its items."""
    if isinstance(given, Mapping):
        by_label = {as_label(name): ids for name, ids in given.items()}
        labels = list(map(as_label, names or ()))
        if not any(map(is_collection, given.values())):
            if given and by_label.keys() <= set(labels):
                raise InputError(f"{keyword} must give each person a list of items, not {given!r:.80}.")
            return None
        if names is None:
            raise InputError(f"{keyword} goes by name, but these people have none. Give it as a list.")
        return [by_label.get(label) for label in labels] or [None]
    if not isinstance(given, Sequence) or not any(map(is_collection, given)):
        return None
    if len(given) != n_people:
        raise InputError(f"{keyword} has {len(given)} lists for {n_people} people. Give one for each.")
    return list(given)


def _listed(ids: Any) -> list[Any]:
    return list(ids) if is_collection(ids) else [ids]


def rated_pairs(given: Any) -> list[tuple[Any, Any]] | None:
    """Items with their ratings, or None if `given` has no ratings, as a list hasn't."""
    return list(given.items()) if hasattr(given, "items") else None


def column_as_list(given: Any, scale: Scale, words: Words) -> Any:
    """A Series is ratings by item, unless its values aren't ratings, or it is a frame's plain column."""
    if not isinstance(given, pd.Series):
        return given
    values = given.dropna()
    are_numbers = pd.to_numeric(values, errors="coerce").between(scale.low, scale.high)
    are_ratings = values.dtype == bool or (are_numbers | values.astype(str).str.lower().isin(words)).all()
    is_plain_column = given.name is not None and given.index.name is None and given.index.dtype.kind == "i"
    return values.tolist() if is_plain_column or not are_ratings else given


def _pairs(answers: Any, scale: Scale, words: Words) -> list[tuple[Any, Any]]:
    if scale.low == scale.high:  # elsewhere a list is no answer
        answers = column_as_list(answers, scale, words)
    pairs = [] if answers is None else rated_pairs(answers)
    if pairs is not None:
        return pairs
    if scale.low == scale.high and is_collection(answers):
        return [(item, scale.high) for item in dict.fromkeys(answers)]
    raise InputError(
        f"answers must map items to ratings, like {{'sku1': 5, 'sku2': None}}, not {answers!r:.80}. "
        "Give a list of what was taken earlier as history."
    )


def checked_ratings(ids: list[Any], given: list[Any], scale: Scale, words: Words) -> np.ndarray:
    """NaN for unrated."""
    if set(map(type, given)) <= _PLAIN:
        ratings = np.array(given, float)
        n_on_scale = np.count_nonzero((ratings >= scale.low) & (ratings <= scale.high))
        if n_on_scale + given.count(None) == len(given):
            return ratings
    return np.array([_number(*pair, scale, words) for pair in zip(ids, given, strict=True)], float)


def _number(item: Any, rating: Any, scale: Scale, words: Words) -> float | None:
    if isinstance(rating, str) and words:
        check_choice(f"answer to {item!r}:", rating.strip().lower(), words)
        return words[rating.strip().lower()]
    if isinstance(rating, bool | np.bool_) and (scale.low == scale.high or (scale.low, scale.high) == (0, 1)):
        declined = None if scale.is_hit(scale.low) else scale.low
        return scale.high if rating else declined
    if rating is None:
        return None
    check_number(f"The rating of {item!r}, unless None,", rating, scale.low, scale.high)
    return float(str(rating))  # by way of text, so that a 32-bit 0.8 is 0.8


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _none_known(name: str, ids: Iterable[str], catalogue: Catalogue) -> InputError:
    return InputError(
        f"None of the items in {name} is known: {listing(ids, 5)}. "
        f"Use the data's own ids, such as {listing(catalogue.ids, 3)}."
    )
