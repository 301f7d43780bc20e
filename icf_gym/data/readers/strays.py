"""A few stray values, such as a 99 among stars, must not decide the rating scale."""

import numpy as np

_USUAL_SCALES = {(1, 5), (0.5, 5), (0, 5), (0, 1), (-1, 1)}


def most_that_are_few(total: int) -> float:
    return max(0.05 * total, 1 if total >= 6 else 0)


def range_without_strays(levels: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The lowest and highest of the sorted `levels`, leaving out few that lie far from the others."""
    if (levels[0], levels[-1]) in _USUAL_SCALES:
        return float(levels[0]), float(levels[-1])
    # The core is what remains after taking as many levels from each end as count as few.
    limit = most_that_are_few(int(counts.sum()))
    first = int(np.searchsorted(np.cumsum(counts), limit, side="right"))
    last = len(levels) - 1 - int(np.searchsorted(np.cumsum(counts[::-1]), limit, side="right"))
    core = levels[first : last + 1]
    far = max((core[-1] - core[0]) / 2, 2 * np.diff(core).max(initial=0))
    return _end(levels[first::-1], counts[first::-1], far), _end(levels[last:], counts[last:], far)


def _end(levels: np.ndarray, counts: np.ndarray, far: float) -> float:
    """Walk outwards from the core, and stop at a wide gap or where the counts fall off a cliff."""
    beyond = np.cumsum(counts[::-1])[::-1][1:]
    stops = np.flatnonzero((np.abs(np.diff(levels)) > far) | (counts[:-1] >= 30 * beyond))
    return float(levels[stops[0] if len(stops) else -1])
