"""Probabilistic matrix factorisation (ICF 3.2.1), fitted to its MAP by alternating least squares."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings
from icf_gym.errors import check_choice, check_integer, check_number, check_positive
from icf_gym.models.base import FittedModel, Model
from icf_gym.models.belief import Channel, GaussianBelief
from icf_gym.models.gaussians import Gaussians
from icf_gym.packing import Storable
from icf_gym.progress import steps_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray

MAX_RANK = 512
_CELLS_AT_ONCE = 1 << 23
_UNIT_VARIANCE = 0.25  # of an answer of weight 1, so `noise=0.5` gives the spread that was fitted
# Errors on the ratings that were fitted flatter the model, and a user's errors aren't independent.
_ERROR_INFLATION, _LEAST_ERROR = 2.0, 0.02


@dataclass(frozen=True, eq=False)
class UserPrior(Immutable, Storable):
    """What PMF believes of a new user's vector, before any answer.

    ICF Eq. 20 and 21 become `A = D'WD + precision` and `A^-1 (D'Wr + precision mean)`.
    """

    stored_as = "user prior"

    mean: np.ndarray
    precision: np.ndarray
    """Rank x rank, in place of the paper's `lambda I`."""
    weights: np.ndarray
    """What an answer to each item counts for: `W`."""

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


@dataclass(frozen=True, eq=False)
class FittedPMF(FittedModel):
    stored_as = "fitted pmf"

    factors: np.ndarray
    """Items x rank. An item with no training rating has zeros."""
    ridge: float
    noise: float
    fitted_prior: UserPrior | None = field(default=None, kw_only=True)

    @property
    def user_prior(self) -> UserPrior:
        """The one that was fitted, or else the paper's (Eq. 10)."""
        if self.fitted_prior:
            return self.fitted_prior
        n_items, rank = self.factors.shape
        return UserPrior(np.zeros(rank), self.ridge * np.eye(rank), np.ones(n_items, np.float32))

    def belief(self, n_users: int) -> GaussianBelief:
        return self._sharing_reader(self._belief, n_users)

    def _belief(self, n_users: int) -> GaussianBelief:
        return GaussianBelief(*self._prior(n_users))

    def _prior(self, n_users: int) -> tuple[list[Channel], Gaussians]:
        prior = self.user_prior
        root = self.noise * np.linalg.inv(np.linalg.cholesky(prior.precision)).T
        channel = Channel("signed", self.factors, np.zeros_like(prior.weights), self.noise**2 / prior.weights)
        return [channel], Gaussians.prior(n_users, prior.mean, root)


@dataclass(frozen=True)
class PMF(Model):
    """A signed rating is a user's vector times an item's, plus noise."""

    stored_as = "pmf"

    rank: int = 20
    ridge: float = 3.0
    """The paper's lambda, for users and items alike."""
    unrated_weight: float = 1.0
    """The weight with which unrated cells are fitted as 0. The paper's model has 0."""
    noise: float = 0.5
    """The paper's sigma. It scales the belief's spread, and leaves its mean alone."""
    iterations: int = 15
    prior: str = field(default="fitted", kw_only=True)
    """What a new user is expected to be like: "fitted" to the training users, or the paper's "zero"."""

    def __post_init__(self) -> None:
        check_integer("rank", self.rank, 1, MAX_RANK)
        check_positive("ridge", self.ridge)
        check_number("unrated_weight", self.unrated_weight, 0, 1)
        check_positive("noise", self.noise)
        check_integer("iterations", self.iterations)
        check_choice("prior", self.prior, ("fitted", "zero"))

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedPMF:
        by_user, by_item = self.both_ways(ratings)
        factors = self.item_factors(by_user, by_item, np.random.default_rng(seed))
        prior = self.fit_prior(ratings, by_user, factors)
        return FittedPMF(factors, self.ridge, self.noise, fitted_prior=prior)

    def fit_prior(self, ratings: Ratings, by_user: "csr_array", factors: np.ndarray) -> UserPrior | None:
        if self.prior == "zero":
            return None
        return UserPrior.fitted(ratings, by_user, self.modes(by_user, factors), factors, self.ridge)

    def both_ways(self, ratings: Ratings) -> "tuple[csr_array, sparray]":
        """The signed ratings by user and by item."""
        by_user = ratings.matrix(ratings.mapped(ratings.scale.signed))
        return by_user, by_user.T if self.unrated_weight == 1 else by_user.T.tocsr()

    def item_factors(self, by_user: "sparray", by_item: "sparray", rng: np.random.Generator) -> np.ndarray:
        items = rng.standard_normal((by_user.shape[1], self.rank), np.float32) / np.float32(self.rank**0.5)
        for _ in steps_of("Fitting PMF", self.iterations, by_user.nnz):
            items = self.modes(by_item, self.modes(by_user, items))
        return items

    def modes(self, signed: "sparray", others: np.ndarray) -> np.ndarray:
        """Each row's most probable vector, given the columns' vectors (Eq. 14 and 17)."""
        vectors = signed @ others
        for rows, precision in self.precisions(signed, others):
            if precision.ndim == 2:
                vectors[rows] = vectors[rows] @ np.linalg.inv(precision)
            else:
                vectors[rows] = np.linalg.solve(precision, vectors[rows, :, None])[..., 0]
        return vectors

    def precisions(self, signed: "sparray", others: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """`D'D + lambda I` of Eq. 14 for a run of rows at a time: one matrix each, or one for them all."""
        shared = self.unrated_weight * (others.T @ others) + self.ridge * np.eye(self.rank, dtype=np.float32)
        if self.unrated_weight == 1:
            yield slice(None), shared
            return
        first, second = np.triu_indices(self.rank)
        products = np.multiply(others[:, first], others[:, second], order="C")
        unfold = np.zeros((self.rank, self.rank), np.intp)
        unfold[first, second] = unfold[second, first] = np.arange(len(first))
        n_rows = max(1, _CELLS_AT_ONCE // self.rank**2)
        for start in range(0, signed.shape[0], n_rows):
            rows = slice(start, start + n_rows)
            weights = signed[rows].copy()
            weights.data[:] = 1 - self.unrated_weight
            yield rows, shared + (weights @ products).take(unfold, axis=1)
