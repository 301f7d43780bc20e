"""The quit rule of CIRS and DORL (Gao and others, 2023): a user leaves when a genre comes up too often."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Catalogue, Immutable
from icf_gym.errors import InputError, check_integer
from icf_gym.packing import Storable

MAX_WINDOW = 10_000


@dataclass(frozen=True)
class BoredomRule(Storable):
    """An item bores if one of its genres occurs over `tolerance` times in the `window` items before it."""

    stored_as = "boredom"

    window: int = 4
    tolerance: int = 0

    def __post_init__(self) -> None:
        check_integer("window", self.window, 1, MAX_WINDOW)
        check_integer("tolerance", self.tolerance, 0)


class Genres(Immutable):
    """Each item's genres as numbers. The item -1, and a place that an item doesn't fill, have `n_genres`."""

    def __init__(self, flags: np.ndarray) -> None:
        self.flags, self.n_genres = flags, flags.shape[1]
        self._lists: list[list[int]] = [[] for _ in range(len(flags) + 1)]
        for item, genre in np.argwhere(flags).tolist():
            self._lists[item].append(genre)
        self._sizes = np.array([len(own) for own in self._lists])
        width = self._sizes.max()
        self._columns = np.array([own + [self.n_genres] * (width - len(own)) for own in self._lists]).T.copy()

    def of(self, items: Any) -> Any:
        if type(items) is int:
            return self._lists[items]
        return self._columns[: self._sizes.take(items).max()].take(items, axis=1)


class RecentGenres:
    """Each user's count of every genre within the window.

    Like `Episodes.play`, `show` runs on one user as integers, or on many as arrays.
    """

    def __init__(self, rule: BoredomRule, genres: Genres, n_users: int) -> None:
        self.rule, self._genres = rule, genres
        self._counts = np.zeros((n_users, genres.n_genres + 1), np.int32)
        self._shares = np.zeros(self._counts.shape, np.float32)
        self._window = np.full((n_users, rule.window), -1, np.intp)
        self._turns = np.zeros(n_users, np.intp)
        self._look()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._look()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_views": ()}  # a memory view can't be pickled or copied

    def show(self, users: Any, items: Any) -> Any:
        """Take note of an item for each user. Returns whether it bored them."""
        counts, shares, window, turns = self._views if type(users) is int else self._flat
        size, tolerance, n_genres = self.rule.window, self.rule.tolerance, self._genres.n_genres
        start, turn, bored = users * (n_genres + 1), turns[users], False
        oldest = users * size + turn % size
        for genre in self._genres.of(items):
            counts[at] = count = counts[at := start + genre] + 1
            shares[at] = count / size
            bored = bored | ((count > tolerance + 1) & (genre < n_genres))
        for genre in self._genres.of(window[oldest]):
            counts[at] = count = counts[at := start + genre] - 1
            shares[at] = count / size
        window[oldest], turns[users] = items, turn + 1
        return bored

    def boring(self) -> np.ndarray:
        """Users x items, True for what would bore if it came next."""
        return (self._counts[:, :-1] > self.rule.tolerance).astype(np.float32) @ self._genres.flags.T > 0

    def restart(self, users: Any) -> None:
        self._counts[users], self._shares[users], self._window[users] = 0, 0, -1

    def _look(self) -> None:
        self.shares = self._shares[:, :-1]
        """Users x genres: the counts, divided by the window."""
        self._flat: Any = [part.ravel() for part in (self._counts, self._shares, self._window, self._turns)]
        self._views: Any = [part.data for part in self._flat]


def genre_flags(catalogue: Catalogue) -> np.ndarray:
    if not catalogue.genre_names:
        raise InputError("Boredom needs genres, and this data has none. Give it an items table with genres.")
    return catalogue.genre_flags().astype(np.float32)
