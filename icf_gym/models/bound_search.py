"""Each user's highest upper bounds, found exactly while scoring few of the items.

Three facts rule most items out. A mean is at most the item's offset plus the length of its features times
that of the user's mean (Cauchy-Schwarz), and rarely rated items have short features. Likewise a mean rises by
at most that length times the distance that the user's has moved. A deviation never grows, so the last one
worked out bounds the present one. BLAS can't stop early for each user, so this loop is compiled.
"""

from math import ceil

import numpy as np

from icf_gym.models.compiling import aligned, compiled, shared
from icf_gym.models.gaussians import Gaussians
from icf_gym.models.kernels import BLOCK, checked_mask, keep_best, project, score_block

FEWEST_USERS = 4  # one slate each for fewer doesn't repay sorting the items
_ROUNDING = 1.0001
_OUT = -(2**31)  # the key of an item that is out of the running


class BoundSearch:
    def __init__(
        self,
        users: Gaussians,
        features: np.ndarray,
        offsets: np.ndarray,
        popularity: np.ndarray,
        through_tanh: bool = False,
    ) -> None:
        """With `through_tanh`, a bound is the tanh of the mean, plus the bonus."""
        self._users, self._through_tanh = users, through_tanh
        lengths = _ROUNDING * np.sqrt(np.vecdot(features, features))
        # What bounds every user's deviation: their own, if they are all alike still.
        if users.are_alike:
            spread = features @ users.root[0]
        else:
            spread = features * np.linalg.norm(users.root, axis=(1, 2)).max()
        deviations = _ROUNDING * np.sqrt(np.vecdot(spread, spread))
        by_reach = np.argsort(-(offsets + 2 * deviations))
        n_blocks = ceil(len(by_reach) / BLOCK)
        items = by_reach.take(np.arange(n_blocks * BLOCK), mode="clip").reshape(n_blocks, BLOCK)
        self._items = items.astype(np.uint32)
        self._blocks = aligned((len(items), features.shape[1] + 1, BLOCK), 0)
        self._blocks[:, :-1], self._blocks[:, -1] = features.take(items, axis=0).mT, offsets.take(items)
        self._blocks[-1, -1, len(by_reach) % BLOCK or BLOCK :] = -np.inf  # the padding can't win
        # The greatest length, deviation and offset from each block on.
        reach = np.array([lengths, deviations, offsets]).take(items, axis=1).max(axis=2).T
        self._tails = np.maximum.accumulate(reach[::-1])[::-1].astype(np.float32, order="C")
        self._deviations = aligned((len(users.mean), *items.shape), deviations.take(items))
        # The items that each user's search has found blocked, and since passes over.
        self._blocked = np.empty((len(users.mean), items.size), np.uint32)
        self._n_blocked = np.zeros(len(users.mean), np.int64)
        # Each user's highest bound in each block, as of the last search, which had these means and width.
        self._ceilings = np.full((len(users.mean), len(items)), np.inf, np.float32)
        self._last_means, self._last_width = users.mean.copy(), 0.0
        self._standing = np.asarray(popularity, np.float64) - np.arange(len(popularity)) / len(popularity)

    def top(self, width: float, allowed: np.ndarray, slate_size: int) -> np.ndarray:
        """As `top_items` on the upper bounds, with -1 where no allowed item has a score."""
        users = self._users
        allowed = checked_mask(allowed, len(users.mean), len(self._standing))
        slates = np.full((len(allowed), slate_size), -1, np.int64)
        if width > self._last_width:
            self._ceilings += (width - self._last_width) * self._tails[:, 1]
        self._last_width = width
        tables = self._items, self._blocks, self._tails, self._standing
        memory = self._deviations, self._ceilings, self._last_means, self._blocked, self._n_blocked
        _search(users.mean, users.root, width, self._through_tanh, allowed, *tables, *memory, slates)
        return slates


@shared
def _above_tanh(x: np.float32) -> np.float32:
    """A close upper bound that vectorises: Lambert's continued fraction, cut after three terms or two."""
    square, fifteen = x * x, np.float32(15)
    last = square if x > 0 else np.float32(0)
    return x * (fifteen + last) / (fifteen + np.float32(5) * square + last)


