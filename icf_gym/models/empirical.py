"""The empirical prior: a new user resembles the training users in what they have rated and liked."""

from dataclasses import dataclass

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.errors import check_integer, check_positive
from icf_gym.models.base import FittedModel, Model
from icf_gym.models.belief import Channel, GaussianBelief
from icf_gym.models.gaussians import Gaussians


@dataclass(frozen=True, eq=False)
class FittedEmpirical(FittedModel):
    """Each array has the "liked" indicators, then the "rated" ones, on its first axis."""

    loadings: np.ndarray
    means: np.ndarray
    noise: np.ndarray

    def belief(self, n_users: int) -> GaussianBelief:
        rank = self.loadings.shape[-1]
        channels = map(Channel, ("hit", "rated"), self.loadings, self.means, self.noise)
        return GaussianBelief(list(channels), Gaussians.prior(n_users, np.zeros(rank), np.eye(rank)))


@dataclass(frozen=True)
class Empirical(Model):
    rank: int | None = 20

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedEmpirical:
        raise NotImplementedError
