"""What the run loop shows an agent, and what an agent may ask of its environments."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from icf_gym.data.features import FeatureColumns
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback


class Turn(ABC):
    """A batch of episodes between two steps, all as the wrappers left it."""

    playing: np.ndarray
    """A mask of the users whose episode goes on. What an agent picks for the others is ignored."""

    @property
    @abstractmethod
    def allowed(self) -> np.ndarray:
        """Users x items, True for what may be shown."""

    @property
    @abstractmethod
    def observations(self) -> Any:
        """The observations, with users on the first axis, for an agent whose `env_needs` ask for them."""

    @abstractmethod
    def answers(self) -> tuple[np.ndarray, Feedback]:
        """The last step's items and answers, users x slate. A user who had left has rated nothing."""

    @property
    def user_features(self) -> FeatureColumns:
        """Each feature by name, with users on the first axis. It is empty if the data has none."""
        return {}

    def is_answered(self) -> bool:
        """False after a step whose answers are held back, as under `one_list`. Its items are still given."""
        return True

    def revealed(self) -> tuple[np.ndarray, Feedback] | None:
        """Under `warm_start`, the items and ratings known from the start, users x their number."""
        return None

    def past(self) -> Ratings | None:
        """In a split by time, the users' ratings from before the cut, with a row for each user."""
        return None

    def alone(self) -> tuple[Any, dict[str, Any]]:
        """The observation and `info` of a single environment, for an agent that plays `one_at_a_time`."""
        raise NotImplementedError

    def infos(self) -> list[dict[str, Any]]:
        """Each user's `info`, for an agent that plays `one_at_a_time` or under wrappers of its own."""
        raise NotImplementedError


class ChangedTurn(Turn):
    """A turn with another mask, and perhaps other answers or another past."""

    def __init__(
        self,
        turn: Turn,
        allowed: np.ndarray,
        answers: tuple[np.ndarray, Feedback] | None = None,
        past: Ratings | None = None,
    ) -> None:
        self._turn, self._allowed, self._answers, self._past = turn, allowed, answers, past
        self.playing = turn.playing

    @property
    def allowed(self) -> np.ndarray:
        return self._allowed

    @property
    def observations(self) -> Any:
        return self._turn.observations

    @property
    def user_features(self) -> FeatureColumns:
        return self._turn.user_features

    def answers(self) -> tuple[np.ndarray, Feedback]:
        return self._answers or self._turn.answers()

    def revealed(self) -> tuple[np.ndarray, Feedback] | None:
        return self._turn.revealed()

    def is_answered(self) -> bool:
        return self._turn.is_answered()

    def past(self) -> Ratings | None:
        return self._turn.past() if self._past is None else self._past

    def infos(self) -> list[dict[str, Any]]:
        return self._turn.infos()

    def alone(self) -> tuple[Any, dict[str, Any]]:
        observation, info = self._turn.alone()
        return copy(observation), info | {"action_mask": self._allowed[0].astype(np.int8)}


class EnvNeeds(NamedTuple):
    """What an agent asks of its environments, as its `env_needs`."""

    observations: bool = False
    """Whether the agent reads them. If not, a stock environment makes the cheapest kind."""
    one_at_a_time: bool = False
    wrappers: tuple[Callable[[Any], Any], ...] = ()
    """Its own, which go outside the task's and may change only observations."""
    observation: str | None = None
    """The kind that it was trained on, where that isn't the environment's."""
