"""Ordinal feedback: a noisy Gaussian score, cut into levels by thresholds (Stern et al., 2009)."""

from dataclasses import dataclass

import numpy as np

from icf_gym.packing import Storable

_FAR = 1e4  # stands in for the outermost thresholds, since infinity times a zero density is NaN


@dataclass(frozen=True, eq=False)
class Levels(Storable):
    """The answers a user can give. `mean` and `variance` below are those of the score with its noise."""

    stored_as = "levels"

    rewards: np.ndarray
    """Each level's reward, rising."""
    thresholds: np.ndarray
    """The score between each level and the next."""

    def nearest(self, reward: np.ndarray) -> np.ndarray:
        return np.searchsorted((self.rewards[1:] + self.rewards[:-1]) / 2, reward)

    def chances(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The probability of each level, on a new first axis."""
        from scipy.special import ndtr

        below = ndtr(np.subtract.outer(self._edges(), mean) / np.sqrt(variance))
        return np.diff(below, axis=0)

    def expected(self, mean: np.ndarray, variance: np.ndarray, power: int = 1) -> np.ndarray:
        """The expected reward, or a power of it. The hot loop of looking ahead, so Phi is approximated."""
        rewards, scale = self.rewards**power, 1 / np.sqrt(variance)
        total = np.full(mean.shape, (rewards[0] + rewards[-1]) / 2, np.float32)
        for threshold, rise in zip(self.thresholds.tolist(), np.diff(rewards).tolist(), strict=True):
            z = mean - threshold
            z *= scale
            # 2 Phi(z) - 1 = tanh(0.7988 z + 0.03528 z^3) to within 0.0003, at a fraction of the cost.
            curve = np.square(z)
            curve *= 0.03528
            curve += 0.7988
            curve *= z
            np.tanh(curve, out=curve)
            curve *= rise / 2
            total += curve
        return total

    def evidence(
        self, level: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slope and the negated curvature of log P(level) in `mean`: the moment-matching update."""
        pull, shrink, _, _ = self.weigh(level, mean, variance)
        return pull, shrink

    def weigh(self, level: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        """`evidence`, then the normal density at each of the level's bounds over the mass between them."""
        from scipy.special import log_ndtr

        edges, spread = self._edges(), np.sqrt(variance, dtype=np.float64)
        lower, upper = (edges[level] - mean) / spread, (edges[level + 1] - mean) / spread
        # Mirrored into the left tail, where the logarithm stays exact for very surprising answers.
        near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
        log_mass = near + np.log1p(-np.exp(far - near)) + np.log(2 * np.pi) / 2
        at_lower, at_upper = np.exp(-(lower**2) / 2 - log_mass), np.exp(-(upper**2) / 2 - log_mass)
        slope = at_lower - at_upper
        curvature = slope**2 + upper * at_upper - lower * at_lower
        return slope / np.sqrt(variance), curvature.clip(0, 1) / variance, at_lower, at_upper

    def _edges(self) -> np.ndarray:
        return np.concatenate([[-_FAR], self.thresholds, [_FAR]])
