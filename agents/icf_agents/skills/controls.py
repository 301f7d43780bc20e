"""Pieces that take a skill away, where leaving a piece out isn't enough."""

import numpy as np

from icf_agents.skill import Counting, Skill
from icf_agents.skills.change import NoticingChange
from icf_gym import Feedback, Ratings, Task, Turn
from icf_gym.toolkit import ChangedTurn


class IgnoringAnswers(Skill):
    """Scores every user as a stranger, whatever they answer and whatever their past."""

    def on_start(self, turn: Turn) -> None:
        pass

    def read_user_features(self, features: dict[str, np.ndarray]) -> None:
        pass

    def recall(self, past: Ratings) -> None:
        pass

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        _hold_back(self)


class WastingQuestions(Counting, Skill):
    """Spends the task's questions on the items of lowest score, and learns nothing from them."""

    learned = ("n_unpaid_items",)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.n_unpaid_items = task.questions * task.slate_size

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if self._n_shown < self.n_unpaid_items:
            return self.best(-self.scores(), allowed)
        return super().act(allowed)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._n_shown < self.n_unpaid_items:
            _hold_back(self)
            self._note_shown(items)
        else:
            super().update(items, feedback)


class ChangingBlindly(NoticingChange):
    """Allows for a handover by its timing alone. Never adapting would be too easy a control to beat."""

    def weights(self) -> np.ndarray:
        self._log_likelihoods[:] = 0
        return super().weights()


class _Unanswered(ChangedTurn):
    def is_answered(self) -> bool:
        return False


def _hold_back(skill: Skill) -> None:
    """Pass the step on without its answers, so that the skills inside still count it."""
    if skill._turn is not None:
        skill.agent.on_answers(_Unanswered(skill._turn, skill._turn.allowed))
