"""DQN on belief features."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, flatdim
from gymnasium.vector import VectorEnv, VectorObservationWrapper
from gymnasium.vector.utils import batch_space
from torch import nn

from icf_agents.rl.belief_learner import BeliefLearner
from icf_agents.rl.masked_dqn import MaskedDQN
from icf_gym import RecommendationVectorEnv, Task


class DQN(BeliefLearner):
    """Deep Q-learning (Mnih et al., 2015), with shown items masked out."""

    search_space: ClassVar = {"learning_rate": [0.001, 0.003, 0.01], "gamma": [0.0, 0.3, 0.6]}

    def __init__(
        self,
        steps: int = 200_000,
        learning_rate: float = 0.003,
        gamma: float = 0.3,
        patience: int = 8,
        **model: Any,
    ) -> None:
        super().__init__(steps, learning_rate, gamma, patience, **model)

    def algorithm(self, env: RecommendationVectorEnv, task: Task) -> tuple[MaskedDQN, nn.Module]:
        observed = _WithHistory(self.with_features(env, task), env)
        algorithm = MaskedDQN(observed, self.network, task, gamma=self.gamma, batch_size=256)
        return algorithm, algorithm.q_net.get_submodule("network")

    def before_round(self, algorithm: MaskedDQN, done: float) -> None:
        super().before_round(algorithm, done)
        algorithm.epsilon = max(0.1, 1 - 4 * done)


class _WithHistory(VectorObservationWrapper):
    """Appends the observation that the belief features replaced."""

    def __init__(self, env: VectorEnv, base: RecommendationVectorEnv) -> None:
        super().__init__(env)
        self._base = base
        width = sum(flatdim(source.single_observation_space) for source in (env, base))
        self.single_observation_space = Box(-np.inf, np.inf, (width,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def observations(self, observations: np.ndarray) -> np.ndarray:
        return np.hstack([observations, self._base.episodes.observations])
