"""The empirical prior: a new user resembles the training users in what they have rated and liked."""

from dataclasses import dataclass

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.errors import check_integer, check_positive
from icf_gym.models.base import FittedModel, Model
from icf_gym.models.belief import Channel, GaussianBelief
from icf_gym.models.gaussians import Gaussians
from icf_gym.models.pmf import MAX_RANK
from icf_gym.progress import steps_of

_POWER_ITERATIONS = 5


@dataclass(frozen=True, eq=False)
class FittedEmpirical(FittedModel):
    """Each array has the "liked" indicators, then the "rated" ones, on its first axis."""

    stored_as = "fitted empirical"

    loadings: np.ndarray
    means: np.ndarray
    noise: np.ndarray

    def belief(self, n_users: int) -> GaussianBelief:
        return self._sharing_reader(self._belief, n_users)

    def _belief(self, n_users: int) -> GaussianBelief:
        rank = self.loadings.shape[-1]
        channels = map(Channel, ("hit", "rated"), self.loadings, self.means, self.noise, strict=True)
        return GaussianBelief(list(channels), Gaussians.prior(n_users, np.zeros(rank), np.eye(rank)))


@dataclass(frozen=True)
class Empirical(Model):
    """Probabilistic PCA of two indicators per item, [liked, rated]. An answer reveals both.

    A hit needs the user to have both seen and liked the item, so the model learns both. A component counts
    only by how far its variance exceeds what chance gives one indicator and one user, which sets the rank.
    """

    stored_as = "empirical"

    max_rank: int = 64
    full_weight_at: int = 120
    """A user with this many ratings has full weight. Lighter ones count less, being less like those who are
    tested. In the covariance so do heavier ones, who would each make a component of their own."""
    noise_scale: float = 1.5
    noise_floor: float = 0.03
    """An indicator's noise is `noise_scale` times its unexplained variance, plus this."""

    def __post_init__(self) -> None:
        check_integer("max_rank", self.max_rank, 1, MAX_RANK)
        check_integer("full_weight_at", self.full_weight_at)
        check_positive("noise_scale", self.noise_scale)
        check_positive("noise_floor", self.noise_floor)

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedEmpirical:
        activity = ratings.user_counts / self.full_weight_at
        indicators = Indicators(ratings, np.sqrt(np.minimum(activity, 1 / activity)))
        means = indicators.mean(np.minimum(activity, 1))
        variances = indicators.means * (1 - indicators.means)
        strengths, directions = indicators.components(self.max_rank + 1, np.random.default_rng(seed))
        by_chance = variances.max() + variances.sum() * np.square(indicators.weights).sum()
        excess = strengths - max(by_chance, strengths[self.max_rank :].max(initial=0))
        rank = max(1, int(np.count_nonzero(excess > 0)))
        loadings = directions[:, :rank] * np.sqrt(excess[:rank].clip(0))
        noise = self.noise_scale * (variances - np.vecdot(loadings, loadings)).clip(0) + self.noise_floor
        return FittedEmpirical(loadings.reshape(2, -1, rank), means.reshape(2, -1), noise.reshape(2, -1))


class Indicators:
    """The users x 2N matrix of [liked, rated], kept sparse. Each user has a weight."""

    def __init__(self, ratings: Ratings, weights: np.ndarray) -> None:
        from scipy.sparse import hstack

        self.weights, self.n_ratings = (weights / weights.sum()).astype(np.float32), len(ratings)
        self._blocks = []
        first = 0
        for block in ratings.blocks():
            liked = block.matrix(block.mapped(block.scale.is_hit)).copy()
            liked.eliminate_zeros()
            both = hstack([liked, block.matrix(np.ones(len(block), np.float32))], format="csr")
            self._blocks.append((both, slice(first, first + block.n_users)))
            first += block.n_users
        self.means = self.mean(weights)

    def mean(self, weights: np.ndarray) -> np.ndarray:
        shares = (weights / weights.sum()).astype(np.float32)
        return np.clip(sum(both.T @ shares[users] for both, users in self._blocks), 0, 1)

    def times_covariance(self, vectors: np.ndarray) -> np.ndarray:
        centre, product = self.means @ vectors, np.zeros_like(vectors)
        for both, users in self._blocks:
            product += both.T @ (self.weights[users, None] * (both @ vectors - centre))
        return product

    def components(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The covariance's top eigenvalues and eigenvectors, by subspace iteration (Halko et al., 2011)."""
        from scipy.linalg import qr

        product = rng.standard_normal((len(self.means), n + 15), np.float32)
        for _ in steps_of("Fitting the empirical prior", _POWER_ITERATIONS, 10 * self.n_ratings):
            basis = qr(product, mode="economic", overwrite_a=True, check_finite=False)[0]
            product = self.times_covariance(np.ascontiguousarray(basis))
        strengths, rotation = np.linalg.eigh(basis.T @ product)
        return strengths[::-1][:n], basis @ rotation[:, ::-1][:, :n]
