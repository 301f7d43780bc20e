"""GLM-UCB (ICF Algorithm 3), whose width grows as c sqrt(log t)."""

import math
from typing import Any, ClassVar

import numpy as np

from icf_agents.bandits import PMF_SEARCH
from icf_gym import BeliefAgent, Feedback, InputError, Ratings
from icf_gym.models import PMF, BoundSearch, FittedPMF, GaussianBelief, Gaussians, times
from icf_gym.toolkit import check_number, inherits

_TOLERANCE = 1e-5
_MOST_ITERATIONS = 200
_SPARE_ITEMS = 5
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
        self._precision, self._item_weights = prior.precision.astype(np.float32), prior.weights
        self._centre = 2 * prior.mean.astype(np.float32)
        self.estimate = np.tile(self._centre, (n_users, 1))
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
        # The shortlist's proof holds for these scores, on a belief whose variances are linear too.
        is_plain = inherits(self, GLMSigmoid, "scores") and self.belief.only_narrows()
        is_linear = inherits(self.belief, GaussianBelief, "scores", "variance", "std")
        if not (is_plain and is_linear) or self.optimism() < 0 or allowed.size < _FEWEST_CELLS_TO_SKIP:
            return super().act(allowed)
        self.solve()
        self._halved.mean, self._halved.root = self.estimate / 2, self.belief.users.root
        slates, is_sure = self._best_of_shortlist(allowed)
        users = np.flatnonzero(~is_sure)
        if len(users):
            means, bonuses = self._terms(users, self.belief.features)
            slates[users] = self._top(np.tanh(means) + bonuses, allowed[users])
        return slates

    def _best_of_shortlist(self, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best among the items that lead without the link, and whether no other item can match them.

        Another item's mean plus bonus is at most the shortlist's last, `L`. The link rises with a slope of at
        most 1, so that item scores at most `tanh(L - B) + B`, where `B` bounds the bonuses.
        """
        features, width = self.belief.features, 2 * self.optimism()
        if self._search is None:
            self._search = BoundSearch(self._halved, features, np.zeros(len(features)), self.popularity)
            prior_variances = np.vecdot(features @ np.linalg.inv(self._precision), features)
            self._widest = self.model.noise * np.sqrt(prior_variances.max())
        shortlist = self._search.top(width, allowed, self.slate_size + _SPARE_ITEMS)
        means, bonuses = self._terms(slice(None), features[shortlist])
        scores = np.tanh(means) + bonuses
        best = np.lexsort((shortlist, -self.popularity[shortlist], -scores))[:, : self.slate_size]
        others = np.tanh(means[:, -1] + bonuses[:, -1] - width * self._widest) + width * self._widest
        is_sure = np.take_along_axis(scores, best, 1)[:, -1] > others + _TOLERANCE
        return np.take_along_axis(shortlist, best, 1), is_sure & (shortlist[:, -1] >= 0)

    def _terms(self, users: np.ndarray | slice, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What goes into the link, and the bonus, for these users and items."""
        spread = features @ self._halved.root[users]
        deviations = np.sqrt(np.einsum("uik,uik->ui", spread, spread))
        return times(features, self._halved.mean[users]), 2 * self.optimism() * deviations

    def solve(self) -> None:
        """Move `estimate` to the root of Eq. 30.

        A / 4 bounds the curvature (Böhning), so steps by the belief's own inverse of A always converge.
        """
        answers = self._answers[:, : self.n_answers]
        vectors, weights, signed = answers[..., :-2], 2 * answers[..., -2], answers[..., -1].copy()
        for _ in range(_MOST_ITERATIONS):
            residuals = signed - np.tanh(times(vectors, self.estimate / 2))  # twice Eq. 30's
            pull = (self._centre - self.estimate) @ self._precision
            gradient = times(vectors.mT, weights * residuals) + pull
            step = self.belief.users.times_covariance(gradient) / self.model.noise**2
            self.estimate += step
            if np.abs(step).max() < _TOLERANCE:
                break
