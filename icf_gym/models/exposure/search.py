"""Each user's best chances of a hit, found exactly while working out few of the items' variances.

A variance never grows, so it lies between 0 and the last one worked out. That bounds each chance from above.
Most items fall on the chance of being seen alone.
"""

import math
from statistics import NormalDist

import numpy as np

from icf_gym.models.compiling import compiled
from icf_gym.models.gaussians import Gaussians
from icf_gym.models.kernels import keep_best, project

_HEAD = 384  # most items that pass on being seen are among these, so their ratings are scored at once
_REACH, _STEPS = 6, 64
_PHI_ABOVE = np.array(  # Phi at the top of each small step, so never too low
    [*(NormalDist().cdf((at + 1) / _STEPS - _REACH) for at in range(2 * _REACH * _STEPS)), 1], np.float32
)


class ChanceSearch:
    """`loadings`, `offsets` and `noise` have the two channels on their first axis."""

    def __init__(
        self,
        users: Gaussians,
        loadings: np.ndarray,
        offsets: np.ndarray,
        noise: np.ndarray,
        popularity: np.ndarray,
    ) -> None:
        self._users = users
        spreads = 1.0001 * (np.vecdot(loadings, loadings) + noise)  # the prior's bound all later ones
        self._order = np.argsort(-(offsets / np.sqrt(spreads)).min(axis=0), kind="stable")
        *self._items, spreads = (
            part.take(self._order, axis=1) for part in (loadings, offsets, noise, spreads)
        )
        self._scales = np.tile(1 / np.sqrt(spreads), (len(users.mean), 1, 1))
        self._bases = [
            np.ascontiguousarray(part.T) for part in (self._items[0][0], self._items[0][1, :_HEAD])
        ]
        self._standing = popularity - np.arange(len(popularity)) / len(popularity)

    def top(self, allowed: np.ndarray, slate_size: int) -> np.ndarray:
        users, slates = self._users, np.zeros((len(allowed), slate_size), np.int64)
        scores, mask = (users.mean @ basis for basis in self._bases), np.require(allowed, bool, ["C", "W"])
        tables = self._order, *self._items, self._standing, self._scales
        _search(*scores, users.mean, users.root, mask, *tables, slates)
        return slates


@compiled(
    "void(f4[:,::1], f4[:,::1], f4[:,::1], f4[:,:,::1], b1[:,::1], "
    "i8[::1], f4[:,:,::1], f4[:,::1], f4[:,::1], f8[::1], f4[:,:,::1], i8[:,::1])"
)
def _search(
    seeing: np.ndarray,
    rating: np.ndarray,
    means: np.ndarray,
    roots: np.ndarray,
    allowed: np.ndarray,
    order: np.ndarray,
    loadings: np.ndarray,
    offsets: np.ndarray,
    noise: np.ndarray,
    standing: np.ndarray,
    scales: np.ndarray,
    slates: np.ndarray,
) -> None:
    rank, size, n_items = roots.shape[1], slates.shape[1], len(order)
    best, projected, bounds = np.empty(size), np.empty(rank, np.float32), np.empty(n_items, np.float32)
    sharpest, scores = 1 / np.sqrt(noise), np.empty(2, np.float32)

    def at_most(z: float) -> float:
        return _PHI_ABOVE[int(min(max(z + _REACH, 0), 2 * _REACH) * _STEPS)]

    for user in range(len(roots)):
        slate, best[:], worst, least = slates[user], -1.0, -1.0, np.float32(-np.inf)
        root = roots[user]
        for at in range(n_items):
            score = seeing[user, at] + offsets[0, at]
            sharp, blunt = score * sharpest[0, at], score * scales[user, 0, at]
            bounds[at] = sharp if sharp > blunt else blunt  # unlike max, this is vectorised
        for at in range(n_items):
            if bounds[at] < least:
                continue
            if not allowed[user, order[at]]:
                continue
            score = offsets[1, at]
            if at < rating.shape[1]:
                score += rating[user, at]
            else:
                for k in range(rank):
                    score += loadings[1, at, k] * means[user, k]
            liking = at_most(max(score * sharpest[1, at], score * scales[user, 1, at]))
            if at_most(bounds[at]) * liking < worst:
                continue

            chance, item, scores[0], scores[1] = 1.0, order[at], seeing[user, at] + offsets[0, at], score
            for channel in range(2):
                spread = noise[channel, at] + project(loadings[channel, at], root, projected)
                scales[user, channel, at] = 0.9999 / np.sqrt(spread)  # so that rounding can't break the bound
                chance *= math.erfc(-scores[channel] / np.sqrt(2 * spread)) / 2
                if channel == 0 and chance * liking < worst:
                    chance = -2.0
                    break

            keep_best(item, chance, slate, best, standing)
            if best[-1] > worst:
                worst = best[-1]
                if worst > _PHI_ABOVE[0]:
                    least = np.float32(np.searchsorted(_PHI_ABOVE, worst) / _STEPS - _REACH)
