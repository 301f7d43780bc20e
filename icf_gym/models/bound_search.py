"""Each user's highest upper bounds, found exactly while scoring few of the items.

Two facts rule most items out. A mean is at most the item's offset plus the length of its features times that
of the user's mean (Cauchy-Schwarz), and rarely rated items have short features. A deviation never grows, so
the last one worked out bounds the present one. BLAS can't stop early for each user, so this loop is compiled.
"""

import numpy as np

from icf_gym.models.compiling import compiled
from icf_gym.models.gaussians import Gaussians

FEWEST_USERS = 4  # fewer don't repay sorting the items
_BLOCK = 128
_ROUNDING = 1.0001


class BoundSearch:
    def __init__(
        self, users: Gaussians, features: np.ndarray, offsets: np.ndarray, popularity: np.ndarray
    ) -> None:
        self._users = users
        lengths = _ROUNDING * np.sqrt(np.vecdot(features, features))
        is_alike = (users.root == users.root[0]).all()
        # What bounds every user's deviation: their own, if they are all alike still.
        spread = (
            features @ users.root[0] if is_alike else features * np.linalg.norm(users.root, axis=(1, 2)).max()
        )
        deviations = _ROUNDING * np.sqrt(np.vecdot(spread, spread))
        by_reach = np.argsort(-(offsets + 2 * deviations), kind="stable")
        items = np.pad(by_reach, (0, -len(by_reach) % _BLOCK), "edge").reshape(-1, _BLOCK)
        self._items = items.astype(np.uint32)
        vectors = np.column_stack([features, offsets])[items]
        vectors.reshape(items.size, -1)[len(by_reach) :] = np.nan  # the padding can't win
        self._blocks = vectors.mT.astype(np.float32, order="C")
        # The greatest length, deviation and offset from each block on.
        reach = np.column_stack([lengths, deviations, offsets])[items].max(axis=1)
        self._tails = np.maximum.accumulate(reach[::-1])[::-1].astype(np.float32, order="C")
        self._deviations = np.tile(deviations[items].astype(np.float32), (len(users.mean), 1, 1))
        self._standing = np.asarray(popularity, np.float64) - np.arange(len(popularity)) / len(popularity)

    def top(self, width: float, allowed: np.ndarray, slate_size: int) -> np.ndarray:
        """As `top_items` on the upper bounds, with -1 where no allowed item has a score."""
        users = self._users
        if allowed.shape != (len(users.mean), len(self._standing)):
            raise ValueError(f"allowed must be users x items, not {allowed.shape}.")
        slates = np.full((len(allowed), slate_size), -1, np.int64)
        mean, root = (np.ascontiguousarray(part, np.float32) for part in (users.mean, users.root))
        tables = self._items, self._blocks, self._tails, self._standing, self._deviations
        _search(mean, root, width, np.require(allowed, bool, ["C", "W"]), *tables, slates)
        return slates


@compiled(
    "void(f4[:,::1], f4[:,:,::1], f4, b1[:,::1], "
    "u4[:,::1], f4[:,:,::1], f4[:,::1], f8[::1], f4[:,:,::1], i8[:,::1])"
)
def _search(
    means: np.ndarray,
    roots: np.ndarray,
    width: float,
    allowed: np.ndarray,
    items: np.ndarray,
    blocks: np.ndarray,
    tails: np.ndarray,
    standing: np.ndarray,
    deviations: np.ndarray,
    slates: np.ndarray,
) -> None:
    rank, size = means.shape[1], slates.shape[1]
    scores, projected, best = (
        np.empty(_BLOCK, np.float32),
        np.empty(rank, np.float32),
        np.empty(size, np.float32),
    )
    for user in range(len(means)):
        mean, root, mask, slate = means[user], roots[user], allowed[user], slates[user]
        length = np.sqrt(np.dot(mean, mean))
        best[:] = worst = np.float32(-np.inf)
        for block in range(len(blocks)):
            if length * tails[block, 0] + width * tails[block, 1] + tails[block, 2] < worst:
                break
            rows, known, ids = blocks[block], deviations[user, block], items[block]
            for at in range(_BLOCK):
                scores[at] = rows[rank, at]
            for k in range(0, rank - 3, 4):  # four at a time, which keeps the sums in registers
                a, b, c, d = mean[k], mean[k + 1], mean[k + 2], mean[k + 3]
                for at in range(_BLOCK):
                    scores[at] += (
                        a * rows[k, at] + b * rows[k + 1, at] + c * rows[k + 2, at] + d * rows[k + 3, at]
                    )
            for k in range(rank - rank % 4, rank):
                for at in range(_BLOCK):
                    scores[at] += mean[k] * rows[k, at]

            for at in range(_BLOCK):
                score, item = scores[at], ids[at]
                if not (score + width * known[at] >= worst) & mask[item]:
                    continue
                if width:
                    projected[:] = 0
                    for k in range(rank):
                        weight = rows[k, at]
                        for j in range(rank):
                            projected[j] += weight * root[k, j]
                    variance = np.float32(0)
                    for j in range(rank):
                        variance += projected[j] * projected[j]
                    known[at] = _ROUNDING * np.sqrt(variance)
                    score += width * np.sqrt(variance)

                position = size
                while position and (
                    score > best[position - 1]
                    or (score == best[position - 1] and standing[item] > standing[slate[position - 1]])
                ):
                    position -= 1
                    if position + 1 < size:
                        best[position + 1], slate[position + 1] = best[position], slate[position]
                if position < size:
                    best[position], slate[position] = score, item
                    worst = best[size - 1]
