"""Ordinal feedback: a noisy Gaussian score, cut into levels by thresholds (Stern et al., 2009)."""

import math
from dataclasses import dataclass

import numpy as np

from icf_gym.models.compiling import compiled, filled, shared
from icf_gym.packing import Storable

_TILE = 1024
_GRID = 32
_NODES = [node / _GRID for node in range(30 * _GRID + 1)]
_MILLS = np.array([math.erfc(x / 2**0.5) * math.exp(x * x / 2) * (math.pi / 2) ** 0.5 for x in _NODES])
THRESHOLD_VARIANCE = 0.1
"""The prior variance of a user's own threshold about the population's."""
_FAR = 1e4  # stands in for the outermost thresholds, since infinity times a zero density is NaN


@dataclass(frozen=True, eq=False)
class Levels(Storable):
    """The answers a user can give. `mean` and `variance` below are those of the score with its noise."""

    stored_as = "levels"

    rewards: np.ndarray
    """Each level's reward, rising."""
    thresholds: np.ndarray
    """The score between each level and the next: one row for all, or one for each user.

    In that case, users are on the first axis of every `mean`.
    """

    def of(self, users: np.ndarray | slice) -> Levels:
        """The levels of the users in these rows."""
        return self if self.thresholds.ndim == 1 else Levels(self.rewards, self.thresholds[users])

    def nearest(self, reward: np.ndarray) -> np.ndarray:
        return np.searchsorted((self.rewards[1:] + self.rewards[:-1]) / 2, reward)

    def chances(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The probability of each level, on a new first axis."""
        from scipy.special import ndtr

        edges = self.edges().T.reshape(len(self.rewards) + 1, -1, *[1] * (mean.ndim - 1))
        below = ndtr((edges - mean) / np.sqrt(variance))
        return np.diff(below, axis=0)

    def expected(self, mean: np.ndarray, variance: np.ndarray, power: int = 1) -> np.ndarray:
        """The expected reward, or a power of it. The hot loop of looking ahead, so Phi is approximated."""
        thresholds = np.atleast_2d(self.thresholds).astype(np.float32, order="C")
        if len(thresholds) not in (1, len(mean)):
            raise ValueError(f"There are thresholds for {len(thresholds)} users, and means for {len(mean)}.")
        if variance.shape != mean.shape:
            variance = filled(mean.shape, variance)
        moments = (
            np.require(part, np.float32, ["C", "W"]).reshape(len(thresholds), -1) for part in (mean, variance)
        )
        return _expected(*moments, thresholds, (self.rewards**power).astype(np.float32)).reshape(mean.shape)

    def slope(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """How fast the expected reward rises with `mean`, for one user."""
        gaps = self.thresholds.reshape(-1, 1) - mean
        densities = np.exp(-(gaps**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
        return np.diff(self.rewards) @ densities

    def evidence(
        self, level: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slope and the negated curvature of log P(level) in `mean`: the moment-matching update."""
        pull, shrink, _, _ = self.weigh(level, mean, variance)
        return pull, shrink

    def weigh(self, level: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """`evidence`, then the normal density at each of the level's bounds over the mass between them."""
        shape, edges = np.broadcast(level, mean, variance).shape, self.edges()
        users = np.arange(len(edges)).reshape(-1, *[1] * (len(shape) - 1))
        lower, upper = edges[users, level], edges[users, level + 1]
        moments = (filled(shape, part, float).ravel() for part in (lower, upper, mean, variance))
        return weigh_between(*moments).reshape(4, *shape)

    def edges(self) -> np.ndarray:
        """A row for each row of thresholds, in which level `l` lies between places `l` and `l + 1`."""
        thresholds = np.atleast_2d(self.thresholds)
        edges = np.empty((len(thresholds), len(self.rewards) + 1))
        edges[:, 0], edges[:, 1:-1], edges[:, -1] = -_FAR, thresholds, _FAR
        return edges

    def room(self) -> np.ndarray:
        """How far each threshold may move in one step: never far enough to cross a neighbour."""
        gaps = np.diff(self.thresholds, prepend=-np.inf, append=np.inf)
        return np.minimum(np.minimum(gaps[..., :-1], gaps[..., 1:]), 1) / 2.5


@shared
def centred_phi(z: np.float32) -> np.float32:
    """Phi(z) - 1/2, to within 0.0002.

    2 Phi(z) - 1 is nearly tanh(2 x). The library's tanh has no vector form, so tanh(x) is odd / even by
    Lambert's continued fraction, and the angle is then doubled.
    """
    single = np.float32
    x = z * (single(0.7988 / 2) + single(0.03528 / 2) * z * z)
    x = single(5) if x > single(5) else x
    x = single(-5) if x < single(-5) else x
    square = x * x
    odd = x * (single(135135) + square * (single(17325) + square * (single(378) + square)))
    even = single(135135) + square * (single(62370) + square * (single(3150) + square * single(28)))
    return odd * even / (odd * odd + even * even)


@compiled("f4[:,::1](f4[:,::1], f4[:,::1], f4[:,::1], f4[::1])")
def _expected(
    means: np.ndarray, variances: np.ndarray, thresholds: np.ndarray, rewards: np.ndarray
) -> np.ndarray:
    single = np.float32
    totals, scales = np.empty_like(means), np.empty(_TILE, single)
    for row in range(len(means)):
        for start in range(0, means.shape[1], _TILE):
            end = start + _TILE
            mean, variance, total = means[row, start:end], variances[row, start:end], totals[row, start:end]
            for at in range(len(mean)):
                scales[at] = single(1) / np.sqrt(variance[at])
                total[at] = (rewards[0] + rewards[-1]) * single(0.5)
            for level in range(len(rewards) - 1):
                threshold, rise = thresholds[row, level], rewards[level + 1] - rewards[level]
                for at in range(len(mean)):
                    total[at] += rise * centred_phi((mean[at] - threshold) * scales[at])
    return totals


@compiled("f8[:,::1](f8[::1], f8[::1], f8[::1], f8[::1])")
def weigh_between(
    lowers: np.ndarray, uppers: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """`Levels.weigh`, for scores that are known to lie between these bounds."""

    def mills(x: float) -> float:
        """The normal tail beyond x >= 0 over the density at x, to 8 figures, and faster than erfc."""
        if not x < 30:
            return 1 / (x + 1 / (x + 2 / (x + 3 / x)))
        node = int(x * _GRID + 0.5)
        start, ratio = node / _GRID, _MILLS[node]
        # Taylor's series from the nearest entry of the table, by M' = x M - 1.
        step, first = x - start, start * ratio - 1
        second = ratio + start * first
        return ratio + step * (first + step * (second / 2 + step * (2 * first + start * second) * (1 / 6)))

    # Short loops with no unpredictable branch, so that the processor works on many scores at once.
    n = len(means)
    weights, scales, lower, upper = np.empty((4, n)), np.empty(n), np.empty(n), np.empty(n)
    near, far, at_near, at_far, mass = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for at in range(n):
        scales[at] = 1 / math.sqrt(variances[at])
    for at in range(n):
        lower[at], upper[at] = (lowers[at] - means[at]) * scales[at], (uppers[at] - means[at]) * scales[at]
    for at in range(n):
        # Mirrored into the right tail, where the mass stays exact for very surprising answers.
        near[at] = max(lower[at], -upper[at])
        far[at] = min(max(upper[at], -lower[at]), abs(near[at]) + 10)  # further is as good as infinite
    for at in range(n):
        common = near[at] ** 2 if near[at] > 20 else 0.0  # a factor that cancels, and would underflow
        at_near[at] = math.exp((common - near[at] ** 2) / 2)
        at_far[at] = math.exp((common - far[at] ** 2) / 2)
    for at in range(n):
        tail = math.copysign(at_near[at] * mills(abs(near[at])), near[at])
        whole = (1 - math.copysign(1.0, near[at])) * (math.pi / 2) ** 0.5
        mass[at] = whole + tail - at_far[at] * mills(abs(far[at]))
    for at in range(n):
        is_mirrored = near[at] != lower[at]
        at_lower = (at_far[at] if is_mirrored else at_near[at]) / mass[at]
        at_upper = (at_near[at] if is_mirrored else at_far[at]) / mass[at]
        slope = at_lower - at_upper
        curvature = min(max(slope * slope + upper[at] * at_upper - lower[at] * at_lower, 0.0), 1.0)
        weights[0, at], weights[1, at] = slope * scales[at], curvature * scales[at] ** 2
        weights[2, at], weights[3, at] = at_lower, at_upper
    return weights
