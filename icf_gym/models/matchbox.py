"""Matchbox (Stern, Herbrich and Graepel, WWW 2009) on ids alone, fitted by message passing.

Every trait and bias has its own Gaussian belief. As in the paper, messages through the products of
traits are variational, and those through the thresholds match moments. Thresholds are shared by all users.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.errors import check_choice, check_integer, check_positive
from icf_gym.models.base import Model
from icf_gym.models.matchbox_belief import FittedMatchbox
from icf_gym.models.ordinal import Levels
from icf_gym.models.pmf import MAX_RANK
from icf_gym.progress import steps_of

_MOST_LEVELS = 11
_BATCH = 4096
_DAMPING = 0.5  # all traits move at once, so a full step would overshoot


class Marginals(NamedTuple):
    """Rows x columns of independent Gaussians. A user is (traits, bias, 1), an item (traits, 1, bias)."""

    mean: np.ndarray
    variance: np.ndarray

    def rows(self, rows: np.ndarray) -> "Marginals":
        return Marginals(self.mean.take(rows, axis=0), self.variance.take(rows, axis=0))


class Posterior(NamedTuple):
    users: Marginals
    items: Marginals
    levels: Levels

    def scores(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the noisy score of every item, for the users in these rows."""
        rows, items = self.users.rows(users), self.items
        variance = rows.variance @ (items.mean**2 + items.variance).T + rows.mean**2 @ items.variance.T
        return rows.mean @ items.mean.T, 1 + variance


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

    def __post_init__(self) -> None:
        check_integer("rank", self.rank, 0, MAX_RANK)
        check_choice("feedback", self.feedback, ("ordinal", "binary"))
        check_positive("trait_variance", self.trait_variance)
        check_positive("bias_variance", self.bias_variance)
        check_integer("iterations", self.iterations)

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedMatchbox:
        users, items, levels = self.posterior(ratings, seed)
        mean, variance = users.mean[:, :-1].astype(np.float64), users.variance[:, :-1].mean(axis=0)
        centred = mean - mean.mean(axis=0)
        covariance = centred.T @ centred / len(mean) + np.diag(variance)
        return FittedMatchbox(*items, mean.mean(axis=0), covariance, levels, self._reads(ratings))

    def posterior(self, ratings: Ratings, seed: int = 0) -> Posterior:
        """The beliefs about the training users themselves, the items and the thresholds."""
        levels, answers = self._levels(ratings)
        traits, bias = [self.trait_variance] * self.rank, self.bias_variance
        user_prior, item_prior = np.array([[*traits, bias, 0], [*traits, 0, bias]], np.float32)
        users, items = _start(ratings.n_users, user_prior), _start(ratings.n_items, item_prior)
        # Random traits break the symmetry. The stream is frozen, since simulated users depend on it.
        noise = np.random.RandomState(seed).standard_normal((ratings.n_items, self.rank))
        items.mean[:, : self.rank] = noise * np.sqrt(self.trait_variance)
        graph = _Graph(ratings, answers)
        for _ in steps_of("Fitting Matchbox", self.iterations, 10 * len(ratings)):
            users, _ = graph.pass_messages(users, items, levels, user_prior, to_users=True)
            items, levels = graph.pass_messages(items, users, levels, item_prior, to_users=False)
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


class _Ends:
    """The users, or the items, of a batch of ratings."""

    def __init__(self, rows: np.ndarray) -> None:
        from scipy.sparse import csc_array

        self.rows = rows
        self.distinct, places = np.unique(rows, return_inverse=True)
        self.summing = csc_array(
            (
                np.ones(len(rows), np.float32),
                places.astype(np.int32),
                np.arange(len(rows) + 1, dtype=np.int32),
            )
        )


class _Graph:
    """The factor graph: one likelihood factor per rating, in batches that fit the processor's cache."""

    def __init__(self, ratings: Ratings, answers: np.ndarray) -> None:
        users = np.repeat(np.arange(ratings.n_users, dtype=np.int32), ratings.user_counts)
        parts = (slice(start, start + _BATCH) for start in range(0, len(ratings), _BATCH))
        self._batches = [
            (_Ends(users[part]), _Ends(ratings.item_indices[part]), answers[part]) for part in parts
        ]

    def pass_messages(
        self, own: Marginals, other: Marginals, levels: Levels, prior: np.ndarray, to_users: bool
    ) -> tuple[Marginals, Levels]:
        """New beliefs for one side from all its ratings' messages, and better thresholds."""
        precision, shift = np.zeros_like(own.mean), np.zeros_like(own.mean)
        at_bounds, ones = np.zeros((2, len(levels.rewards))), np.ones_like(prior)
        for users, items, level in self._batches:
            ends, partner = (users, other.rows(items.rows)) if to_users else (items, other.rows(users.rows))
            mine, power = own.rows(ends.rows), partner.mean**2 + partner.variance
            # The product factors' messages: the mean and variance of products of independent Gaussians.
            product, spread = (
                mine.mean * partner.mean,
                mine.variance * power + mine.mean**2 * partner.variance,
            )
            *evidence, at_lower, at_upper = levels.weigh(level, product @ ones, 1 + spread @ ones)
            pull, shrink = (part.astype(np.float32)[:, None] for part in evidence)
            # The sum factor's message to one product leaves that product's own variance out.
            remainder = 1 - shrink * spread
            precision[ends.distinct] += ends.summing @ (shrink * power / remainder)
            shift[ends.distinct] += ends.summing @ (partner.mean * (shrink * product + pull) / remainder)
            at_bounds += [np.bincount(level, at, len(levels.rewards)) for at in (at_lower, at_upper)]
        variance = prior / (1 + prior * precision)
        mean = np.where(prior == 0, 1, own.mean + _DAMPING * (shift * variance - own.mean))
        return Marginals(mean, variance), _rebalanced(levels, *at_bounds)


def _rebalanced(levels: Levels, at_lower: np.ndarray, at_upper: np.ndarray) -> Levels:
    """A step to the most likely thresholds, where the levels on either side push equally hard."""
    from_below, from_above = at_upper[:-1] + 1, at_lower[1:] + 1
    gaps = np.diff(levels.thresholds, prepend=-np.inf, append=np.inf)
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), 1) / 2.5  # never far enough to cross a neighbour
    return Levels(levels.rewards, levels.thresholds + room * np.log(from_below / from_above).clip(-1, 1))
