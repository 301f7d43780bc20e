"""Beliefs about a batch of users: all that a policy needs from a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from icf_gym.data.scale import Feedback
from icf_gym.models.gaussians import Gaussians


class Belief(ABC):
    """What is known of each user's reward for each item. Every result is a new users x items array."""

    @abstractmethod
    def mean(self) -> np.ndarray: ...

    @abstractmethod
    def variance(self) -> np.ndarray: ...

    def std(self) -> np.ndarray:
        return np.sqrt(self.variance())

    def upper_bound(self, width: float) -> np.ndarray:
        """The mean plus `width` standard deviations (ICF Eq. 26)."""
        return self.mean() + width * self.std()

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Expected rewards under one draw of all that is uncertain."""

    @abstractmethod
    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        """Take in the answers to `items`, users x slate."""

    @abstractmethod
    def branch(self, user: int, items: np.ndarray, n_copies: int) -> "Belief":
        """Copies of the belief about one user, over these items alone, to look ahead with."""

    @abstractmethod
    def imagine(self, item: int, rng: np.random.Generator) -> None:
        """Update with an answer to `item`, drawn for each user from what the belief expects."""

    @abstractmethod
    def preview(self, candidates: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """What showing each candidate could teach, without changing the belief.

        Returns the chances of its outcomes, outcomes x users x candidates, and `mean()` after each,
        outcomes x users x candidates x items. Sampled outcomes are the same for all candidates.
        """


class Channel(NamedTuple):
    """A number that an answer reveals: `offsets[item] + features[item] @ user`, plus Gaussian noise."""

    reads: str
    """The field of `Feedback` that holds it."""
    features: np.ndarray
    offsets: np.ndarray
    noise: np.ndarray
    """Each item's noise variance."""

    def over(self, items: np.ndarray) -> "Channel":
        return Channel(self.reads, self.features[items], self.offsets[items], self.noise[items])


class GaussianBelief(Belief):
    """A Gaussian vector per user, seen through linear channels (ICF Eq. 20 and 21).

    The first channel is the reward. `users` has the vectors' means and covariances.
    """

    def __init__(self, channels: Sequence[Channel], users: Gaussians) -> None:
        self.channels = list(channels)
        self.users = users
        reward = self.channels[0]
        # The offsets ride along as a last feature, which saves a pass over users x items.
        self._basis = np.vstack([reward.features.T, reward.offsets]).astype(np.float32, order="C")
        self._prior_variance = np.square(reward.features @ users.root[0]).sum(axis=1)
        self._variance: np.ndarray | None = None
        self._unspent: list[np.ndarray] = []

    @property
    def features(self) -> np.ndarray:
        """Items x rank: how each item's reward depends on the user's vector."""
        return self.channels[0].features

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """The score of every item for users with these vectors."""
        return _with_ones(vectors) @ self._basis

    def mean(self) -> np.ndarray:
        return self.scores(self.users.mean)

    def variance(self) -> np.ndarray:
        return np.abs(self._score_variance())

    def upper_bound(self, width: float) -> np.ndarray:
        from scipy.linalg.blas import sgemm

        try:
            with np.errstate(invalid="raise"):
                std = np.sqrt(self._score_variance())
        except FloatingPointError:
            std = self.std()
        # One BLAS call scales the deviations and adds the means to them in place.
        return sgemm(1.0, self._basis.T, _with_ones(self.users.mean).T, width, std.T, overwrite_c=True).T

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.scores(self.users.sample(rng))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        for position, shown in enumerate(items.T):
            for channel in self.channels:
                value = getattr(feedback, channel.reads)[:, position] - channel.offsets[shown]
                self._unspent.append(self.users.observe(channel.features[shown], value, channel.noise[shown]))

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Self:
        branch = copy(self)
        channels = [channel.over(items) for channel in self.channels]
        GaussianBelief.__init__(branch, channels, self.users.copies(user, n_copies))
        return branch

    def imagine(self, item: int, rng: np.random.Generator) -> None:
        vectors = self.users.sample(rng)
        for channel in self.channels:
            features, noise = channel.features[item], channel.noise[item]
            value = vectors @ features + np.sqrt(noise) * rng.standard_normal(len(vectors))
            self._unspent.append(self.users.observe(np.tile(features, (len(vectors), 1)), value, noise))

    def preview(self, candidates: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        # In closed form, an answer moves the mean along a fixed direction by a standard normal amount.
        directions: list[np.ndarray] = []
        for channel in self.channels:
            features = channel.features[candidates]
            gain = features @ self.users.covariance
            gain -= sum(earlier * np.vecdot(earlier, features)[..., None] for earlier in directions)
            directions.append(
                gain / np.sqrt(np.vecdot(gain, features) + channel.noise[candidates])[..., None]
            )
        amounts = rng.standard_normal((len(directions), len(self.users.mean), 1, 1), np.float32)
        shift = (amounts * directions).sum(axis=0) @ self._basis[:-1]
        mean = self.mean()[:, None]
        # Each draw is paired with its opposite, so that what is linear in the answer cancels exactly.
        return np.full((2, *shift.shape[:2]), 0.5), np.stack([mean + shift, mean - shift])

    def drop_item_variances(self) -> None:
        """Stop the bookkeeping for `variance`, for callers that edit `users` and read nothing else."""
        self._unspent.clear()

    def _score_variance(self) -> np.ndarray:
        """Each observation takes a rank-one term off. Rounding can leave a result just below zero."""
        if self._variance is None:
            self._variance = np.tile(self._prior_variance, (len(self.users.mean), 1))
        for direction in self._unspent:
            drop = direction @ self._basis[:-1]
            self._variance -= np.square(drop, out=drop)
        self._unspent.clear()
        return self._variance


def _with_ones(vectors: np.ndarray) -> np.ndarray:
    extended = np.ones((len(vectors), vectors.shape[1] + 1), np.float32)
    extended[:, :-1] = vectors
    return extended
