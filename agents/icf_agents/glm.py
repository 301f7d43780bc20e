"""GLM-UCB (ICF Algorithm 3), whose width grows as c sqrt(log t)."""

import math
from typing import Any, ClassVar

import numpy as np

from icf_agents.bandits import PMF_SEARCH
from icf_gym import BeliefAgent, Feedback, InputError, Ratings
from icf_gym.models import PMF, BoundSearch, FittedPMF, GaussianBelief, Gaussians, solve_sigmoid
from icf_gym.toolkit import check_number, inherits

_FEWEST_CELLS_TO_SKIP = 100_000


class GLMLinear(BeliefAgent):
    """Eq. 31 with the identity as its link, so the estimate is the belief's mean."""

    search_space: ClassVar = {"c": [0.05, 0.1, 0.2, 0.4, 0.8], **PMF_SEARCH}

    def __init__(self, c: float = 0.1, **model: Any) -> None:
        check_number("c", c)
        super().__init__(**model)
        self.c = c

    def optimism(self) -> float:
        """Eq. 32."""
        return self.c * math.sqrt(math.log(1 + self.steps_answered()))


class GLMSigmoid(GLMLinear):
    """Eq. 31 with a sigmoid link, on PMF. Ratings are mapped onto [0, 1], so unrated is a half.

    Eq. 30 alone has no finite root on few answers, so the prior joins it, with twice its mean and a quarter
    of its precision. The sigmoid's slope at 0 makes that the linear model's prior for small scores.
    """

    belief: GaussianBelief
    model: PMF
    fitted: FittedPMF
    search_space: ClassVar = {"c": [0.025, 0.05, 0.1, 0.2, 0.4], **PMF_SEARCH}

    def __init__(self, c: float = 0.1, **model: Any) -> None:
        super().__init__(c, **model)
        if not isinstance(self.model, PMF):
            raise InputError(
                "glm-sigmoid solves for a PMF vector. Use model='pmf', or glm-linear with this model."
            )

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        if not isinstance(self.fitted, FittedPMF):
            raise InputError("glm-sigmoid needs a plain PMF fit, which a skill has replaced. Use glm-linear.")
        prior = self.fitted.user_prior
        self._precision, self._item_weights = prior.precision.astype(np.float32, "C"), prior.weights
        self._centre = np.tile(2 * prior.mean.astype(np.float32), (n_users, 1))
        self.estimate = self._centre.copy()
        # Users x answers x (the item's vector, its weight, the signed rating), with room to grow.
        self._answers = np.zeros((n_users, 0, self.model.rank + 2), np.float32)
        self._halved = Gaussians(self.estimate / 2, self.belief.users.root)
        self._search: BoundSearch | None = None

    def recall(self, past: Ratings) -> None:
        """The past moves each user's prior, and adds no terms to Eq. 30."""
        super().recall(past)
        self._centre = 2 * self.belief.users.mean
        self.estimate = self._centre.copy()

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        start = self.n_answers
        super().update(items, feedback)
        if self.n_answers > self._answers.shape[1]:
            self._answers = np.pad(self._answers, ((0, 0), (0, self.n_answers), (0, 0)))
        answers = self.belief.features[items], self._item_weights[items], feedback.signed
        self._answers[:, start : self.n_answers] = np.dstack(answers)

    def scores(self) -> np.ndarray:
        self.solve()
        # The sigmoid less a half, which orders items the same and keeps small scores apart in float32.
        scores = np.tanh(self.belief.scores(self.estimate / 2))
        scores += 2 * self.optimism() * self.belief.std()
        return scores

    def act(self, allowed: np.ndarray) -> np.ndarray:
        # The search's bounds hold for these scores, on a belief whose variances are linear too.
        is_plain = inherits(self, GLMSigmoid, "scores") and self.belief.only_narrows()
        is_linear = inherits(self.belief, GaussianBelief, "scores", "variance", "std")
        if not (is_plain and is_linear) or self.optimism() < 0 or allowed.size < _FEWEST_CELLS_TO_SKIP:
            return super().act(allowed)
        self.solve()
        self._halved.mean, self._halved.root = self.estimate / 2, self.belief.users.root
        if self._search is None:
            features = self.belief.features
            self._search = BoundSearch(
                self._halved, features, np.zeros(len(features)), self.popularity, through_tanh=True
            )
        slates = self._search.top(2 * self.optimism(), allowed, self.slate_size)
        return slates if slates.min() >= 0 else super().act(allowed)

    def solve(self) -> None:
        """Move `estimate` to the root of Eq. 30."""
        prior = self._centre, self._precision
        roots, noise = self.belief.users.root, self.model.noise
        solve_sigmoid(self.estimate, *prior, roots, noise, self._answers, self.n_answers)
