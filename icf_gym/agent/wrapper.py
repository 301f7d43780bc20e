"""The base of agents that change how another agent plays."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import ChangedTurn, Turn
from icf_gym.data.features import FeatureColumns
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.envs.task import Task
from icf_gym.models import Model
from icf_gym.overriding import inherits


def _forwarded(name: str) -> Any:
    """An attribute that is read from the wrapped agent, and set on it."""
    return property(
        lambda wrapper: getattr(wrapper.agent, name),
        lambda wrapper, value: setattr(wrapper.agent, name, value),
    )


class AgentWrapper(Agent):
    """Plays just as `agent` does. Override what should differ, and call `super()` to reach the agent.

    The ratings that `warm_start` reveals go to the agent through `on_start`, and not through `update`.
    """

    env_needs = _forwarded("env_needs")
    horizon = _forwarded("horizon")
    slate_size = _forwarded("slate_size")
    popularity = _forwarded("popularity")
    _provenance = _forwarded("_provenance")
    _kept_scores = _forwarded("_kept_scores")
    _turn: Turn | None = None

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def fit(self, task: Task) -> None:
        super().fit(task)
        self.agent.fit(task)

    def fit_in_rounds(self, task: Task) -> Iterator[dict[str, float]]:
        if not inherits(self, AgentWrapper, "fit"):  # the agent's rounds would pass it by
            return super().fit_in_rounds(task)
        super().fit(task)
        return self.agent.fit_in_rounds(task)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.agent.read_rules(task)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self.agent.reset(n_users, rng)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if self._turn is None:
            return self.agent.act(allowed)
        slates = self.agent.on_turn(ChangedTurn(self._turn, allowed))
        return np.reshape(slates, (len(allowed), -1))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._turn is None:
            self.agent.update(items, feedback)
        else:
            self.agent.on_answers(ChangedTurn(self._turn, self._turn.allowed, (items, feedback)))

    def read_user_features(self, features: FeatureColumns) -> None:
        if self._turn is None:  # or the turn brings them to the agent
            self.agent.read_user_features(features)

    def recall(self, past: Ratings) -> None:
        if self._turn is None:
            self.agent.recall(past)
        else:
            self.agent.on_start(ChangedTurn(self._turn, self._turn.allowed, past=past))

    def on_start(self, turn: Turn) -> None:
        if features := turn.user_features:
            self._carrying(turn, self.read_user_features, features)
        past = turn.past()
        if past is None:
            self.agent.on_start(turn)
        else:
            self._carrying(turn, self.recall, past)

    def on_turn(self, turn: Turn) -> Any:
        return self._carrying(turn, super().on_turn, turn)

    def on_answers(self, turn: Turn) -> None:
        if turn.is_answered():
            self._carrying(turn, super().on_answers, turn)
        else:
            self.agent.on_answers(turn)

    def scores_behind(self) -> np.ndarray | None:
        return self.agent.scores_behind()

    def models(self) -> list[Model]:
        return self.agent.models()

    def models_for(self, task: Task) -> list[Model]:
        return self.agent.models_for(task) if inherits(self, AgentWrapper, "models") else self.models()

    def _carrying(self, turn: Turn, method: Callable[[Any], Any], argument: Any) -> Any:
        """Take the turn through a subclass's `act` or `update`, so that the agent still gets all of it."""
        vars(self)["_turn"] = turn  # past the check that an attribute can be saved
        try:
            return method(argument)
        finally:
            del self._turn
