"""Each user's best chances of a hit, found exactly while working out few of the items' variances.

A variance never grows, so it lies between 0 and the last one worked out. That bounds each chance from above.
"""

import math

import numpy as np

from icf_gym.models.compiling import compiled


@compiled(
    "void(f4[:,:,::1], f4[:,:,::1], b1[:,::1], "
    "i8[::1], f4[:,:,::1], f4[:,::1], f8[::1], f4[:,:,::1], i8[:,::1])"
)
def best_chances(
    means: np.ndarray,
    roots: np.ndarray,
    allowed: np.ndarray,
    order: np.ndarray,
    loadings: np.ndarray,
    noise: np.ndarray,
    standing: np.ndarray,
    spreads: np.ndarray,
    slates: np.ndarray,
) -> None:
    """`means` and `spreads` are users x channels x items, in `order`. A spread is variance plus noise."""
    rank, size = roots.shape[1], slates.shape[1]
    best, projected, bounds = (
        np.empty(size),
        np.empty(rank, np.float32),
        np.empty((2, len(order)), np.float32),
    )
    for user in range(len(roots)):
        mean, spread, root, slate = means[user], spreads[user], roots[user], slates[user]
        for channel in range(2):
            for at in range(len(order)):
                score = mean[channel, at]
                bounds[channel, at] = score / np.sqrt(
                    noise[channel, at] if score > 0 else spread[channel, at]
                )
        best[:], least = -1.0, -np.inf
        for at in range(len(order)):
            if min(bounds[0, at], bounds[1, at]) < least or not allowed[user, order[at]]:
                continue
            first, second = math.erfc(-bounds[0, at] / 2**0.5) / 2, math.erfc(-bounds[1, at] / 2**0.5) / 2
            if first * second < best[-1]:
                continue
            chance, item = 1.0, order[at]
            for channel in range(2):
                projected[:] = 0
                for k in range(rank):
                    weight = loadings[channel, at, k]
                    for j in range(rank):
                        projected[j] += weight * root[k, j]
                total = noise[channel, at]
                for j in range(rank):
                    total += projected[j] * projected[j]
                spread[channel, at] = 1.0001 * total  # so that rounding can't break the bound
                chance *= math.erfc(-mean[channel, at] / np.sqrt(2 * total)) / 2
                if channel == 0 and chance * second < best[-1]:
                    chance = -2.0
                    break

            position = size
            while position and (
                chance > best[position - 1]
                or (chance == best[position - 1] and standing[item] > standing[slate[position - 1]])
            ):
                position -= 1
                if position + 1 < size:
                    best[position + 1], slate[position + 1] = best[position], slate[position]
            if position < size:
                best[position], slate[position] = chance, item
                if 0 < best[-1] < 1:  # neither factor may be below it, and logit / 1.59 bounds the probit
                    odds = np.log(best[-1] / (1 - best[-1]))
                    least = odds / 1.59 if odds < 0 else min(odds / 2.0, 1.0)
