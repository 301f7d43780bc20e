"""DQN on belief features."""

from typing import Any, ClassVar

from gymnasium.vector import VectorEnv
from torch import nn

from icf_agents.rl.belief_learner import BeliefLearner
from icf_agents.rl.inputs import History, Remembering
from icf_agents.rl.masked_dqn import MaskedDQN
from icf_gym import Task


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

    def algorithm(self, env: VectorEnv, task: Task) -> tuple[MaskedDQN, nn.Module]:
        observed = Remembering(
            env, task, [self.training_features(task, env.num_envs), History(task, env.num_envs)]
        )
        algorithm = MaskedDQN(observed, self.network, task, gamma=self.gamma, batch_size=256)
        return algorithm, algorithm.q_net.get_submodule("network")

    def before_round(self, algorithm: MaskedDQN, done: float) -> None:
        super().before_round(algorithm, done)
        algorithm.epsilon = max(0.1, 1 - 4 * done)
