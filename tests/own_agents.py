"""A user's own agent and model, as the stored files hold them."""

from dataclasses import dataclass

import numpy as np

import icf_gym
from icf_gym.models import PMF


@dataclass(frozen=True)
class Shrunk(PMF):
    shrink: float = 1.0


class Contrary(icf_gym.BeliefAgent):
    def __init__(self, sign=1, **model):
        super().__init__(**model)
        self._sign = sign

    def fit(self, task):
        super().fit(task)
        self.bonus = np.log1p(task.popularity) / 50

    def scores(self):
        return self._sign * self.belief.mean() + self.bonus
