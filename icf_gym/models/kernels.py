"""The steps that the compiled searches and updates share."""

import numpy as np

from icf_gym.models.compiling import shared

BLOCK = 128
"""How many items a search scores at once."""


def checked_mask(allowed: np.ndarray, n_users: int, n_items: int) -> np.ndarray:
    """`allowed` as a search takes it, since a kernel neither converts nor checks bounds."""
    if allowed.shape != (n_users, n_items):
        raise ValueError(f"allowed must be users x items, not {allowed.shape}.")
    return allowed if allowed.flags.carray and allowed.dtype == bool else np.array(allowed, bool, order="C")


@shared
def score_block(mean: np.ndarray, block: np.ndarray, scores: np.ndarray) -> None:
    """Write the scores of a block of items. It has a row for each feature, and then one of offsets."""
    rank = len(mean)
    for at in range(BLOCK):
        scores[at] = block[rank, at]
    for k in range(0, rank - 3, 4):  # four at a time, which keeps the sums in registers
        a, b, c, d = mean[k], mean[k + 1], mean[k + 2], mean[k + 3]
        for at in range(BLOCK):
            scores[at] += (
                a * block[k, at] + b * block[k + 1, at] + c * block[k + 2, at] + d * block[k + 3, at]
            )
    for k in range(rank - rank % 4, rank):
        for at in range(BLOCK):
            scores[at] += mean[k] * block[k, at]


@shared
def project(features: np.ndarray, root: np.ndarray, projected: np.ndarray) -> np.float32:
    """Write `features @ root` into `projected`. Its squared length, the score's variance, is returned."""
    rank = len(root)
    for j in range(rank):
        projected[j] = 0
    for k in range(0, rank - 3, 4):  # four at a time, which keeps the sums in registers
        a, b, c, d = features[k], features[k + 1], features[k + 2], features[k + 3]
        for j in range(rank):
            projected[j] += a * root[k, j] + b * root[k + 1, j] + c * root[k + 2, j] + d * root[k + 3, j]
    for k in range(rank - rank % 4, rank):
        for j in range(rank):
            projected[j] += features[k] * root[k, j]
    variance = np.float32(0)
    for j in range(rank):
        variance += projected[j] * projected[j]
    return variance


@shared
def keep_best(item: int, score: float, slate: np.ndarray, scores: np.ndarray, standing: np.ndarray) -> None:
    """Put an item in its place in a slate whose `scores` fall, if it has one. Higher standing wins a tie."""
    position = len(slate)
    while position:
        above = position - 1
        wins_tie = score == scores[above] and standing[item] > standing[slate[above]]
        if not (score > scores[above] or wins_tie):
            break
        if position < len(slate):
            slate[position], scores[position] = slate[above], scores[above]
        position = above
    if position < len(slate):
        slate[position], scores[position] = item, score
