"""MaskablePPO on belief features."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from gymnasium.vector import VectorEnv
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import nn

from icf_agents.rl.belief_learner import BeliefLearner, FactorHead
from icf_agents.rl.probe import ends_early
from icf_agents.rl.slot_heads import SlotHead
from icf_gym import SB3VecEnv, Task


class PPO(BeliefLearner):
    """Proximal policy optimisation (Schulman et al., 2017), with shown items masked out."""

    score_scale = 30.0  # logits must differ far more than chances of a hit do
    search_space: ClassVar = {"learning_rate": [0.003, 0.01, 0.03], "gamma": [0.0, 0.3, 0.6, 0.95]}

    def __init__(
        self,
        steps: int = 200_000,
        learning_rate: float = 0.01,
        gamma: float | None = None,
        patience: int = 8,
        **model: Any,
    ) -> None:
        super().__init__(steps, learning_rate, gamma, patience, **model)

    def with_slots(self, head: FactorHead, genres: np.ndarray, effects: np.ndarray) -> nn.Module:
        return SlotHead(head, genres, effects, self.score_scale)

    def algorithm(self, env: VectorEnv, task: Task) -> tuple[MaskablePPO, nn.Module]:
        can_end_early = ends_early(env, task.rules.n_shown, task.seed)
        algorithm = MaskablePPO(
            _PolicyWithHead,
            SB3VecEnv(self.observed(env, task)),
            learning_rate=self.learning_rate,
            n_steps=30,
            batch_size=240,
            n_epochs=2,
            gamma=self.discount(can_end_early or task.rules.one_list),
            # An early end shows at once in the critic's error, so later rewards would mostly add noise.
            gae_lambda=0.3 if can_end_early else 0.95,
            # Without a bonus, the policy settles on the best-liked items before it has seen a long episode.
            ent_coef=0.05 if can_end_early else 0.0,
            policy_kwargs={"head": self.network, "net_arch": {"pi": [], "vf": [64]}},
            seed=task.seed,
            device="cpu",
        )
        return algorithm, algorithm.policy.action_net


class _PolicyWithHead(MaskableActorCriticPolicy):
    def __init__(self, *arguments: Any, head: Callable[[], nn.Module], **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.action_net = head()
        self.optimizer = self.optimizer_class(self.parameters(), **self.optimizer_kwargs)
