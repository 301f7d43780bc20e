"""Learning on belief features, with an action head built on the items' factors."""

from typing import Any

import numpy as np
import torch
from torch import nn

from icf_agents.rl.learner import Learner
from icf_gym import Feedback, Task
from icf_gym.agent.belief import with_model
from icf_gym.errors import check_number
from icf_gym.models import Empirical, Model, make_model
from icf_gym.wrappers.belief_features import UserFeatures

_HIDDEN = 64


class FactorHead(nn.Module):
    """Scores items as `factors @ query`, so what is learned about one item carries over to those like it.

    A small network reads the features. It gives the weights of the user's posterior mean, of the items' prior
    means and of a constant, and a free correction to the query. All start near zero.
    """

    factors: torch.Tensor

    def __init__(self, features: UserFeatures, scale: float) -> None:
        super().__init__()
        reward = features.belief.channels[0]
        columns = [reward.features * features.unit, reward.offsets, np.ones_like(reward.offsets)]
        self.register_buffer(
            "factors", torch.from_numpy(np.column_stack(columns).T * scale), persistent=False
        )
        self.rank = len(features.unit)
        self.body = nn.Sequential(nn.Linear(2 * self.rank + 1, _HIDDEN), nn.Tanh())
        self.output = nn.Linear(_HIDDEN, self.rank + 3, bias=False)
        nn.init.normal_(self.output.weight, std=0.01)
        self.shared = nn.Parameter(torch.zeros(3))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        output = 0.1 * self.output(self.body(inputs[:, : 2 * self.rank + 1]))
        weights = self.shared + output[:, :3]
        query = weights[:, :1] * inputs[:, : self.rank] + 0.1 * output[:, 3:]
        return torch.cat([query, weights[:, 1:]], dim=1) @ self.factors


class BeliefLearner(Learner):
    """`model` gives the features and the factors. It is fitted without the held-out users."""

    score_scale = 1.0
    learned = ("fitted",)

    def __init__(
        self,
        steps: int,
        learning_rate: float,
        gamma: float,
        patience: int,
        model: str | Model | None = None,
        **model_settings: Any,
    ) -> None:
        check_number("gamma", gamma, 0, 1)
        super().__init__(steps, learning_rate, patience)
        self.gamma = gamma
        self.model = make_model(Empirical(max_rank=32) if model is None else model, **model_settings)

    def settings(self) -> dict[str, Any]:
        return with_model(self, super().settings())

    def training_features(self, task: Task, n_users: int) -> UserFeatures:
        self.fitted = task.fit(self.model)
        return UserFeatures(self.fitted, n_users, task.rules.n_shown)

    def network(self) -> nn.Module:
        return FactorHead(UserFeatures(self.fitted, 1, self.horizon), self.score_scale)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._features = UserFeatures(self.fitted, n_users, self.horizon)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self._features.update(items, feedback, np.ones(items.shape, bool))

    def inputs(self) -> np.ndarray:
        return self._features.observations()
