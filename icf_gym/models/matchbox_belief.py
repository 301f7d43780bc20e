"""A fitted Matchbox model, and its online updates for new users."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from icf_gym.data.scale import Feedback
from icf_gym.models.base import FittedModel
from icf_gym.models.belief import Belief, Channel, GaussianBelief
from icf_gym.models.gaussians import Gaussians
from icf_gym.models.ordinal import THRESHOLD_VARIANCE, Levels


@dataclass(frozen=True, eq=False)
class FittedMatchbox(FittedModel):
    """A user's vector is (traits, bias) and an item's (traits, 1, bias). The score's own noise is 1."""

    stored_as = "fitted matchbox"

    item_means: np.ndarray
    item_variances: np.ndarray
    user_mean: np.ndarray
    user_covariance: np.ndarray
    """With `user_mean`, the spread of the training users: the prior for a new one."""
    levels: Levels
    reads: str
    """The field of `Feedback` that is the reward: "signed" for stars, "hit" for like or dislike."""

    def belief(self, n_users: int) -> "MatchboxBelief":
        return MatchboxBelief(self, n_users)


@dataclass(frozen=True, eq=False)
class FittedPerUserMatchbox(FittedMatchbox):
    """`levels` has the training users' mean thresholds, from which each new user's own start."""

    stored_as = "fitted per-user matchbox"

    def belief(self, n_users: int) -> "PerUserMatchboxBelief":
        return PerUserMatchboxBelief(self, n_users)


class MatchboxBelief(GaussianBelief):
    """Assumed-density filtering: each answer's exact posterior is replaced by the nearest Gaussian.

    Means and variances are those of the predicted answer, as in VOI 3.1.
    """

    previews_exactly = True

    def __init__(self, fitted: FittedMatchbox, n_users: int) -> None:
        means, variances = fitted.item_means, fitted.item_variances
        channel = Channel(
            fitted.reads, np.ascontiguousarray(means[:, :-1]), means[:, -1], 1 + variances[:, -1]
        )
        root = np.linalg.cholesky(fitted.user_covariance)
        super().__init__([channel], Gaussians.prior(n_users, fitted.user_mean, root))
        self.levels = fitted.levels
        self._trait_variances = variances[:, :-1]

    def mean(self) -> np.ndarray:
        return self.levels.expected(*self._predictive())

    def variance(self) -> np.ndarray:
        predictive = self._predictive()
        return np.abs(self.levels.expected(*predictive, power=2) - self.levels.expected(*predictive) ** 2)

    def upper_bound(self, width: float) -> np.ndarray:
        return Belief.upper_bound(self, width)

    def chances(self) -> np.ndarray:
        """Levels x users x items: the predicted distribution of every answer."""
        return self.levels.chances(*self._predictive())

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        vectors = self.users.sample(rng)
        item_spread = np.sqrt(self._noise(vectors**2) - 1)
        scores = self.scores(vectors) + item_spread * rng.standard_normal(item_spread.shape, np.float32)
        return self.levels.expected(scores, np.ones(1, np.float32))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        answers = self.levels.nearest(getattr(feedback, self.channels[0].reads))
        for shown, level in zip(items.T, answers.T, strict=True):
            self._take(level, *self._predictive_for(shown))

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Self:
        branch = super().branch(user, items, n_copies)
        # What the items' uncertainty adds to the noise hardly moves within a slate, so it is held still.
        noise = branch.channels[0].noise + self._trait_variances[items] @ branch._second_moments()[0]
        branch.channels[0] = branch.channels[0]._replace(noise=noise)
        branch._trait_variances = np.zeros_like(branch.features)
        return branch

    def imagine(self, item: int, rng: np.random.Generator) -> None:
        projected, mean, variance = self._predictive_for(np.full(len(self.users.mean), item))
        score = mean + np.sqrt(variance) * rng.standard_normal(len(mean))
        self._take((self.levels.thresholds < score[:, None]).sum(axis=1), projected, mean, variance)

    def preview(self, candidates: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        # There are few levels, so all are enumerated and nothing is sampled.
        mean, variance = self._predictive()
        asked = mean[:, candidates], variance[:, candidates]
        every_level = np.arange(len(self.levels.rewards))[:, None]
        evidence = self.levels.evidence(every_level, *(part[:, None] for part in asked))
        pull, shrink = (part[..., None].astype(np.float32) for part in evidence)
        covariance = (self.features[candidates] @ self.users.covariance @ self._scorer.basis[:-1])[:, None]
        after = mean[:, None, None] + pull * covariance, variance[:, None, None] - shrink * covariance**2
        return self.levels.chances(*asked), self.levels.expected(*after).swapaxes(0, 1)

    def _take(self, level: np.ndarray, projected: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
        self._scorer.narrow(self.users.match(projected, *self.levels.evidence(level, mean, variance)))

    def _predictive(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scores(self.users.mean), self._scorer.variance() + self._noise(self._second_moments())

    def _predictive_for(self, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        channel = self.channels[0].over(shown)
        projected = self.users.project(channel.features)
        noise = channel.noise + np.vecdot(self._trait_variances[shown], self._second_moments())
        mean = channel.offsets + np.vecdot(channel.features, self.users.mean)
        return projected, mean, np.vecdot(projected, projected) + noise

    def _second_moments(self) -> np.ndarray:
        return self.users.mean**2 + self.users.variance

    def _noise(self, second_moments: np.ndarray) -> np.ndarray:
        return self.channels[0].noise + second_moments @ self._trait_variances.T


class PerUserMatchboxBelief(MatchboxBelief):
    """Each user also has a Gaussian for each threshold. Predictions use their means.

    `preview` holds the thresholds still, so looking ahead values only what is learned of traits and bias.
    """

    def __init__(self, fitted: FittedMatchbox, n_users: int) -> None:
        super().__init__(fitted, n_users)
        self.levels = Levels(fitted.levels.rewards, np.tile(fitted.levels.thresholds, (n_users, 1)))
        self._edge_precisions = np.full(self.levels.edges().shape, 1 / THRESHOLD_VARIANCE)

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Self:
        branch, rows = super().branch(user, items, n_copies), np.full(n_copies, user)
        branch.levels, branch._edge_precisions = self.levels.of(rows), self._edge_precisions[rows]
        return branch

    def _take(self, level: np.ndarray, projected: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
        super()._take(level, projected, mean, variance)
        # A Newton step on log P(level) for the two thresholds that bound the answer (Laplace's method).
        edges, users = self.levels.edges(), np.arange(len(level))
        _, _, at_lower, at_upper = self.levels.weigh(level, mean, variance) / np.sqrt(variance)
        slopes = np.zeros_like(edges)
        for edge, slope in (((users, level), -at_lower), ((users, level + 1), at_upper)):
            slopes[edge] = slope
            self._edge_precisions[edge] += (slope * (slope + (edges[edge] - mean) / variance)).clip(0)
        step, room = (slopes / self._edge_precisions)[:, 1:-1], self.levels.room()
        self.levels = Levels(self.levels.rewards, self.levels.thresholds + step.clip(-room, room))
