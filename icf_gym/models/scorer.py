"""The mean and variance of the items' linear scores, for a batch of Gaussian users."""

import numpy as np

from icf_gym.models.gaussians import Gaussians


class Scorer:
    """A score is `features @ user + offset`. Means take one matrix product a step, and variances another."""

    def __init__(self, users: Gaussians, features: np.ndarray, offsets: np.ndarray) -> None:
        self._users = users
        # The offsets ride along as a last feature, which saves a pass over users x items.
        self.basis = np.vstack([features.T, offsets]).astype(np.float32, order="C")
        self._variance: np.ndarray | None = None
        self._unspent: list[np.ndarray] = []

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return _with_ones(vectors) @ self.basis

    def upper_bound(self, width: float) -> np.ndarray:
        from scipy.linalg.blas import sgemm

        if width == 0:
            return self.scores(self._users.mean)
        try:
            with np.errstate(invalid="raise"):
                bonus = np.sqrt(self.variance())
        except FloatingPointError:
            bonus = np.sqrt(np.abs(self.variance()))
        bonus *= width
        # BLAS adds the means in place.
        return sgemm(1.0, self.basis.T, _with_ones(self._users.mean).T, 1.0, bonus.T, overwrite_c=True).T

    def variance(self) -> np.ndarray:
        """Not a copy. Rounding can leave an entry just below zero."""
        if self._variance is None:
            self._variance = self._variance_from_scratch()
        for direction in self._unspent:
            self._variance -= self._squared(direction)
        self._unspent.clear()
        return self._variance

    def narrow(self, direction: np.ndarray) -> None:
        """Take note that the users' covariances fell by `direction direction'`."""
        if len(self._unspent) >= len(self.basis):  # starting afresh has become the cheaper way
            self._variance, self._unspent = None, []
        if self._variance is not None:
            self._unspent.append(direction)

    def _variance_from_scratch(self) -> np.ndarray:
        roots = self._users.root
        if self._users.are_alike:
            return np.tile(self._squared(roots[0].T).sum(axis=0), (len(roots), 1))
        variance = np.zeros((len(roots), self.basis.shape[1]), np.float32)
        for direction in np.ascontiguousarray(roots.transpose(2, 0, 1)):
            variance += self._squared(direction)
        return variance

    def _squared(self, vectors: np.ndarray) -> np.ndarray:
        products = vectors @ self.basis[:-1]
        return np.square(products, out=products)


def _with_ones(vectors: np.ndarray) -> np.ndarray:
    extended = np.ones((len(vectors), vectors.shape[1] + 1), np.float32)
    extended[:, :-1] = vectors
    return extended
