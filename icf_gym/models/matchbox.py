"""Matchbox (Stern, Herbrich and Graepel, WWW 2009) on ids alone, fitted by message passing.

Every trait and bias has its own Gaussian belief. As in the paper, messages through the products of
traits are variational, and those through the thresholds match moments.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.errors import check_choice, check_integer, check_positive
from icf_gym.models.base import Model
from icf_gym.models.compiling import compiled
from icf_gym.models.matchbox_belief import FittedMatchbox, FittedPerUserMatchbox
from icf_gym.models.ordinal import THRESHOLD_VARIANCE, Levels, weigh_between
from icf_gym.models.pmf import MAX_RANK
from icf_gym.progress import steps_of

_MOST_LEVELS = 11
_BATCH = 4096  # ratings, which then fit the processor's cache
_DAMPING = 0.5  # all traits move at once, so a full step would overshoot
_BATCH_AND_BELIEFS = "Tuple((u4[::1], u4[::1], u4[::1], i1[::1])), UniTuple(f4[:,::1], 4)"
_Arrays = tuple[np.ndarray, ...]


class Marginals(NamedTuple):
    """Rows x columns of independent Gaussians. A user is (traits, bias, 1), an item (traits, 1, bias)."""

    mean: np.ndarray
    variance: np.ndarray


class Posterior(NamedTuple):
    users: Marginals
    items: Marginals
    levels: Levels

    def scores(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the noisy score of every item, for the users in these rows."""
        mean, variance = (part.take(users, axis=0) for part in self.users)
        items = self.items
        spread = variance @ (items.mean**2 + items.variance).T + mean**2 @ items.variance.T
        return mean @ items.mean.T, 1 + spread


@dataclass(frozen=True)
class Matchbox(Model):
    """An answer is a score cut by thresholds. The score is traits times traits, two biases and unit noise."""

    stored_as = "matchbox"

    rank: int = 30
    """The number of traits."""
    feedback: str = "ordinal"
    """"ordinal" for stars, or "binary" for hit or not."""
    trait_variance: float = 0.15
    bias_variance: float = 0.3
    iterations: int = 40
    thresholds: str = "shared"
    """"shared" by all users, or "per-user" as in the paper."""

    def __post_init__(self) -> None:
        check_integer("rank", self.rank, 0, MAX_RANK)
        check_choice("feedback", self.feedback, ("ordinal", "binary"))
        check_choice("thresholds", self.thresholds, ("shared", "per-user"))
        check_positive("trait_variance", self.trait_variance)
        check_positive("bias_variance", self.bias_variance)
        check_integer("iterations", self.iterations)

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedMatchbox:
        users, items, levels = self.posterior(ratings, seed)
        mean, variance = users.mean[:, :-1].astype(np.float64), users.variance[:, :-1].mean(axis=0)
        centred = mean - mean.mean(axis=0)
        covariance = centred.T @ centred / len(mean) + np.diag(variance)
        kind = FittedMatchbox if self.thresholds == "shared" else FittedPerUserMatchbox
        levels = Levels(levels.rewards, np.atleast_2d(levels.thresholds).mean(axis=0))
        return kind(*items, mean.mean(axis=0), covariance, levels, self._reads(ratings))

    def posterior(self, ratings: Ratings, seed: int = 0) -> Posterior:
        """The beliefs about the training users themselves, the items and the thresholds."""
        levels, answers = self._levels(ratings)
        traits, bias = [self.trait_variance] * self.rank, self.bias_variance
        user_prior, item_prior = np.array([[*traits, bias, 0], [*traits, 0, bias]], np.float32)
        users, items = _start(ratings.n_users, user_prior), _start(ratings.n_items, item_prior)
        # Random traits break the symmetry. The stream is frozen, since simulated users depend on it.
        noise = np.random.RandomState(seed).standard_normal((ratings.n_items, self.rank))
        items.mean[:, : self.rank] = noise * np.sqrt(self.trait_variance)
        if self.thresholds == "per-user":
            levels = Levels(levels.rewards, np.tile(levels.thresholds, (ratings.n_users, 1)))
        raters, rated = ratings.user_indices.view(np.uint32), ratings.item_indices.astype(np.uint32)
        to_users, to_items = (raters, rated, raters, answers), (rated, raters, raters, answers)
        for _ in steps_of("Fitting Matchbox", self.iterations, 10 * len(ratings)):
            users, _ = _pass_messages(to_users, users, items, levels, user_prior)
            items, pushes = _pass_messages(to_items, items, users, levels, item_prior)
            levels = _rebalanced(levels, *pushes)
        return Posterior(users, items, levels)

    def _reads(self, ratings: Ratings) -> str:
        return "hit" if self.feedback == "binary" or np.ptp(ratings.values) == 0 else "signed"

    def _levels(self, ratings: Ratings) -> tuple[Levels, np.ndarray]:
        """Levels with thresholds at the data's quantiles, and each rating's level."""
        from scipy.special import ndtri

        binary = self._reads(ratings) == "hit"
        values = ratings.mapped(ratings.scale.is_hit if binary else ratings.scale.signed)
        rewards = np.array([0.0, 1.0]) if binary else np.unique(values).astype(np.float64)
        if len(rewards) > _MOST_LEVELS:
            rewards = np.linspace(-1, 1, _MOST_LEVELS)
        answers = Levels(rewards, rewards[1:]).nearest(values).astype(np.int8)
        shares = np.cumsum(np.bincount(answers, minlength=len(rewards)) + 1.0)
        return Levels(rewards, ndtri(shares[:-1] / shares[-1]) * np.sqrt(1 + 2 * self.bias_variance)), answers


