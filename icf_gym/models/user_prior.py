"""What PMF believes of a new user's vector, before any answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings
from icf_gym.packing import Storable

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_UNIT_VARIANCE = 0.25  # of an answer of weight 1, so `noise=0.5` gives the spread that was fitted
# Errors on the ratings that were fitted flatter the model, and a user's errors aren't independent.
_ERROR_INFLATION, _LEAST_ERROR = 2.0, 0.02


@dataclass(frozen=True, eq=False)
class UserPrior(Immutable, Storable):
    """ICF Eq. 20 and 21 become `A = D'WD + precision` and `A^-1 (D'Wr + precision mean)`."""

    stored_as = "user prior"

    mean: np.ndarray
    precision: np.ndarray
    """Rank x rank, in place of the paper's `lambda I`."""
    weights: np.ndarray
    """What an answer to each item counts for: `W`."""

    @classmethod
    def zero(cls, n_items: int, rank: int, ridge: float) -> Self:
        """The paper's (Eq. 10)."""
        return cls(np.zeros(rank), ridge * np.eye(rank), np.ones(n_items, np.float32))

    @classmethod
    def fitted(
        cls, ratings: Ratings, signed: "csr_array", users: np.ndarray, items: np.ndarray, ridge: float
    ) -> Self:
        """The moments of the training users' vectors, and weights that fall with each item's squared error.

        A user counts for the root of their number of ratings. One more user, from the paper's prior, keeps
        the covariance positive however few there are.
        """
        counts, rank = np.sqrt(ratings.user_counts), users.shape[1]
        shares = (counts / max(counts.sum(), 1)).astype(np.float32)
        weighted = users * shares[:, None]
        mean = weighted.sum(axis=0, dtype=np.float64)
        second_moment = users.T.astype(np.float64) @ weighted
        centred = users - mean
        covariance = (centred.T * shares) @ centred + _UNIT_VARIANCE / ridge / (len(users) + 1) * np.eye(rank)
        # The mean of (r - p.q)^2 over users, unrated as 0, multiplied out so that nothing is users x items.
        errors = ratings.matrix(np.square(signed.data)).T @ shares
        errors = errors + np.vecdot(items @ second_moment - 2 * (signed.T @ weighted), items)
        weights = _UNIT_VARIANCE / (_ERROR_INFLATION * (errors + _LEAST_ERROR))
        return cls(mean, _UNIT_VARIANCE * np.linalg.inv(covariance), weights.astype(np.float32))
