"""What a returning user's past says of their vector, in closed form."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings

if TYPE_CHECKING:
    from icf_gym.models.belief import Channel, GaussianBelief

PERSISTENCE = 0.7
"""How much of what set a user apart in the past still does. Chosen on cuts within the training data."""


class PastReader(Immutable):
    """Reads a past as an answer to every item: unrated, unless it is listed (ICF Eq. 20 and 21).

    The listed items alone would make everyone look like someone who takes everything. With all the items,
    every user has the same precision, so the mean is a sum of one vector for each listed answer.
    """

    def __init__(self, prior: "Callable[[], GaussianBelief]") -> None:
        """`prior` gives a belief that has had no answers. It is called once a past needs reading."""
        self._prior = prior

    def shifts(self, past: Ratings) -> np.ndarray:
        """Users x rank: how far each mean moves from the prior's. It stays put for an empty past."""
        gains, after_nothing = self._solved
        feedback = past.scale.feedback(past.values, np.ones(len(past), bool))
        shifts = np.outer(past.user_counts > 0, after_nothing)
        for reads, gain in gains:
            shifts += past.matrix(getattr(feedback, reads).astype(np.float32)) @ gain
        return PERSISTENCE * shifts

    def shifts_by_listed(self, past: Ratings) -> np.ndarray:
        """As `shifts`, for a model of ratings alone, to which an item that isn't listed says nothing."""
        mean, root, channels = self._linear
        feedback = past.scale.feedback(past.values, np.ones(len(past), bool))
        shifts = np.zeros((past.n_users, len(mean)))
        for user in np.flatnonzero(past.user_counts):
            own = slice(past.indptr[user], past.indptr[user + 1])
            precision, pull = np.eye(len(mean)), np.zeros(len(mean))
            for channel in channels:
                reads, features, offsets, noise = channel.over(past.item_indices[own])
                whitened = features @ root
                weighted = whitened.T / noise
                precision += weighted @ whitened
                pull += weighted @ (getattr(feedback, reads)[own] - offsets - features @ mean)
            shifts[user] = root @ np.linalg.solve(precision, pull)
        return PERSISTENCE * shifts

    @cached_property
    def _linear(self) -> "tuple[np.ndarray, np.ndarray, list[Channel]]":
        """The prior's mean, the square root of its covariance, and its channels."""
        belief = self._prior()
        return belief.users.mean[0], belief.users.root[0].astype(np.float64), belief.linear_channels()

    @cached_property
    def _solved(self) -> tuple[list[tuple[str, np.ndarray]], np.ndarray]:
        """For each channel, what a unit answer to each item adds; and the shift if nothing was rated."""
        mean, root, channels = self._linear
        weighted = [channel.features / channel.noise[:, None] for channel in channels]
        precision = sum(rows.T @ channel.features for rows, channel in zip(weighted, channels, strict=True))
        covariance = root @ np.linalg.solve(np.eye(len(mean)) + root.T @ precision @ root, root.T)
        gains, after_nothing = [], np.zeros_like(mean)
        for rows, channel in zip(weighted, channels, strict=True):
            gain = (rows @ covariance).astype(np.float32)
            gains.append((channel.reads, gain))
            after_nothing -= (channel.offsets + channel.features @ mean) @ gain
        return gains, after_nothing
