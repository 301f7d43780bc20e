"""What a caller sends to `recommend`, checked and turned into arrays."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from icf_gym.agent.file import Terms
from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import as_label, positions
from icf_gym.data.scale import Scale
from icf_gym.envs.past import Past
from icf_gym.errors import InputError, check_choice, check_number, listing

_PLAIN = {int, float, type(None)}
_OUR_FOLDER = str(Path(__file__).parent)


class Person(NamedTuple):
    items: np.ndarray
    """Those answered so far, in order."""
    ratings: np.ndarray
    """NaN for unrated."""
    past: Past
    features: dict[str, Any]


@dataclass(frozen=True)
class Reader:
    """Reads answers and features as the data that an agent was fitted on was read."""

    catalogue: Catalogue
    scale: Scale
    terms: Terms

    def people(self, answers: list[Any], pasts: list[Past], features: list[dict[str, Any]]) -> list[Person]:
        """Answers about unknown items are skipped, with a warning. If that is all, it is a mistake."""
        catalogue, pairs = self.catalogue, list(map(self._pairs, answers))
        ids = [item for some in pairs for item, _ in some]
        items = positions(catalogue.index, ids)
        ratings = self._ratings(ids, [rating for some in pairs for _, rating in some])
        owners = np.repeat(np.arange(len(answers)), [len(some) for some in pairs])
        is_known = items >= 0
        if not is_known.all():
            unknown = list(dict.fromkeys(repr(as_label(ids[at])) for at in np.flatnonzero(~is_known)))
            if not is_known.any():
                raise _none_known("answers", unknown, catalogue)
            message = f"Skipped answers about unknown items: {listing(unknown, 5)}."
            warnings.warn(message, skip_file_prefixes=(_OUR_FOLDER,))
            items, ratings, owners = items[is_known], ratings[is_known], owners[is_known]
        cells = np.sort(owners * len(catalogue) + items)
        twice = cells[1:][cells[1:] == cells[:-1]] % len(catalogue)
        if len(twice):
            raise InputError(f"answers has the item {catalogue.ids[twice[0]]} twice. Keep one.")
        ends = np.searchsorted(owners, np.arange(len(answers) + 1)).tolist()
        return [
            Person(items[start:stop], ratings[start:stop], pasts[at], features[at])
            for at, (start, stop) in enumerate(pairwise(ends))
        ]

    def features(self, given: Any, known: dict[str, Any]) -> dict[str, Any]:
        """One person's, as `info["user_features"]` would have them. Those given go over those known."""
        given, shapes = {} if given is None else given, self.terms.user_features
        if not isinstance(given, Mapping):
            raise InputError(f"user_features must be a dict like {{'age': 30}}, not {given!r:.80}.")
        if given and not shapes:
            raise InputError("This agent was fitted without features of users. Give fit user_features too.")
        for name in given:
            check_choice("user feature", name, shapes)
        values = known | dict(given)
        return {name: _feature(name, values.get(name), shape) for name, shape in shapes.items()}

    def _pairs(self, answers: Any) -> list[tuple[Any, Any]]:
        takes_lists = self.scale.low == self.scale.high  # elsewhere a list is no answer
        if takes_lists:
            answers = self._column_as_list(answers)
        if answers is None:
            return []
        if hasattr(answers, "items"):
            return list(answers.items())
        if takes_lists and is_collection(answers):
            with suppress(TypeError):  # a list or dict among them is no item
                return [(item, self.scale.high) for item in dict.fromkeys(answers)]
        raise InputError(
            f"answers must map items to ratings, like {{'sku1': 5, 'sku2': None}}, not {answers!r:.80}. "
            "Give a list of what was taken earlier as history."
        )

    def _column_as_list(self, given: Any) -> Any:
        """A Series is ratings by item, unless its values aren't ratings, or it is a frame's plain column."""
        if not isinstance(given, pd.Series):
            return given
        values, index = given.dropna(), given.index
        are_numbers = pd.to_numeric(values, errors="coerce").between(self.scale.low, self.scale.high)
        are_words = values.astype(str).str.lower().isin(self.terms.words)
        are_ratings = values.dtype == bool or (are_numbers | are_words).all()
        is_plain_column = given.name is not None and index.name is None and index.dtype.kind == "i"
        return values.tolist() if is_plain_column or not are_ratings else given

    def _ratings(self, ids: list[Any], given: list[Any]) -> np.ndarray:
        """NaN for unrated."""
        if set(map(type, given)) <= _PLAIN:
            ratings = np.array(given, float)
            n_on_scale = np.count_nonzero((ratings >= self.scale.low) & (ratings <= self.scale.high))
            if n_on_scale + given.count(None) == len(given):
                return ratings
        return np.array(list(map(self._rating, ids, given, strict=True)), float)

    def _rating(self, item: Any, rating: Any) -> float | None:
        low, high, words = self.scale.low, self.scale.high, self.terms.words
        if isinstance(rating, str) and words:
            check_choice(f"answer to {item!r}:", rating.strip().lower(), words)
            return words[rating.strip().lower()]
        if isinstance(rating, bool | np.bool_) and (low == high or (low, high) == (0, 1)):
            declined = None if self.scale.is_hit(low) else low
            return high if rating else declined
        if rating is None:
            return None
        check_number(f"The rating of {item!r}, unless None,", rating, low, high)
        return float(str(rating))  # by way of text, so that a 32-bit 0.8 is 0.8


def _feature(name: str, value: Any, shape: list[int] | None) -> Any:
    is_missing = pd.isna(value) is True
    if shape is None:
        return "" if is_missing else as_label(value).strip()
    if is_missing:
        return np.full(shape, np.nan)
    try:
        return np.array(value, float).reshape(shape)
    except TypeError, ValueError:
        wanted = f"a list of {shape[0]} numbers" if shape else "a number"
        raise InputError(f"The user feature {name!r} must be {wanted}, not {value!r:.80}.") from None


class Choice:
    """The items that may be recommended, to everyone or to each person. Unknown ids are skipped."""

    def __init__(self, catalogue: Catalogue, names: list[Any] | None, n_people: int, **lists: Any) -> None:
        self._catalogue, self._shared = catalogue, np.ones(len(catalogue), bool)
        self._own: dict[str, list[Any]] = {}
        for keyword, given in lists.items():
            if each := _for_each(keyword, given, names, n_people):
                self._own[keyword] = each
            else:
                self._narrow(self._shared, keyword, given)

    def masks(self, people: list[int]) -> np.ndarray:
        masks = np.tile(self._shared, (len(people), 1))
        for keyword, each in self._own.items():
            for mask, at in zip(masks, people, strict=True):
                self._narrow(mask, keyword, each[at])
        return masks

    def _narrow(self, mask: np.ndarray, keyword: str, given: Any) -> None:
        if given is None:
            return
        ids = list(given) if is_collection(given) else [given]
        found = positions(self._catalogue.index, ids)
        found = found[found >= 0]
        if keyword == "exclude":
            mask[found] = False
        elif ids and not len(found):
            raise _none_known(keyword, map(repr, ids), self._catalogue)
        else:
            is_among = np.zeros(len(mask), bool)
            is_among[found] = True
            mask &= is_among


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


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _none_known(name: str, ids: Iterable[str], catalogue: Catalogue) -> InputError:
    return InputError(
        f"None of the items in {name} is known: {listing(ids, 5)}. "
        f"Use the data's own ids, such as {listing(catalogue.ids, 3)}."
    )
