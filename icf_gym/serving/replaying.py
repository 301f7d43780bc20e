"""Live use of a policy that reads observations: the person's answers are replayed in a real environment."""

from copy import copy, deepcopy
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import Turn
from icf_gym.data.scale import Feedback
from icf_gym.envs.maker import EnvMaker
from icf_gym.errors import InputError
from icf_gym.evaluation.batches import SingleEnvs


class Replaying(Agent):
    def __init__(self, agent: Agent, maker: EnvMaker) -> None:
        self.agent, self.maker = agent, maker
        self.env_needs = agent.env_needs._replace(observations=False)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        self._batch = SingleEnvs(self.maker, n_users, self.agent.env_needs)
        # Any user will do, since each answer is put in place just before it is asked for.
        self._batch.start(self.maker.scenario.user_ids[:1].repeat(n_users), [0] * n_users)
        self.agent.reset(n_users, rng)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        batch = self._batch
        self.agent.on_turn(batch)  # it chose otherwise, but a recurrent one must have seen this step
        for core, shown, rating, rated in zip(
            batch.cores, items, feedback.rating, feedback.rated, strict=True
        ):
            ratings, are_rated = core.episodes.rating, core.episodes.rated
            ratings[0][:, shown], are_rated[0][:, shown] = rating, rated
        # A repeat reveals nothing, so it can fill a short slate.
        batch.step(
            np.pad(items, ((0, 0), (0, self.maker.scenario.rules.slate_size - items.shape[1])), "edge")
        )
        if not batch.playing.all():
            raise InputError(
                "These answers end the episode that this policy was trained for, at its horizon or by a "
                f"wrapper's rule. Give fewer than {self.maker.scenario.rules.n_shown} that keep to it."
            )
        self.agent.on_answers(batch)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        agent = deepcopy(self.agent)  # it may be asked again, and must not take that for another step
        return np.reshape(agent.on_turn(_Narrowed(self._batch, allowed)), (len(allowed), -1))


class _Narrowed(Turn):
    """A turn with the caller's mask."""

    def __init__(self, turn: Turn, allowed: np.ndarray) -> None:
        self._turn, self._allowed, self.playing = turn, allowed, turn.playing

    @property
    def allowed(self) -> np.ndarray:
        return self._allowed

    @property
    def observations(self) -> Any:
        return self._turn.observations

    def answers(self) -> tuple[np.ndarray, Feedback]:
        return self._turn.answers()

    def alone(self) -> tuple[Any, dict[str, Any]]:
        observation, info = self._turn.alone()
        return copy(observation), info | {"action_mask": self._allowed[0].astype(np.int8)}
