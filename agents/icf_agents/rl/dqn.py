"""DQN on belief features."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.vector import VectorEnv
from torch import nn

from icf_agents.rl.belief_learner import BeliefLearner, FactorHead
from icf_agents.rl.masked_dqn import MaskedDQN
from icf_agents.rl.probe import ends_early
from icf_agents.rl.slot_heads import GatedSlotHead
from icf_gym import Task


class DQN(BeliefLearner):
    """Deep Q-learning (Mnih et al., 2015), with shown items masked out."""

    search_space: ClassVar = {"learning_rate": [0.001, 0.003, 0.01], "gamma": [0.0, 0.3, 0.6, 0.95]}

    def __init__(
        self,
        steps: int = 200_000,
        learning_rate: float = 0.003,
        gamma: float | None = None,
        patience: int = 8,
        **model: Any,
    ) -> None:
        super().__init__(steps, learning_rate, gamma, patience, **model)

    def with_slots(self, head: FactorHead, genres: np.ndarray, effects: np.ndarray) -> nn.Module:
        return GatedSlotHead(head, genres, effects, head.width)

    def algorithm(self, env: VectorEnv, task: Task) -> tuple[MaskedDQN, nn.Module]:
        can_end_early = ends_early(env, task.rules.n_shown, task.seed)
        gamma = self.discount(can_end_early or task.rules.one_list)
        algorithm = MaskedDQN(self.observed(env, task), self.network, task, gamma=gamma, batch_size=256)
        if can_end_early:  # with more random steps, it would never see the later part of an episode
            algorithm.least_epsilon = 0.02
        return algorithm, algorithm.q_net.get_submodule("network")

    def before_round(self, algorithm: MaskedDQN, done: float) -> None:
        super().before_round(algorithm, done)
        algorithm.epsilon = max(algorithm.least_epsilon, 1 - 4 * done)
