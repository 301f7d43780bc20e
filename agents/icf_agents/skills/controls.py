"""Pieces that take a skill away, where leaving a piece out isn't enough."""

from dataclasses import replace

import numpy as np

from icf_agents.skill import Counting, Skill
from icf_agents.skills.boredom import AvoidingBoredom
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
        pass

    def on_answers(self, turn: Turn) -> None:
        self.agent.on_answers(_Unanswered(turn, turn.allowed))  # the skills inside still count the step


class AskingAtRandom(Counting, Skill):
    """Learns from its questions, but doesn't choose them. Wasting them would lose to any learner."""

    learned = ("n_unpaid_items",)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.n_unpaid_items = task.questions * task.slate_size

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if self._n_shown < self.n_unpaid_items:
            return self.best(self.rng.random(allowed.shape), allowed)
        return super().act(allowed)


class ForgettingTooSoon(AvoidingBoredom):
    """Varies its genres, but over one item fewer than the rule counts. Ignoring genres would lose to luck."""

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        if self.rule:
            self.rule = replace(self.rule, window=self.rule.window - 1) if self.rule.window > 1 else None


class ChangingBlindly(NoticingChange):
    """Allows for a handover by its timing alone. Never adapting would be too easy a control to beat."""

    def weights(self) -> np.ndarray:
        self._log_likelihoods[:] = 0
        return super().weights()


class _Unanswered(ChangedTurn):
    def is_answered(self) -> bool:
        return False