def _start(n_rows: int, prior: np.ndarray) -> Marginals:
    return Marginals(np.tile(prior == 0, (n_rows, 1)).astype(np.float32), np.tile(prior, (n_rows, 1)))


def _pass_messages(
    factors: _Arrays, own: Marginals, other: Marginals, levels: Levels, prior: np.ndarray
) -> tuple[Marginals, np.ndarray]:
    """New beliefs for one side from all its ratings' messages, and the pushes on the thresholds.

    Each rating is a factor: its owner on this side, its partner on the other, its user and its level.
    """
    precision, shift, edges = np.zeros_like(own.mean), np.zeros_like(own.mean), levels.edges()
    beliefs, pushes = (*own, *other), np.zeros((2, *edges.shape))
    for start in range(0, len(factors[0]), _BATCH):
        batch = tuple(part[start : start + _BATCH] for part in factors)
        weights = weigh_between(*_bounds_and_scores(batch, beliefs, edges))
        _add_messages(batch, beliefs, weights, (precision, shift, pushes))
    variance = prior / (1 + prior * precision)
    mean = np.where(prior == 0, 1, own.mean + _DAMPING * (shift * variance - own.mean))
    return Marginals(mean, variance), pushes[..., 1:-1]


@compiled(f"f8[:,::1]({_BATCH_AND_BELIEFS}, f8[:,::1])")
def _bounds_and_scores(batch: _Arrays, beliefs: _Arrays, edges: np.ndarray) -> np.ndarray:
    """Each answer's two thresholds, and the mean and variance of its noisy score."""
    owners, partners, users, levels = batch
    own_mean, own_variance, other_mean, other_variance = beliefs
    found = np.empty((4, len(owners)))
    for at in range(len(owners)):
        i, j, mean, variance = owners[at], partners[at], np.float32(0), np.float32(0)
        for k in range(own_mean.shape[1]):
            # The product factors' messages: the mean and variance of products of independent Gaussians.
            mine, theirs, doubt = own_mean[i, k], other_mean[j, k], other_variance[j, k]
            mean += mine * theirs
            variance += own_variance[i, k] * (theirs * theirs + doubt) + mine * mine * doubt
        row = users[at] if len(edges) > 1 else 0
        found[0, at], found[1, at] = edges[row, levels[at]], edges[row, levels[at] + 1]
        found[2, at], found[3, at] = mean, 1 + variance
    return found


@compiled(f"void({_BATCH_AND_BELIEFS}, f8[:,::1], Tuple((f4[:,::1], f4[:,::1], f8[:,:,::1])))")
def _add_messages(batch: _Arrays, beliefs: _Arrays, weights: np.ndarray, sums: _Arrays) -> None:
    """Sum what the answers say of their owners' traits, and how hard they push each threshold up and down."""
    owners, partners, users, levels = batch
    own_mean, own_variance, other_mean, other_variance = beliefs
    precision, shift, pushes = sums
    for at in range(len(owners)):
        i, j, pull, shrink = owners[at], partners[at], np.float32(weights[0, at]), np.float32(weights[1, at])
        for k in range(own_mean.shape[1]):
            mine, theirs, doubt = own_mean[i, k], other_mean[j, k], other_variance[j, k]
            power = theirs * theirs + doubt
            # The sum factor's message to one product leaves that product's own variance out.
            left_out = own_variance[i, k] * power + mine * mine * doubt
            share = np.float32(1) / (np.float32(1) - shrink * left_out)
            precision[i, k] += shrink * power * share
            shift[i, k] += theirs * (shrink * mine * theirs + pull) * share
        row = users[at] if pushes.shape[1] > 1 else 0
        pushes[0, row, levels[at] + 1] += weights[3, at]
        pushes[1, row, levels[at]] += weights[2, at]


def _rebalanced(levels: Levels, up: np.ndarray, down: np.ndarray) -> Levels:
    """A step to the most probable thresholds, where the levels on either side push equally hard."""
    if levels.thresholds.ndim == 1:
        step = np.log((up[0] + 1) / (down[0] + 1))
    else:  # the prior pushes too, towards the users' mean
        pull = (levels.thresholds.mean(axis=0) - levels.thresholds) / THRESHOLD_VARIANCE
        stiffness = 1 / THRESHOLD_VARIANCE
        step = np.log((up + pull.clip(0) + stiffness) / (down - pull.clip(None, 0) + stiffness))
    return Levels(levels.rewards, levels.thresholds + levels.room() * step.clip(-1, 1))
