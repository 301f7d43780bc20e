"""Live use of a policy that reads observations: the person's answers are replayed in a real environment."""

from copy import deepcopy

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import ChangedTurn, EnvNeeds
from icf_gym.agent.wrapper import AgentWrapper
from icf_gym.data.features import FeatureColumns, Features
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.past import Past, past_ratings
from icf_gym.errors import InputError
from icf_gym.evaluation.batches import SingleEnvs
from icf_gym.serving.histories import NO_PAST


class Replaying(AgentWrapper):
    # Its own, and not forwarded: whatever `recommend` sets, the agent plays by its environment's rules.
    env_needs = EnvNeeds()
    horizon = slate_size = 0

    def __init__(self, agent: Agent, maker: EnvMaker) -> None:
        super().__init__(agent)
        self.maker = maker
        self.horizon, self.slate_size = maker.scenario.rules.horizon, maker.scenario.rules.slate_size
        self.env_needs = agent.env_needs._replace(observations=False)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        self._batch = SingleEnvs(self.maker, n_users, self.agent.env_needs)
        self._start([NO_PAST] * n_users)
        super().reset(n_users, rng)

    def read_user_features(self, features: FeatureColumns) -> None:
        for user, core in enumerate(self._batch.cores):  # in place of those of the user who stands in
            core.user_features = Features(("",), {name: column[[user]] for name, column in features.items()})
        self._start([NO_PAST] * self._batch.n_users)
        super().read_user_features(features)

    def recall(self, past: Ratings) -> None:
        if self.maker.scenario.timeline is None:
            raise InputError(
                "This policy reads observations from a task with no pasts, so it can't serve a user's. "
                "Give their items as answers, or train it under split='time'."
            )
        self._start([Past.of(past.events, user) for user in range(past.n_users)])
        super().recall(past)

    def _start(self, pasts: list[Past]) -> None:
        """Any user will do, since their past, and then each answer, is put in place of their own."""
        scenario = self.maker.scenario
        if scenario.timeline:
            for core, past in zip(self._batch.cores, pasts, strict=True):
                core.episodes.past = past_ratings([NO_PAST] * scenario.users[0] + [past], scenario.ratings)
        self._batch.start(scenario.user_ids[:1].repeat(len(pasts)), [0] * len(pasts))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        batch = self._batch
        self.agent.on_turn(batch)  # it chose otherwise, but a recurrent one must have seen this step
        for core, shown, rating, rated in zip(
            batch.cores, items, feedback.rating, feedback.rated, strict=True
        ):
            ratings, are_rated = core.episodes.rating, core.episodes.rated
            ratings[0][:, shown], are_rated[0][:, shown] = rating, rated
        # A repeat reveals nothing, so it can fill a short slate.
        n_missing = self.maker.scenario.rules.slate_size - items.shape[1]
        batch.step(np.pad(items, ((0, 0), (0, n_missing)), "edge"))
        if not batch.playing.all():
            raise InputError(
                "These answers end the episode that this policy was trained for, at its horizon or by a "
                f"wrapper's rule. Give fewer than {self.maker.scenario.rules.n_shown} that keep to it."
            )
        self.agent.on_answers(batch)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        self._asked = deepcopy(self.agent)  # it may be asked again, and must not take that for another step
        return np.reshape(self._asked.on_turn(ChangedTurn(self._batch, allowed)), (len(allowed), -1))

    def scores_behind(self) -> np.ndarray | None:
        return self._asked.scores_behind()
