"""An agent that sometimes chooses at random in another's place, and writes down what happens."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.agent.wrapper import AgentWrapper
from icf_gym.envs.base import checked_actions
from icf_gym.models.ranking import random_slates


class Log(NamedTuple):
    """One episode of T steps."""

    observations: np.ndarray
    masks: np.ndarray
    """With `observations`, T + 1 rows."""
    actions: np.ndarray
    propensities: np.ndarray
    rewards: np.ndarray
    is_truncated: bool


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
        self._seen: list[tuple[np.ndarray, np.ndarray]] = []
        self._chosen: list[tuple[np.ndarray, np.ndarray]] = []

    def on_start(self, turn: Turn) -> None:
        super().on_start(turn)
        self._seen.append((np.array(turn.observations), turn.allowed.copy()))

    def on_turn(self, turn: Turn) -> np.ndarray:
        allowed = self._seen[-1][1]
        shape = len(allowed), self.slate_size
        own = checked_actions(super().on_turn(turn), shape, allowed.shape[1])
        slates, explores = own.copy(), self.rng.random(len(allowed)) < self.epsilon
        slates[explores] = random_slates(allowed[explores], self.slate_size, self.rng)
        n_slates = np.prod(allowed.sum(axis=1, dtype=float)[:, None] - np.arange(self.slate_size), axis=1)
        ordered = np.sort(slates)
        are_distinct = (ordered[:, 1:] != ordered[:, :-1]).all(axis=1)
        could_be_random = are_distinct & np.take_along_axis(allowed, slates, 1).all(axis=1)
        propensities = (1 - self.epsilon) * (slates == own).all(axis=1)
        self._chosen.append((slates, propensities + self.epsilon * could_be_random / n_slates.clip(1)))
        return slates

    def on_answers(self, turn: Any) -> None:
        super().on_answers(turn)
        self._seen.append((np.array(turn.observations), turn.allowed.copy()))
        if turn.is_over:
            self.write([self._log(turn, user) for user in range(turn.n_users)])

    def _log(self, batch: Any, user: int) -> Log:
        rewards = batch.rewards_of(user)
        observations, masks, actions, propensities = (
            np.array([step[part][user] for step in steps])
            for steps in (self._seen[: len(rewards) + 1], self._chosen[: len(rewards)])
            for part in (0, 1)
        )
        return Log(observations, masks.view(np.int8), actions, propensities, rewards, batch.truncated[user])
