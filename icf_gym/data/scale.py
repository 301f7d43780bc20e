"""What a rating means: its signed value, and whether it is a hit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

CHUNK = 1 << 20  # ratings worked on at once


class Feedback(NamedTuple):
    """Users' answers, each field shaped users x slate. An unrated item is 0 or False in all four."""

    rating: np.ndarray
    rated: np.ndarray
    hit: np.ndarray
    signed: np.ndarray


@dataclass(frozen=True)
class Scale:
    """A rating scale. Its methods take numbers and arrays alike."""

    low: float
    high: float
    hit_threshold: float

    @classmethod
    def between(cls, low: float, high: float) -> Scale:
        """The scale whose top quarter is a hit."""
        # Rounding keeps a rating that lies exactly on the threshold from missing it by one bit.
        return cls(float(low), float(high), min(float(f"{low + 0.75 * (high - low):.14g}"), float(high)))

    def signed(self, rating: Any) -> Any:
        """The scale mapped linearly onto [-1, 1]; always 1 if the scale has a single value."""
        if self.low == self.high:
            return rating * 0.0 + 1.0
        return (rating - self.low) / ((self.high - self.low) / 2) - 1.0

    def is_hit(self, rating: Any) -> Any:
        return rating >= self.hit_threshold

    def feedback(self, rating: Any, rated: Any) -> Feedback:
        return Feedback(*self.answer(rating, rated))

    def answer(self, rating: Any, rated: Any) -> tuple[Any, Any, Any, Any]:
        """`feedback` as a plain tuple. Naming its fields would take a tenth of a step."""
        shown = rating * rated + 0.0  # or a hidden rating below zero would show as -0.0
        return shown, rated, self.is_hit(rating) & rated, self.signed(rating) * rated


def count_levels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and how many there are of each; worked out in bounded memory."""
    parts = [np.unique(values[at : at + CHUNK], return_counts=True) for at in range(0, len(values), CHUNK)]
    levels, codes = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    return levels, np.bincount(codes, np.concatenate([part[1] for part in parts])).astype(np.int64)


def quartile_threshold(levels: np.ndarray, counts: np.ndarray) -> float:
    """The level that about a quarter of the ratings reach. It is never the lowest of several."""
    at = int(np.searchsorted(np.cumsum(counts), 0.75 * counts.sum(), side="right"))
    return float(levels[min(max(at, 1), len(levels) - 1)])
