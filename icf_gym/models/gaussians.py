"""A batch of Gaussian vectors that learn from one scalar observation at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.errors import InputError
from icf_gym.models.compiling import aligned, compiled, filled
from icf_gym.models.kernels import project


@dataclass(eq=False)
class Gaussians:
    """Covariances are kept as square roots (Potter's form), so they stay positive in float32."""

    mean: np.ndarray
    """Users x rank."""
    root: np.ndarray
    """Users x rank x rank; the covariance is `root @ root.T`."""

    def __post_init__(self) -> None:
        self.mean, self.root = (np.require(part, np.float32, ["C", "W"]) for part in (self.mean, self.root))
        if self.root.shape != (*self.mean.shape, self.mean.shape[-1]):
            raise InputError(
                f"Means of shape {self.mean.shape} need a square root each, not shape {self.root.shape}."
            )

    @classmethod
    def prior(cls, n_users: int, mean: np.ndarray, root: np.ndarray) -> Gaussians:
        return cls(filled((n_users, len(mean)), mean), aligned((n_users, *root.shape), root))

    @property
    def covariance(self) -> np.ndarray:
        return self.root @ self.root.mT

    @property
    def variance(self) -> np.ndarray:
        return np.vecdot(self.root, self.root)

    @property
    def are_alike(self) -> bool:
        """Whether all have the same covariance."""
        return bool((self.root == self.root[0]).all())

    def copies(self, user: int, n_copies: int) -> Gaussians:
        return self.prior(n_copies, self.mean[user], self.root[user])

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.mean + times(self.root, rng.standard_normal(self.mean.shape, np.float32))

    def project(self, features: np.ndarray) -> np.ndarray:
        """Each user's features in whitened space. Their squared length is the variance of the score."""
        return _project(self.mean, self.root, filled(self.mean.shape, features))[0]

    def predict(self, features: np.ndarray, noise: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of `features @ vector` plus noise of this variance."""
        _, mean, variance = _project(self.mean, self.root, filled(self.mean.shape, features))
        return mean, variance + noise

    def observe(self, features: np.ndarray, value: np.ndarray, noise: Any) -> np.ndarray:
        """Condition on `value = features @ vector` plus noise of this variance: a Kalman step."""
        projected, mean, variance = _project(self.mean, self.root, filled(self.mean.shape, features))
        precision = 1 / (variance + noise)
        return self.match(projected, (value - mean) * precision, precision)

    def match(self, projected: np.ndarray, pull: np.ndarray, shrink: np.ndarray) -> np.ndarray:
        """Take on a posterior's moments, given its log evidence's slope and curvature in the score.

        Returns `d` such that the covariance fell by `d d'`.
        """
        shape = self.mean.shape
        evidence = filled(shape[:1], pull), filled(shape[:1], shrink)
        return _match(self.mean, self.root, filled(shape, projected), *evidence)


def log_density(value: np.ndarray, mean: Any, variance: Any) -> np.ndarray:
    return -((value - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each vector times its own matrix, or all of them times one."""
    return vectors @ matrices.T if matrices.ndim == 2 else (matrices @ vectors[..., None])[..., 0]


@compiled("Tuple((f4[:,::1], f4[::1], f4[::1]))(f4[:,::1], f4[:,:,::1], f4[:,::1])")
def _project(means: np.ndarray, roots: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
    """`Gaussians.project`, and the score's mean and variance."""
    projected = np.empty_like(features)
    scores, variances = np.empty(len(means), np.float32), np.empty(len(means), np.float32)
    for user in range(len(roots)):
        variances[user] = project(features[user], roots[user], projected[user])
        score = np.float32(0)
        for j in range(means.shape[1]):
            score += features[user, j] * means[user, j]
        scores[user] = score
    return projected, scores, variances


@compiled("f4[:,::1](f4[:,::1], f4[:,:,::1], f4[:,::1], f4[::1], f4[::1])")
def _match(
    means: np.ndarray, roots: np.ndarray, projected: np.ndarray, pulls: np.ndarray, shrinks: np.ndarray
) -> np.ndarray:
    directions, rank = np.empty_like(means), means.shape[1]
    zero, one = np.float32(0), np.float32(1)
    for user in range(len(means)):
        pull, shrink, variance = pulls[user], shrinks[user], zero
        if pull == shrink == 0:  # no evidence, as in the rating of an unseen item
            directions[user] = 0
            continue
        for j in range(rank):
            variance += projected[user, j] * projected[user, j]
        rate, size = shrink / (one + np.sqrt(max(one - shrink * variance, zero))), np.sqrt(shrink)
        for k in range(0, rank, 4):  # four rows at a time; past the end, the last row again
            k1, k2, k3 = min(k + 1, rank - 1), min(k + 2, rank - 1), min(k + 3, rank - 1)
            a = b = c = d = zero
            for j in range(rank):
                a += roots[user, k, j] * projected[user, j]
                b += roots[user, k1, j] * projected[user, j]
                c += roots[user, k2, j] * projected[user, j]
                d += roots[user, k3, j] * projected[user, j]
            directions[user, k], directions[user, k1], directions[user, k2], directions[user, k3] = a, b, c, d
        for k in range(rank):
            step = directions[user, k] * rate
            for j in range(rank):
                roots[user, k, j] -= step * projected[user, j]
        for k in range(rank):
            means[user, k] += directions[user, k] * pull
            directions[user, k] *= size
    return directions
