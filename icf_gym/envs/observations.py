"""What an agent sees. The last slot is always the share of the episode's steps already taken."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium.spaces import Box

UNRATED = -1.0


def answer_code(rated: Any, signed: Any) -> Any:
    """-1 for unrated, and 0.2 to 1 from the lowest rating to the highest: stars / 5, for five stars."""
    return 0.4 * signed + 1.6 * rated + UNRATED


class Encoding(ABC):
    """How answers are laid out in an observation."""

    def __init__(self, n_items: int, n_shown: int) -> None:
        self.n_items, self.n_shown = n_items, n_shown
        self.width = len(self.lowest()) + 1

    def space(self) -> Box:
        return Box(np.append(self.lowest(), 0).astype(np.float32), 1.0, dtype=np.float32)

    @abstractmethod
    def lowest(self) -> np.ndarray:
        """The least that each slot can hold, but for the last."""

    @abstractmethod
    def codes(self, observations: np.ndarray) -> np.ndarray:
        """The slots that hold answers."""

    @abstractmethod
    def record(self, slots: Any, env: Any, turn: Any, item: Any, counts: Any, code: Any) -> None:
        """Write an answer into an environment's row of `slots`. One that doesn't count reveals nothing."""

    def recall(self, slots: np.ndarray, envs: np.ndarray, items: np.ndarray, codes: np.ndarray) -> None:  # noqa: B027
        """Write in the answers of users' pasts, if there is room for them."""


class PerItem(Encoding):
    """A slot per item: 0 until it is shown, then its answer's code."""

    def lowest(self) -> np.ndarray:
        return np.full(self.n_items, UNRATED)

    def codes(self, observations: np.ndarray) -> np.ndarray:
        return observations[:, : self.n_items]

    def record(self, slots: Any, env: Any, turn: Any, item: Any, counts: Any, code: Any) -> None:
        before = slots[env, item]
        slots[env, item] = before + (code - before) * counts

    def recall(self, slots: np.ndarray, envs: np.ndarray, items: np.ndarray, codes: np.ndarray) -> None:
        slots[envs, items] = codes


class PerStep(Encoding):
    """Two slots per recommendation: (action + 1) / n_items, and its answer's code, or 0 for a repeat."""

    def lowest(self) -> np.ndarray:
        return np.tile([0, UNRATED], self.n_shown)

    def codes(self, observations: np.ndarray) -> np.ndarray:
        return observations[:, 1 : 2 * self.n_shown : 2]

    def record(self, slots: Any, env: Any, turn: Any, item: Any, counts: Any, code: Any) -> None:
        slots[env, 2 * turn] = (item + 1) / self.n_items
        slots[env, 2 * turn + 1] = code * counts


OBSERVATIONS: dict[str, type[Encoding]] = {"feedback": PerItem, "history": PerStep}
