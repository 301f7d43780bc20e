"""Planning round the rule of boredom, as an agent and as a skill."""

from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from icf_agents.skill import Counting, Skill
from icf_gym import BeliefAgent, Task, Turn
from icf_gym.models import Empirical, top_items
from icf_gym.toolkit import Genres, RecentGenres, check_number, genre_flags

_BEST_LEFT = 20  # how many of a user's best items say which genres they will want next


class BoredomPlanner(Counting):
    """What `AvoidingBoredom` and `diverse` share: it follows the genres shown, and picks what is safe."""

    learned: ClassVar[tuple[str, ...]] = ("rule", "genres")

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.rule = task.boredom
        self.genres = genre_flags(task.ratings.catalogue) if self.rule else np.zeros(0)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._users = np.arange(n_users)
        self._forget_shown()

    def on_start(self, turn: Turn) -> None:
        super().on_start(turn)
        self._forget_shown()  # revealed items weren't shown just now

    def _n_left(self) -> int:
        """How many items the episode is yet to show."""
        return self.horizon * self.slate_size - self._n_shown

    def _can_bore(self) -> bool:
        """Leaving after the last step costs nothing."""
        return self.rule is not None and self._n_left() != self.slate_size

    def _charged(self, scores: np.ndarray, allowed: np.ndarray, thrift: float) -> np.ndarray:
        """A genre costs `thrift` times its share of the user's best items, in units of their mean score."""
        if not thrift:
            return scores
        left = np.where(allowed, scores, scores.min())
        n_best = min(_BEST_LEFT, left.shape[1])
        best = left >= np.partition(left, -n_best)[:, -n_best, None]
        worth = (best * left.clip(0)) @ self.genres / best.sum(axis=1, keepdims=True, dtype=np.float32)
        return scores - thrift * worth @ self.genres.T

    def _safe_slate(self, scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        recent, allowed, slate = deepcopy(self._recent), allowed.copy(), []
        for _ in range(self.slate_size):
            slate.append(top_items(scores.copy(), _safe(allowed, recent), 1, self.popularity)[:, 0])
            allowed[self._users, slate[-1]] = False
            recent.show(self._users, slate[-1])
        return np.stack(slate, axis=1)

    def _forget_shown(self) -> None:
        self._n_shown = 0
        if self.rule:
            self._recent = RecentGenres(self.rule, Genres(self.genres), len(self._users))

    def _note_shown(self, items: np.ndarray) -> None:
        super()._note_shown(items)
        if self.rule:
            for shown in items.T:
                self._recent.show(self._users, shown)


class Diverse(BoredomPlanner, BeliefAgent):
    """The best item that wouldn't bore, less a charge for the genres that it would block. Else greedy.

    A genre's charge is `thrift` times its share of the user's best items, in units of their mean score.
    """

    default_model = Empirical()
    search_space: ClassVar = {"thrift": [0.0, 0.1, 0.2, 0.3, 0.5]}

    def __init__(self, thrift: float = 0.2, **model: Any) -> None:
        check_number("thrift", thrift)
        super().__init__(**model)
        self.thrift = thrift

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if not self._can_bore():
            return super().act(allowed)
        return self._safe_slate(self._charged(self.scores(), allowed, self.thrift), allowed)


class AvoidingBoredom(BoredomPlanner, Skill):
    """Shows the best item that wouldn't bore, less a charge for the genres that it would block.

    It keeps the agent's questions where they are safe, so it goes outside the skill that asks them.
    """

    learned = ("n_paid_items",)
    thrift = 0.2

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.n_paid_items = (task.horizon - task.questions) * task.slate_size

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if not self._can_bore():
            return super().act(allowed)
        scores = self._charged(self.scores(), allowed, self.thrift)
        if self._n_left() > self.n_paid_items:
            safe = _safe(allowed, self._recent)
            is_enough = np.count_nonzero(safe, axis=1, keepdims=True) >= self.slate_size
            questions = super().act(np.where(is_enough, safe, allowed))
            np.put_along_axis(scores, questions, scores.max() + 1, axis=1)
        return self._safe_slate(scores, allowed)


def _safe(allowed: np.ndarray, recent: RecentGenres) -> np.ndarray:
    """The allowed items that wouldn't bore, or all of them for a user who has none."""
    safe = allowed & ~recent.boring()
    stuck = ~safe.any(axis=1)
    safe[stuck] = allowed[stuck]
    return safe
