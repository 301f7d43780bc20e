"""An agent that explores new items, and keeps what it learns of them from one wave of users to the next."""

from typing import Any, ClassVar

import numpy as np

from icf_agents.skills.new_items import ItemLearner
from icf_gym import BeliefAgent, Task
from icf_gym.models import Empirical, random_items
from icf_gym.toolkit import check_choice, check_number, inherits


class ItemUCB(ItemLearner, BeliefAgent):
    """Scores old items by the model, and new ones by a posterior over which old item each resembles.

    Args:
        explore: "ucb", "thompson", "epsilon" or "greedy".
        alpha: For "ucb", the standard deviations that are added to a new item's mean.
        epsilon: For "epsilon", the chance that a place in the slate goes to a random new item.
        genre_weight: An old item of the same genres is `exp(genre_weight)` times as likely beforehand.
    """

    default_model = Empirical()
    search_space: ClassVar = {"alpha": [0.5, 1.0, 1.5, 2.0], "genre_weight": [0.0, 2.0, 4.0, 6.0]}

    def __init__(
        self,
        explore: str = "ucb",
        alpha: float = 1.0,
        epsilon: float = 0.1,
        genre_weight: float = 4.0,
        **model: Any,
    ) -> None:
        check_choice("way to explore", explore, ("ucb", "thompson", "epsilon", "greedy"))
        check_number("alpha", alpha)
        check_number("epsilon", epsilon, 0, 1)
        check_number("genre_weight", genre_weight, 0, 100)
        super().__init__(**model)
        self.explore, self.alpha, self.epsilon, self.genre_weight = explore, alpha, epsilon, genre_weight

    def fit(self, task: Task) -> None:
        super().fit(task)
        plain = BeliefAgent(self.model)
        plain.fit(task)  # the task has kept the fit
        self._fit_prior(task, np.flatnonzero(task.new_items), self.genre_weight, plain)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        if self._posterior and self.explore == "thompson":
            self._draws = self._posterior.sample(n_users, rng)

    def scores(self) -> np.ndarray:
        scores = self._chances(self._plain_scores())
        if self._posterior:
            known = scores[:, self.exemplars].clip(0, 1)
            if self.explore == "thompson":
                scores[:, self.new_items] = np.take_along_axis(known, self._draws, axis=1)
            else:
                width = self.alpha if self.explore == "ucb" else 0.0
                scores[:, self.new_items] = self._posterior.upper_bound(known, width)
        return scores

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if not self._posterior and inherits(self, ItemUCB, "scores"):  # the scores are the belief's means
            return self.belief.top(0.0, allowed, self.slate_size, self.popularity)
        scores = self.scores()
        if self._posterior and self.explore == "epsilon":
            left, top = allowed[:, self.new_items], scores.max() + 1
            for explores in self.rng.random((self.slate_size, len(allowed))) < self.epsilon:
                users = np.flatnonzero(explores & left.any(axis=1))
                picks = random_items(left[users], self.rng)
                left[users, picks] = False
                scores[users, self.new_items[picks]] = top
        return self.best(scores, allowed)

    def _plain_scores(self) -> np.ndarray:
        return self.belief.mean()
