"""Which users are for testing, validation and training."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from icf_gym.data.cuts import checked_time
from icf_gym.data.periods import taste_cosines
from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError, SettingsError, check_choice, check_integer, check_number, check_seed
from icf_gym.keywords import SplitKeywords


class Split(NamedTuple):
    """Rows of the `Ratings`. Test and validation users are in the protocol's order, the rest by id."""

    test: np.ndarray
    validation: np.ndarray
    train: np.ndarray


@dataclass(frozen=True)
class SplitRule(SplitKeywords):
    """How users are split. The eligible ones have at least `min_ratings` ratings."""

    def __post_init__(self) -> None:
        check_choice("split", self.split, ("random", "time", "drift", "most-ratings"))
        check_integer("min_ratings", self.min_ratings, 0)
        check_seed("split_seed", self.split_seed)
        for name in ("cut", "until"):
            object.__setattr__(self, name, checked_time(name, getattr(self, name)))
        for name in ("test_users", "validation_users"):
            size = getattr(self, name)
            check_number(name, size)
            if size >= 1 and not isinstance(size, Integral):
                raise InputError(f"{name} must be a whole number or a fraction below 1, not {size!r}.")

    def eligible(self, ratings: Ratings) -> np.ndarray:
        return np.flatnonzero(ratings.user_counts >= self.min_ratings)

    def sizes(self, n_eligible: int) -> tuple[int, int]:
        """The numbers of test and validation users."""
        return _count(self.test_users, n_eligible), _count(self.validation_users, n_eligible)

    def fits(self, ratings: Ratings) -> bool:
        n_eligible = len(self.eligible(ratings))
        held_out = sum(self.sizes(n_eligible))
        return held_out <= n_eligible and held_out < ratings.n_users

    def apply(self, ratings: Ratings, slate_size: int = 1) -> Split:
        if not self.fits(ratings):
            raise self._impossible(ratings, slate_size)
        order = self._order(ratings, self.eligible(ratings))
        n_test, n_validation = self.sizes(len(order))
        held_out = order[: n_test + n_validation]
        train = np.delete(np.arange(ratings.n_users), held_out)
        return Split(held_out[:n_test], held_out[n_test:], train)

    def _order(self, ratings: Ratings, eligible: np.ndarray) -> np.ndarray:
        if self.split == "random":
            # NumPy has frozen RandomState's stream, so a seed names the same users in every release.
            return np.random.RandomState(self.split_seed).permutation(eligible)
        key = taste_cosines(ratings, eligible) if self.split == "drift" else -ratings.user_counts[eligible]
        return eligible[np.argsort(key, kind="stable")]

    def _impossible(self, ratings: Ratings, slate_size: int) -> InputError:
        n_eligible = len(self.eligible(ratings))
        cause = (
            f"This split holds out {sum(self.sizes(n_eligible)):,} users with at least {self.min_ratings} "
            f"ratings and trains on the rest, but {ratings.name} has {n_eligible:,} such users "
            f"among {ratings.n_users:,}."
        )
        if ratings.n_users < 2:
            return InputError(f"{cause} It takes ratings from at least two users.")
        working = fitting_settings(ratings, slate_size)
        if self.validation_users:
            working["validation_users"] = 0
        return SettingsError(cause, working)


def _count(size: float, n_eligible: int) -> int:
    return max(1, round(size * n_eligible)) if 0 < size < 1 else int(size)


def fitting_settings(ratings: Ratings, slate_size: int = 1) -> dict[str, int]:
    """The settings nearest to the protocol's that this data allows, with eligible users left to tune on."""
    default = SplitRule()
    test_users = int(min(default.test_users, max(1, ratings.n_users // 5)))
    n_eligible = min(test_users + (test_users + 1) // 2, ratings.n_users)
    min_ratings = min(default.min_ratings, int(np.sort(ratings.user_counts)[-n_eligible]))
    horizon = max(1, min(120, ratings.n_items // 2, max(10, min_ratings - 1)) // slate_size)
    return {"min_ratings": min_ratings, "test_users": test_users, "horizon": horizon}
