"""The quit rule of CIRS and DORL (Gao and others, 2023): a user leaves when a genre comes up too often."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Catalogue, Immutable
from icf_gym.envs.state import State
from icf_gym.errors import InputError, check_integer
from icf_gym.keywords import WrapperKeywords
from icf_gym.packing import Storable

MAX_WINDOW = 10_000


@dataclass(frozen=True)
class BoredomRule(Storable):
    """An item bores if one of its genres occurs over `tolerance` times in the `window` items before it."""

    stored_as = "boredom"

    window: int = WrapperKeywords.window
    tolerance: int = WrapperKeywords.tolerance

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
    """Each user's count of every genre within the window."""

    def __init__(self, rule: BoredomRule, genres: Genres, n_users: int) -> None:
        self.rule, self._genres = rule, genres
        # The last column is for places that an item doesn't fill.
        self._state = State(
            counts=np.zeros((n_users, genres.n_genres + 1), np.int32),
            shares=np.zeros((n_users, genres.n_genres + 1), np.float32),
            window=np.full((n_users, rule.window), -1, np.intp),
            turns=np.zeros(n_users, np.intp),
        )

    @property
    def shares(self) -> np.ndarray:
        """Users x genres: the counts, divided by the window."""
        return self._state.arrays.shares[:, :-1]

    def show(self, users: Any, items: Any) -> Any:
        """Take note of an item for each user, as integers or arrays. Returns whether it bored them."""
        state = self._state.numbers if type(users) is int else self._state.arrays
        size, n_genres = self.rule.window, self._genres.n_genres
        is_bored = False
        for genre in self._genres.of(items):
            count = state.counts[users, genre]
            is_bored = is_bored | ((count > self.rule.tolerance) & (genre < n_genres))
            state.counts[users, genre] = count + 1
            state.shares[users, genre] = (count + 1) / size
        oldest = state.turns[users] % size
        for genre in self._genres.of(state.window[users, oldest]):
            count = state.counts[users, genre] - 1
            state.counts[users, genre] = count
            state.shares[users, genre] = count / size
        state.window[users, oldest] = items
        state.turns[users] += 1
        return is_bored

    def boring(self) -> np.ndarray:
        """Users x items, True for what would bore if it came next."""
        is_full = self._state.arrays.counts[:, :-1] > self.rule.tolerance
        return is_full.astype(np.float32) @ self._genres.flags.T > 0

    def restart(self, users: Any) -> None:
        state = self._state.arrays
        state.counts[users] = 0
        state.shares[users] = 0
        state.window[users] = -1


def genre_flags(catalogue: Catalogue) -> np.ndarray:
    if not catalogue.genre_names:
        raise InputError("Boredom needs genres, and this data has none. Give it an items table with genres.")
    return catalogue.genre_flags().astype(np.float32)
