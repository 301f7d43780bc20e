"""Each user's best items under one draw of every item's score, exactly, while drawing few of them.

A score is its mean plus a deviation times a standard normal `z`. The few items whose `z` is above `_CUTOFF`
are found by geometric skips, and scored. Every other item has `z <= _CUTOFF`, which bounds its score, and it
is drawn only if that bound could win. Items come longest first, so Cauchy-Schwarz ends the search early.
"""

# ruff: noqa: NPY002

import math

import numpy as np

from icf_gym.models.compiling import compiled
from icf_gym.models.kernels import BLOCK, checked_mask, keep_best, project

_CUTOFF = 3.5
_ROUNDING = 1.001


class DrawSearch:
    def __init__(self, factors: np.ndarray, roots: np.ndarray, cutoff: float = _CUTOFF) -> None:
        """`roots` are square roots of the covariances of the items' vectors."""
        roots = np.require(roots, np.float32, ["C", "W"])
        self._roots, self._cutoff = roots, cutoff
        # An item's deviation is at most its stretch times that of an item with the mean covariance.
        parts = [roots[at : at + BLOCK] for at in range(0, len(roots), BLOCK)]  # each fits in the cache
        total = sum(np.sum(part @ part.mT, axis=0, dtype=float) for part in parts)
        self._typical = np.linalg.cholesky(total / len(roots))
        whitening = np.linalg.inv(self._typical).astype(np.float32)
        stretches = _ROUNDING * np.concatenate([_longest_stretch(whitening @ part) for part in parts])
        self._factors = np.column_stack([factors, stretches]).astype(np.float32, order="C")
        lengths = _ROUNDING * np.linalg.norm(factors, axis=1)
        order = np.argsort(-lengths, kind="stable")
        self._items = np.pad(order, (0, -len(order) % BLOCK), "edge").reshape(-1, BLOCK)
        self._blocks = self._factors[self._items].mT.copy()
        reach = np.column_stack([lengths, stretches])[self._items].max(axis=1)
        self._tails = np.maximum.accumulate(reach[::-1])[::-1].astype(np.float32, order="C")

    def top(
        self, vectors: np.ndarray, allowed: np.ndarray, slate_size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slates of users with these vectors, and the scores drawn. -1 is for want of allowed items."""
        allowed = checked_mask(allowed, len(vectors), len(self._factors))
        slates = np.full((len(vectors), slate_size), -1, np.int64)
        scores = np.full(slates.shape, -np.inf, np.float32)
        slack = self._cutoff * np.linalg.norm(vectors @ self._typical, axis=1)
        users = np.column_stack([vectors, slack]).astype(np.float32, order="C")
        tables = self._factors, self._roots, self._items, self._blocks, self._tails
        _search(users, allowed, *tables, self._cutoff, rng.integers(2**32), slates, scores)
        return slates, scores


def _longest_stretch(matrices: np.ndarray) -> np.ndarray:
    """A close upper bound on each matrix's largest singular value, far quicker than finding it.

    No eigenvalue of `M M'` lies further from their mean than the 8-norm of all their distances from it.
    """
    squares, rank = matrices @ matrices.mT, matrices.shape[-1]
    means = np.einsum("ijj->i", squares) / rank
    centred = squares / means[:, None, None] - np.eye(rank, dtype=np.float32)
    fourth = np.linalg.matrix_power(centred, 4)
    return np.sqrt(means * (1 + np.einsum("ijk,ijk->i", fourth, fourth) ** (1 / 8)))


@compiled(
    "void(f4[:,::1], b1[:,::1], f4[:,::1], f4[:,:,::1], i8[:,::1], f4[:,:,::1], f4[:,::1], "
    "f8, u4, i8[:,::1], f4[:,::1])"
)
def _search(
    users: np.ndarray,
    allowed: np.ndarray,
    factors: np.ndarray,
    roots: np.ndarray,
    items: np.ndarray,
    blocks: np.ndarray,
    tails: np.ndarray,
    cutoff: float,
    seed: int,
    slates: np.ndarray,
    scores: np.ndarray,
) -> None:
    np.random.seed(seed)  # numba's own generator, not NumPy's
    (n_items, rank), last = roots.shape[:2], slates.shape[1] - 1
    chance_above = math.erfc(cutoff / math.sqrt(2)) / 2
    drawn_for, bounds = np.full(n_items, -1, np.int32), np.empty(BLOCK, np.float32)
    projected, no_standing = np.empty(rank, np.float32), np.zeros(n_items)
    hopeful = np.empty(BLOCK, np.uint32)

    def offer(user: int, item: int, z: float) -> None:
        drawn_for[item] = user
        mean = np.float32(0)
        for j in range(rank):
            mean += users[user, j] * factors[item, j]
        widest = users[user, rank] / cutoff * factors[item, rank]
        if mean + max(z, 0) * widest >= scores[user, last]:  # few pass, and the deviation is dear
            score = mean + z * math.sqrt(project(users[user], roots[item], projected))
            keep_best(item, np.float32(score), slates[user], scores[user], no_standing)

    for user in range(len(users)):
        item = np.random.geometric(chance_above) - 1
        while item < n_items:
            if allowed[user, item]:
                z = math.sqrt(cutoff**2 + 2 * np.random.exponential())  # Marsaglia's (1964) normal tail
                while np.random.random() * z > cutoff:
                    z = math.sqrt(cutoff**2 + 2 * np.random.exponential())
                offer(user, item, z)
            item += np.random.geometric(chance_above)

        length = np.sqrt(np.sum(users[user, :rank] ** 2))
        for block in range(len(blocks)):
            if length * tails[block, 0] + users[user, rank] * tails[block, 1] < scores[user, last]:
                break
            for at in range(BLOCK):
                bounds[at] = 0
            for k in range(rank + 1):
                weight = users[user, k]
                for at in range(BLOCK):
                    bounds[at] += weight * blocks[block, k, at]
            worst, n_hopeful = scores[user, last], 0
            for at in range(BLOCK):  # no branch, since one would often be mispredicted
                hopeful[n_hopeful] = at
                n_hopeful += bounds[at] >= worst
            for place in range(n_hopeful):
                at = hopeful[place]
                if bounds[at] < scores[user, last]:
                    continue
                item = items[block, at]
                if allowed[user, item] and drawn_for[item] != user:
                    z = np.random.standard_normal()
                    while z > cutoff:
                        z = np.random.standard_normal()
                    offer(user, item, z)