@compiled(
    "void(f4[:,::1], f4[:,:,::1], f4, b1, b1[:,::1], "
    "u4[:,::1], f4[:,:,::1], f4[:,::1], f8[::1], f4[:,:,::1], "
    "f4[:,::1], f4[:,::1], u4[:,::1], i8[::1], i8[:,::1])"
)
def _search(
    means: np.ndarray,
    roots: np.ndarray,
    width: float,
    through_tanh: bool,
    allowed: np.ndarray,
    items: np.ndarray,
    blocks: np.ndarray,
    tails: np.ndarray,
    standing: np.ndarray,
    deviations: np.ndarray,
    ceilings: np.ndarray,
    last_means: np.ndarray,
    blocked: np.ndarray,
    n_blocked: np.ndarray,
    slates: np.ndarray,
) -> None:
    rank, size = means.shape[1], slates.shape[1]
    scores, bounds = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    bits, keys = bounds.view(np.int32), np.empty(BLOCK, np.int32)
    projected, lengths = np.empty(rank, np.float32), np.zeros(len(means), np.float32)
    best = np.full(slates.shape, np.finfo(np.float32).min, np.float32)
    for user in range(len(means)):
        length, moved = np.float32(0), np.float32(0)
        for k in range(rank):
            length += means[user, k] * means[user, k]
            moved += (means[user, k] - last_means[user, k]) * (means[user, k] - last_means[user, k])
            last_means[user, k] = means[user, k]
        lengths[user], moved = np.sqrt(length), np.sqrt(moved)
        for block in range(len(blocks)):
            ceilings[user, block] += moved * tails[block, 0]
        any_is_back = False
        for at in range(n_blocked[user]):
            any_is_back |= allowed[user, blocked[user, at]]
        if any_is_back:
            n_blocked[user] = 0
            for block in range(len(blocks)):
                ceilings[user, block], widest = np.inf, tails[block, 1]
                for at in range(BLOCK):
                    known = deviations[user, block, at]
                    deviations[user, block, at] = known if known < widest else widest

    for block in range(len(blocks)):  # outermost, so that a block stays in the cache for all users
        for user in range(len(means)):
            worst = best[user, size - 1]
            reach = lengths[user] * tails[block, 0] + tails[block, 2]
            reach = (_above_tanh(reach) if through_tanh else reach) + width * tails[block, 1]
            if (reach < worst) | (ceilings[user, block] < worst):
                continue
            score_block(means[user], blocks[block], scores)
            for at in range(BLOCK):
                mean = _above_tanh(scores[at]) if through_tanh else scores[at]
                bounds[at] = mean + width * deviations[user, block, at]

            # Integers that rise with the bound and end in its place, so that one vector maximum finds both.
            for at in range(BLOCK):
                rising = np.int32(bits[at] ^ np.int32((bits[at] >> 31) & ~_OUT))
                key = np.int32(np.int32(rising & -BLOCK) | np.int32(at))
                keys[at] = key if bounds[at] > np.float32(-np.inf) else np.int32(_OUT)
            ceilings[user, block] = -np.inf
            while True:
                top = np.int32(_OUT)
                for at in range(BLOCK):
                    top = max(top, keys[at])
                if top == _OUT:
                    break
                place = top & (BLOCK - 1)
                highest = bounds[place] + abs(bounds[place]) * (_ROUNDING - 1)  # keys drop the last bits
                if highest < worst:
                    ceilings[user, block] = max(ceilings[user, block], highest)
                    break
                score, item = scores[place], items[block, place]
                keys[place] = _OUT
                if not allowed[user, item]:
                    deviations[user, block, place] = np.nan  # which fails every comparison
                    blocked[user, n_blocked[user]] = item
                    n_blocked[user] += 1
                    continue
                if through_tanh:
                    score = np.tanh(score)
                if width:
                    variance = project(blocks[block, :, place], roots[user], projected)
                    deviations[user, block, place] = _ROUNDING * np.sqrt(variance)
                    score += width * np.sqrt(variance)
                ceilings[user, block] = max(ceilings[user, block], score + abs(score) * (_ROUNDING - 1))
                keep_best(item, score, slates[user], best[user], standing)
                worst = best[user, size - 1]
