"""An agent that sometimes chooses at random in another's place, and writes down what happens."""

from collections.abc import Callable
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.agent.wrapper import AgentWrapper
from icf_gym.envs.base import checked_actions
from icf_gym.models.ranking import random_slates

Log = dict[str, np.ndarray]
"""One episode's arrays, by their names in Minari's file."""


class LoggingAgent(AgentWrapper):
    # Its own, and not forwarded: it reads observations, and a function knows no slate size.
    env_needs = EnvNeeds()
    slate_size = 0

    def __init__(
        self, agent: Agent, epsilon: float, slate_size: int, write: Callable[[list[Log]], None]
    ) -> None:
        super().__init__(agent)
        self.epsilon, self.slate_size, self.write = epsilon, slate_size, write
        self.env_needs = agent.env_needs._replace(observations=True)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._observations: list[np.ndarray] = []
        self._masks: list[np.ndarray] = []
        self._slates: list[np.ndarray] = []
        self._propensities: list[np.ndarray] = []

    def on_start(self, turn: Turn) -> None:
        super().on_start(turn)
        self._observations.append(np.array(turn.observations))
        self._masks.append(turn.allowed.copy())

    def on_turn(self, turn: Turn) -> np.ndarray:
        allowed = self._masks[-1]
        shape = len(allowed), self.slate_size
        own = checked_actions(super().on_turn(turn), shape, allowed.shape[1])
        slates, explores = own.copy(), self.rng.random(len(allowed)) < self.epsilon
        slates[explores] = random_slates(allowed[explores], self.slate_size, self.rng)
        n_slates = np.prod(allowed.sum(axis=1, dtype=float)[:, None] - np.arange(self.slate_size), axis=1)
        ordered = np.sort(slates)
        are_distinct = (ordered[:, 1:] != ordered[:, :-1]).all(axis=1)
        could_be_random = are_distinct & np.take_along_axis(allowed, slates, 1).all(axis=1)
        propensities = (1 - self.epsilon) * (slates == own).all(axis=1)
        self._propensities.append(propensities + self.epsilon * could_be_random / n_slates.clip(1))
        self._slates.append(slates)
        return slates

    def on_answers(self, turn: Any) -> None:
        super().on_answers(turn)
        self._observations.append(np.array(turn.observations))
        self._masks.append(turn.allowed.copy())
        if turn.is_over:
            self.write([self._log(turn, user) for user in range(turn.n_users)])

    def _log(self, batch: Any, user: int) -> Log:
        rewards, is_truncated = batch.rewards_of(user), batch.truncated[user]
        n_steps = len(rewards)
        is_last = np.arange(n_steps) == n_steps - 1
        return {
            "observations": np.array([step[user] for step in self._observations[: n_steps + 1]]),
            "infos/action_mask": np.array([step[user] for step in self._masks[: n_steps + 1]], np.int8),
            "infos/propensity": np.array([*(step[user] for step in self._propensities[:n_steps]), 0]),
            "actions": np.array([step[user] for step in self._slates[:n_steps]]),
            "rewards": rewards,
            "terminations": is_last & ~is_truncated,
            "truncations": is_last & is_truncated,
        }
