"""Pieces that take a skill away, where leaving a piece out isn't enough."""

import numpy as np

from icf_agents.skill import Skill
from icf_gym import Feedback, Ratings, Task, Turn


class IgnoringAnswers(Skill):
    """Scores every user as a stranger, whatever they answer and whatever their past."""

    def on_start(self, turn: Turn) -> None:
        pass

    def recall(self, past: Ratings) -> None:
        pass

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        pass


class WastingQuestions(Skill):
    """Spends the task's questions on the items of lowest score, and learns nothing from them."""

    learned = ("n_unpaid_items",)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.n_unpaid_items = task.questions * task.slate_size

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._n_shown = 0

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if self._n_shown < self.n_unpaid_items:
            return self.best(-self.scores(), allowed)
        return super().act(allowed)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._n_shown >= self.n_unpaid_items:
            super().update(items, feedback)
        self._n_shown += items.shape[1]
