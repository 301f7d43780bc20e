"""An agent that is told the rule of boredom, and plans round it."""

from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from icf_gym import BeliefAgent, Feedback, Task, Turn
from icf_gym.models import Empirical, top_items
from icf_gym.toolkit import Genres, RecentGenres, check_number, genre_flags

_BEST_LEFT = 20  # how many of a user's best items say which genres they will want next


class Diverse(BeliefAgent):
    """The best item that wouldn't bore, less a charge for the genres that it would block. Else greedy.

    A genre's charge is `thrift` times its share of the user's best items, in units of their mean score.
    """

    default_model = Empirical()
    learned = ("rule", "genres")
    search_space: ClassVar = {"thrift": [0.0, 0.1, 0.2, 0.3, 0.5]}

    def __init__(self, thrift: float = 0.2, **model: Any) -> None:
        check_number("thrift", thrift)
        super().__init__(**model)
        self.thrift = thrift

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.rule = task.boredom
        self.genres = genre_flags(task.ratings.catalogue) if self.rule else np.zeros(0)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._users = np.arange(n_users)
        self._recent = RecentGenres(self.rule, Genres(self.genres), n_users) if self.rule else None

    def on_start(self, turn: Turn) -> None:
        super().on_start(turn)
        if self._recent:  # revealed items weren't shown just now
            self._recent.restart(self._users)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        n_later = self.horizon * self.slate_size - self.items_played() - self.slate_size
        if self._recent is None or n_later == 0:  # leaving after the last step costs nothing
            return super().act(allowed)
        recent, allowed, slate = deepcopy(self._recent), allowed.copy(), []
        scores = self._charged(self.scores(), allowed)
        for _ in range(self.slate_size):
            safe = allowed & ~recent.boring()
            stuck = ~safe.any(axis=1)
            safe[stuck] = allowed[stuck]
            slate.append(top_items(scores.copy(), safe, 1, self.popularity)[:, 0])
            allowed[self._users, slate[-1]] = False
            recent.show(self._users, slate[-1])
        return np.stack(slate, axis=1)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        super().update(items, feedback)
        if self._recent:
            for shown in items.T:
                self._recent.show(self._users, shown)

    def _charged(self, scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        if not self.thrift:
            return scores
        left = np.where(allowed, scores, scores.min())
        n_best = min(_BEST_LEFT, left.shape[1])
        best = left >= np.partition(left, -n_best)[:, -n_best, None]
        worth = (best * left.clip(0)) @ self.genres / best.sum(axis=1, keepdims=True, dtype=np.float32)
        return scores - self.thrift * worth @ self.genres.T
