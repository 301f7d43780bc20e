"""Agents that learn nothing about the user (ICF 4.2)."""

import numpy as np

from icf_gym import Agent, Task
from icf_gym.models import random_slates


class Random(Agent):
    """Any item not shown yet."""

    def act(self, allowed: np.ndarray) -> np.ndarray:
        return random_slates(allowed, self.slate_size, self.rng)


class Pop(Agent):
    """The items with the most ratings from training users; ties go to the lower index."""

    learned = ("order",)

    def fit(self, task: Task) -> None:
        super().fit(task)
        self.order = np.argsort(-task.popularity, kind="stable")

    def act(self, allowed: np.ndarray) -> np.ndarray:
        # Only the head of the order matters, however large the catalogue is.
        head = self.order[: 2 * self.horizon * self.slate_size]
        is_open = allowed[:, head]
        if is_open.sum(axis=1).min() < self.slate_size:
            head, is_open = self.order, allowed[:, self.order]
        return head[np.argsort(~is_open, axis=1, kind="stable")[:, : self.slate_size]]

    def scores_behind(self) -> np.ndarray:
        """From 1 for the first item in the order, down towards 0."""
        return 1 - np.argsort(self.order)[None] / len(self.order)


class MostLiked(Pop):
    """The items with the most hits among training users; ties go to the more popular."""

    def fit(self, task: Task) -> None:
        super().fit(task)
        self.order = np.lexsort((-task.popularity, -task.ratings.item_likes))
