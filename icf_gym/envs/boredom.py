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
    """Each item's genres, as a row of `flags` and as a list. Both end with the item -1, which has none."""

    def __init__(self, flags: np.ndarray) -> None:
        self.flags = np.pad(flags, ((0, 1), (0, 0))).astype(np.float32)
        self.lists: list[list[int]] = [[] for _ in self.flags]
        for item, genre in np.argwhere(flags).tolist():
            self.lists[item].append(genre)


class RecentGenres:
    """Each user's count of every genre within the window."""

    def __init__(self, rule: BoredomRule, genres: Genres, n_users: int) -> None:
        self.rule, self._genres = rule, genres
        self._state = State(
            counts=np.zeros((n_users, genres.flags.shape[1]), np.float32),
            shares=np.zeros((n_users, genres.flags.shape[1]), np.float32),
            window=np.full((n_users, rule.window), -1, np.intp),
            turns=np.zeros(n_users, np.intp),
        )
        self.shares = self._state.arrays.shares
        """Users x genres: the counts, divided by the window."""

    def show(self, users: Any, items: Any) -> Any:
        """Take note of an item for each user, as integers or arrays. Returns whether it bored them."""
        state = self._state.numbers if type(users) is int else self._state.arrays
        turns, size = state.turns[users], self.rule.window
        oldest = state.window[users, turns % size]
        state.window[users, turns % size] = items
        state.turns[users] = turns + 1
        if type(users) is not int:
            counts, arriving = state.counts[users], self._genres.flags.take(items, axis=0)
            are_bored = np.einsum("ug,ug->u", counts > self.rule.tolerance, arriving) > 0
            counts += arriving - self._genres.flags.take(oldest, axis=0)
            state.counts[users], state.shares[users] = counts, counts / size
            return are_bored
        is_bored = False
        for genre in self._genres.lists[items]:
            count = state.counts[users, genre]
            is_bored = is_bored or count > self.rule.tolerance
            state.counts[users, genre], state.shares[users, genre] = count + 1, (count + 1) / size
        for genre in self._genres.lists[oldest]:
            count = state.counts[users, genre] - 1
            state.counts[users, genre], state.shares[users, genre] = count, count / size
        return is_bored

    def boring(self) -> np.ndarray:
        """Users x items, True for what would bore if it came next."""
        is_full = self._state.arrays.counts > self.rule.tolerance
        return is_full.astype(np.float32) @ self._genres.flags[:-1].T > 0

    def restart(self, users: Any) -> None:
        state = self._state.arrays
        state.counts[users] = 0
        state.shares[users] = 0
        state.window[users] = -1


def genre_flags(catalogue: Catalogue) -> np.ndarray:
    if not catalogue.genre_names:
        raise InputError("Boredom needs genres, and this data has none. Give it an items table with genres.")
    return catalogue.genre_flags().astype(np.float32)
