"""GLM-UCB (ICF Algorithm 3), whose width grows as c sqrt(log t)."""

import math
from typing import Any, ClassVar

import numpy as np

from icf_agents.bandits import PMF_SEARCH
from icf_gym import BeliefAgent, Feedback
from icf_gym.errors import InputError, check_number
from icf_gym.models import PMF, GaussianBelief
from icf_gym.models.gaussians import times

_TOLERANCE = 1e-5
_MOST_ITERATIONS = 200


class GLMLinear(BeliefAgent):
    """Eq. 31 with the identity as its link, so the estimate is the belief's mean."""

    ranks_by_bound = True
    search_space: ClassVar = {"c": [0.05, 0.1, 0.2, 0.4, 0.8], **PMF_SEARCH}

    def __init__(self, c: float = 0.1, **model: Any) -> None:
        check_number("c", c)
        super().__init__(**model)
        self.c = c

    def optimism(self) -> float:
        """Eq. 32."""
        return self.c * math.sqrt(math.log(1 + self.n_answers // self.slate_size))


class GLMSigmoid(GLMLinear):
    """Eq. 31 with a sigmoid link, on PMF. Ratings are mapped onto [0, 1], so unrated is a half.

    Eq. 30 alone has no finite root on few answers, so the prior joins it as a ridge of lambda / 4. The
    sigmoid's slope at 0 is a quarter, which makes that the linear model's prior for small scores.
    """

    belief: GaussianBelief
    model: PMF
    search_space: ClassVar = {"c": [0.025, 0.05, 0.1, 0.2, 0.4], **PMF_SEARCH}

    def __init__(self, c: float = 0.1, **model: Any) -> None:
        super().__init__(c, **model)
        if not isinstance(self.model, PMF):
            raise InputError(
                "glm-sigmoid solves for a PMF vector. Use model='pmf', or glm-linear with this model."
            )

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self.estimate = np.zeros((n_users, self.model.rank), np.float32)
        self._vectors = np.zeros((n_users, 0, self.model.rank), np.float32)
        self._signed = np.zeros((n_users, 0), np.float32)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        super().update(items, feedback)
        self._vectors = np.concatenate([self._vectors, self.belief.features[items]], axis=1)
        self._signed = np.concatenate([self._signed, feedback.signed], axis=1, dtype=np.float32)

    def scores(self) -> np.ndarray:
        self.solve()
        # The sigmoid less a half, which orders items the same and keeps small scores apart in float32.
        scores = np.tanh(self.belief.scores(self.estimate / 2))
        scores += 2 * self.optimism() * self.belief.std()
        return scores

    def solve(self) -> None:
        """Move `estimate` to the root of Eq. 30.

        A / 4 bounds the curvature (Böhning), so steps by the belief's own inverse of A always converge.
        """
        for _ in range(_MOST_ITERATIONS):
            residuals = self._signed - np.tanh(times(self._vectors, self.estimate / 2))  # twice Eq. 30's
            gradient = 2 * times(self._vectors.mT, residuals) - self.model.ridge * self.estimate
            step = self.belief.users.times_covariance(gradient) / self.model.noise**2
            self.estimate += step
            if np.abs(step).max() < _TOLERANCE:
                break
