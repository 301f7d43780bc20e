"""A batch of Gaussian vectors that learn from one scalar observation at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(eq=False)
class Gaussians:
    """Covariances are kept as square roots (Potter's form), so they stay positive in float32."""

    mean: np.ndarray
    """Users x rank."""
    root: np.ndarray
    """Users x rank x rank; the covariance is `root @ root.T`."""

    @classmethod
    def prior(cls, n_users: int, mean: np.ndarray, root: np.ndarray) -> "Gaussians":
        mean, root = mean.astype(np.float32), root.astype(np.float32)
        return cls(np.tile(mean, (n_users, 1)), np.tile(root, (n_users, 1, 1)))

    @property
    def covariance(self) -> np.ndarray:
        return self.root @ self.root.mT

    @property
    def variance(self) -> np.ndarray:
        return np.vecdot(self.root, self.root)

    def copies(self, user: int, n_copies: int) -> "Gaussians":
        return self.prior(n_copies, self.mean[user], self.root[user])

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.mean + times(self.root, rng.standard_normal(self.mean.shape, np.float32))

    def times_covariance(self, vectors: np.ndarray) -> np.ndarray:
        return times(self.root, self.project(vectors))

    def project(self, features: np.ndarray) -> np.ndarray:
        """Each user's features in whitened space. Their squared length is the variance of the score."""
        return (features[:, None, :] @ self.root)[:, 0]

    def observe(self, features: np.ndarray, value: np.ndarray, noise: Any) -> np.ndarray:
        """Condition on `value = features @ vector` plus noise of this variance: a Kalman step."""
        projected = self.project(features)
        precision = 1 / (np.vecdot(projected, projected) + noise)
        return self.match(projected, (value - np.vecdot(features, self.mean)) * precision, precision)

    def match(self, projected: np.ndarray, pull: np.ndarray, shrink: np.ndarray) -> np.ndarray:
        """Take on a posterior's moments, given its log evidence's slope and curvature in the score.

        Returns `d` such that the covariance fell by `d d'`.
        """
        gain = times(self.root, projected)
        shrink = shrink.astype(np.float32, copy=False)
        left = np.maximum(1 - shrink * np.vecdot(projected, projected), 0)
        self.mean += gain * pull.astype(np.float32, copy=False)[:, None]
        self.root -= np.einsum("ui,uj->uij", gain * (shrink / (1 + np.sqrt(left)))[:, None], projected)
        return gain * np.sqrt(shrink)[:, None]


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each vector times its own matrix, or all of them times one."""
    return vectors @ matrices.T if matrices.ndim == 2 else (matrices @ vectors[..., None])[..., 0]
