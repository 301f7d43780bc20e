"""Ground truths: what answers a recommendation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from icf_gym.data.periods import in_second_period
from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError, check_integer


class Answers(NamedTuple):
    """Four arrays of equal length, with an entry for each rating. Every other item is unrated."""

    owner: np.ndarray
    """Whose rating it is, as a place among the users asked about."""
    period: np.ndarray
    """When it holds, as one of `GroundTruth.periods`; 0 if tastes never change."""
    item: np.ndarray
    """The item's action."""
    rating: np.ndarray
    """On the data's scale."""


class GroundTruth(ABC):
    """A way for users to answer: write `answers`, and pass an instance as `truth=`.

    It holds no data, so a task can carry it without carrying test users.
    """

    pools_users: ClassVar[bool] = False
    """Whether one user's answers depend on other users' ratings. Training then never sees the test users'."""

    def periods(self, ratings: Ratings, horizon: int) -> np.ndarray:
        """Say which period answers each step, as `horizon` integers from 0. Raise on unsuited data."""
        return np.zeros(horizon, np.intp)

    @abstractmethod
    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        """Give all that some users would answer. It is called whenever their episodes start.

        Args:
            ratings: The recorded ratings. `ratings.entries(users)` finds these users' own.
            users: Their rows in `ratings`.
        """

    def for_group(self, ratings: Ratings, group: np.ndarray, horizon: int, seed: int) -> GroundTruth:
        """Give the truth for an environment that serves these rows of `ratings`, if that matters."""
        return self

    def own_periods(self, users: np.ndarray) -> np.ndarray | None:
        """Give users x steps in place of `periods`, if users differ in when their answers change."""
        return None


@dataclass(frozen=True)
class Replay(GroundTruth):
    """Users answer with their recorded ratings."""

    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        owners, entries = ratings.entries(users)
        return Answers(
            owners, np.zeros(len(owners), np.intp), ratings.item_indices[entries], ratings.values[entries]
        )


@dataclass(frozen=True)
class Switching(GroundTruth):
    """A truth over another, whose answers change after `switch_step`."""

    truth: GroundTruth
    switch_step: int | None = None

    @classmethod
    def over(cls, truth: GroundTruth, switch_step: int | None) -> Self:
        """Over a truth that switches in this way already, this only moves the switch."""
        if isinstance(truth, cls):
            return truth if switch_step is None else cls(truth.truth, switch_step)
        return cls(truth, switch_step)


class Drift(Switching):
    """ICF 4.5.2: the earlier half of a user's items answers up to `switch_step`."""

    def periods(self, ratings: Ratings, horizon: int) -> np.ndarray:
        if self.truth.pools_users or self.truth.periods(ratings, horizon).any():
            raise self._timeless()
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
        answers, recorded = self.truth.answers(ratings, users), Replay().answers(ratings, users)
        cells, wanted = (some.owner * ratings.n_items + some.item for some in (recorded, answers))
        found = np.searchsorted(cells, wanted)
        if (np.append(cells, -1)[found] != wanted).any():
            raise self._timeless()
        return answers._replace(period=in_second_period(ratings, users)[found].astype(np.intp))

    def _timeless(self) -> InputError:
        return InputError(
            f"Taste drift goes by when each rating was recorded, but {type(self.truth).__name__}'s answers "
            "aren't tied to a user's recorded ratings. Use it without drift, or give it periods of its own."
        )
