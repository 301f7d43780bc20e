"""Ground truths: what answers a recommendation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from icf_gym.data.periods import in_second_period
from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError, check_integer


class Answers(NamedTuple):
    """One entry per rating. Every other item is unrated."""

    owner: np.ndarray
    """Whose rating it is, as a place among the users asked about."""
    period: np.ndarray
    item: np.ndarray
    rating: np.ndarray


class GroundTruth(ABC):
    """A way for users to answer. It holds no data, so a task can carry it without carrying test users."""

    pools_users: ClassVar[bool] = False
    """Whether one user's answers depend on other users' ratings."""

    def periods(self, ratings: Ratings, horizon: int) -> np.ndarray:
        """The period that answers each step. Raises if this truth can't work on these ratings."""
        return np.zeros(horizon, np.intp)

    @abstractmethod
    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        """All that the users in these rows of `ratings` would answer."""


@dataclass(frozen=True)
class Replay(GroundTruth):
    """Users answer with their recorded ratings."""

    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        owners, entries = ratings.entries(users)
        return Answers(owners, np.zeros_like(owners), ratings.item_indices[entries], ratings.values[entries])


@dataclass(frozen=True)
class TwoPeriods(Replay):
    """The earlier half of a user's ratings answers up to `switch_step`, then the later half (ICF 4.5.2)."""

    switch_step: int | None = None

    def periods(self, ratings: Ratings, horizon: int) -> np.ndarray:
        ratings.complete_timestamps("Taste drift")
        switch_step = max(1, horizon // 2) if self.switch_step is None else self.switch_step
        check_integer("switch_step", switch_step)
        if switch_step >= horizon:
            raise InputError(
                f"switch_step={switch_step} is at or past the horizon of {horizon} steps, so taste would "
                "never drift. Lower switch_step or raise horizon."
            )
        return (np.arange(horizon) >= switch_step).astype(np.intp)

    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        return (
            super().answers(ratings, users)._replace(period=in_second_period(ratings, users).astype(np.intp))
        )
