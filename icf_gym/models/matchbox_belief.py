"""A fitted Matchbox model, and its online updates for new users."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.models.base import FittedModel
from icf_gym.models.belief import Channel, GaussianBelief, Preview
from icf_gym.models.gaussians import Gaussians
from icf_gym.models.ordinal import THRESHOLD_VARIANCE, Levels
from icf_gym.models.recalling import PastReader
from icf_gym.overriding import inherits

_CELLS_AT_ONCE = 1 << 18  # of previewed means, so that they stay in the processor's cache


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

    def belief(self, n_users: int) -> MatchboxBelief:
        return self._sharing_reader(partial(MatchboxBelief, self), n_users)


@dataclass(frozen=True, eq=False)
class FittedPerUserMatchbox(FittedMatchbox):
    """`levels` has the training users' mean thresholds, from which each new user's own start."""

    stored_as = "fitted per-user matchbox"

    def belief(self, n_users: int) -> PerUserMatchboxBelief:
        return self._sharing_reader(partial(PerUserMatchboxBelief, self), n_users)


class MatchboxBelief(GaussianBelief):
    """Assumed-density filtering: each answer's exact posterior is replaced by the nearest Gaussian.

    Means and variances are those of the predicted answer, as in VOI 3.1.
    """

    def __init__(self, fitted: FittedMatchbox, n_users: int) -> None:
        means, variances = fitted.item_means, fitted.item_variances
        features = np.ascontiguousarray(means[:, :-1])
        channel = Channel(fitted.reads, features, offsets=means[:, -1], noise=1 + variances[:, -1])
        root = np.linalg.cholesky(fitted.user_covariance)
        super().__init__([channel], Gaussians.prior(n_users, fitted.user_mean, root))
        self.levels = fitted.levels
        self._trait_variances = variances[:, :-1]

    def mean(self) -> np.ndarray:
        return self.levels.expected(*self._predictive())

    def variance(self) -> np.ndarray:
        predictive = self._predictive()
        return np.abs(self.levels.expected(*predictive, power=2) - self.levels.expected(*predictive) ** 2)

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

    def log_chance(self, items: np.ndarray, feedback: Feedback) -> np.ndarray:
        answers = self.levels.nearest(getattr(feedback, self.channels[0].reads))
        _, mean, variance = self._predictive_for(items)
        chances = self.levels.chances(mean[:, None], variance[:, None])[answers, np.arange(len(items)), 0]
        return np.log(chances.clip(np.finfo(np.float32).tiny))

    def linear_channels(self) -> list[Channel]:
        mean, variance = (part[0] for part in self._predictive())
        slopes = self.levels.of(slice(1)).slope(mean, variance)[:, None] * self.features
        reads = self.channels[0].reads
        return [Channel.matching(reads, slopes, self.mean()[0], self.variance()[0], self.users)]

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Self:
        branch = super().branch(user, items, n_copies)
        # What the items' uncertainty adds to the noise hardly moves within a slate, so it is held still.
        noise = branch.channels[0].noise + self._trait_variances[items] @ branch._second_moments()[0]
        branch.channels[0] = branch.channels[0]._replace(noise=noise)
        branch._trait_variances = np.zeros_like(branch.features)
        branch._keep_thresholds_of(np.full(n_copies, user))
        return branch

    def imagine(self, item: int, rng: np.random.Generator) -> None:
        projected, mean, variance = self._predictive_for(np.full(len(self.users.mean), item))
        score = mean + np.sqrt(variance) * rng.standard_normal(len(mean))
        self._take((self.levels.thresholds < score[:, None]).sum(axis=1), projected, mean, variance)

    def preview(self, candidates: np.ndarray, rng: np.random.Generator) -> Preview:
        covariance = self.features[candidates] @ self.users.covariance @ self._scorer.basis[:-1]
        return _outcomes(self.levels, *self._predictive(), candidates, covariance)

    def copies_to_preview(self, samples: int) -> int:
        return 1 if inherits(self, MatchboxBelief, "preview") else samples

    def preview_pools(self, pools: np.ndarray, n_candidates: int) -> Iterator[Preview] | None:
        is_plain = inherits(self, MatchboxBelief, "branch", "preview")
        return self._previews(pools, n_candidates) if is_plain else None

    def _keep_thresholds_of(self, users: np.ndarray) -> None:
        """Here all users share them."""

    def _shifts(self, reader: PastReader, past: Ratings) -> np.ndarray:
        return reader.shifts_by_listed(past)

    def _previews(self, pools: np.ndarray, n_candidates: int) -> Iterator[Preview]:
        mean, variance = (np.take_along_axis(part, pools, axis=1) for part in self._predictive())
        n_users = max(1, _CELLS_AT_ONCE // (len(self.levels.rewards) * n_candidates * pools.shape[1]))
        for start in range(0, len(pools), n_users):
            users = slice(start, start + n_users)
            features, root = self.features.take(pools[users], axis=0), self.users.root[users]
            covariance = features[:, :n_candidates] @ root @ root.mT @ features.mT
            levels = self.levels.of(users)
            yield _outcomes(levels, mean[users], variance[users], slice(n_candidates), covariance)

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

    def _keep_thresholds_of(self, users: np.ndarray) -> None:
        self.levels = self.levels.of(users)
        self._edge_precisions = self._edge_precisions[users]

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


def _outcomes(
    levels: Levels,
    mean: np.ndarray,
    variance: np.ndarray,
    candidates: np.ndarray | slice,
    covariance: np.ndarray,
) -> Preview:
    """`preview`, from the scores' moments and their covariances with the candidates' scores.

    There are few levels, so all are enumerated and nothing is sampled.
    """
    asked = mean[:, candidates], variance[:, candidates]
    every_level = np.arange(len(levels.rewards))[:, None]
    evidence = levels.evidence(every_level, *(part[:, None] for part in asked))
    pull, shrink = (part[..., None].astype(np.float32) for part in evidence)
    means, variances = pull * covariance[:, None], -shrink * np.square(covariance)[:, None]
    means += mean[:, None, None]
    variances += variance[:, None, None]
    return levels.chances(*asked), levels.expected(means, variances).swapaxes(0, 1)
