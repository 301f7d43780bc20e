"""The quit rule of CIRS and DORL (Gao and others, 2023): a user leaves when a genre comes up too often."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Catalogue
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


class RecentGenres:
    """Each user's count of every genre within the window. `users` below is one index, or an array of them."""

    def __init__(self, rule: BoredomRule, flags: np.ndarray, n_users: int) -> None:
        self.rule, self._flags = rule, flags
        self.counts = np.zeros((n_users, flags.shape[1]), np.float32)
        self._window = np.zeros((n_users, rule.window, flags.shape[1]), np.float32)
        self._turns = np.zeros(n_users, np.intp)

    def __deepcopy__(self, memo: dict[int, Any]) -> "RecentGenres":
        twin = RecentGenres(self.rule, self._flags, len(self.counts))
        twin.counts[:], twin._window[:], twin._turns[:] = self.counts, self._window, self._turns
        return twin

    def show(self, users: Any, items: Any) -> Any:
        """Take note of an item for each user. Returns whether it bored them."""
        genres, counts, turns = self._flags[items], self.counts[users], self._turns[users]
        bored = np.vecdot(counts > self.rule.tolerance, genres) > 0
        oldest = users, turns % self.rule.window
        self.counts[users] = counts + (genres - self._window[oldest])
        self._window[oldest], self._turns[users] = genres, turns + 1
        return bored

    def boring(self) -> np.ndarray:
        """Users x items, True for what would bore if it came next."""
        return (self.counts > self.rule.tolerance).astype(np.float32) @ self._flags.T > 0

    def restart(self, users: Any) -> None:
        self.counts[users], self._window[users] = 0, 0


def genre_flags(catalogue: Catalogue) -> np.ndarray:
    if not catalogue.genre_names:
        raise InputError("Boredom needs genres, and this data has none. Give it an items table with genres.")
    return catalogue.genre_flags().astype(np.float32)
