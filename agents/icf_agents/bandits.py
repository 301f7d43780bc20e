"""The ICF paper's linear bandits, and greedy on other models. Each runs on any model's belief."""

from typing import Any, ClassVar

import numpy as np

from icf_gym import BeliefAgent
from icf_gym.models import PMF, Empirical, Exposure, GibbsPMF, UncertainItemsBelief, random_items
from icf_gym.toolkit import check_number, inherits

PMF_SEARCH: dict[str, list[Any]] = {
    "rank": [10, 20, 40],
    "ridge": [1.0, 3.0, 10.0],
    "unrated_weight": [0.3, 1.0],
}


class Greedy(BeliefAgent):
    """The highest expected reward (Eq. 33): the paper's greedy SVD."""

    search_space: ClassVar = PMF_SEARCH


class EmpiricalBayes(BeliefAgent):
    """The highest chance of a hit, under the empirical prior."""

    default_model = Empirical()
    search_space: ClassVar = {"noise_scale": [1.0, 1.5, 2.0]}


class ExposureGreedy(BeliefAgent):
    """The highest chance of a hit: that the user has seen the item, times that they rate it highly."""

    default_model = Exposure()
    search_space: ClassVar = {"rank": [16, 32, 48]}


class EpsilonGreedy(BeliefAgent):
    """Algorithm 4: greedy, but each place in the slate goes to a random item with probability `epsilon`."""

    search_space: ClassVar = {"epsilon": [0.005, 0.01, 0.03, 0.1], **PMF_SEARCH}

    def __init__(self, epsilon: float = 0.005, **model: Any) -> None:
        check_number("epsilon", epsilon, 0, 1)
        super().__init__(**model)
        self.epsilon = epsilon

    def act(self, allowed: np.ndarray) -> np.ndarray:
        greedy = super().act(allowed)
        explores = self.rng.random(greedy.shape) < self.epsilon
        users = np.flatnonzero(explores.any(axis=1))
        if not len(users):
            return greedy
        ranked, left, rows = greedy[users], allowed[users], np.arange(len(users))
        for position in range(self.slate_size):
            best_left = ranked[rows, left[rows[:, None], ranked].argmax(axis=1)]
            drawn = random_items(left, self.rng)
            greedy[users, position] = np.where(explores[users, position], drawn, best_left)
            left[rows, greedy[users, position]] = False
        return greedy

    def needs_only_belief(self) -> bool:
        return self.plays_as(EpsilonGreedy)


class LinUCB(BeliefAgent):
    """Algorithm 2: the highest mean plus `alpha` standard deviations (Eq. 26)."""

    search_space: ClassVar = {"alpha": [0.1, 0.2, 0.4, 0.8, 1.6], **PMF_SEARCH}

    def __init__(self, alpha: float = 0.4, **model: Any) -> None:
        check_number("alpha", alpha)
        super().__init__(**model)
        self.alpha = alpha

    def optimism(self) -> float:
        return self.alpha

    def needs_only_belief(self) -> bool:
        return self.plays_as(LinUCB)


class Thompson(BeliefAgent):
    """Algorithm 1: the best items under one draw of the user's vector and every item's (Eq. 22)."""

    default_model = GibbsPMF()
    search_space: ClassVar = {"noise": [0.05, 0.1, 0.2, 0.4], "rank": [10, 20], "ridge": [1.0, 3.0, 10.0]}

    def scores(self) -> np.ndarray:
        return self.belief.sample(self.rng)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if inherits(self, Thompson, "scores") and isinstance(self.belief, UncertainItemsBelief):
            slates = self.belief.sample_top(allowed, self.slate_size, self.rng)
            if slates is not None:
                return slates
        return super().act(allowed)

    def needs_only_belief(self) -> bool:
        return self.plays_as(Thompson)


class ActiveLearning(BeliefAgent):
    """The items whose rewards are most uncertain (4.2). Where the task has questions, greedy follows them."""

    default_model = PMF(rank=10, ridge=10.0)
    search_space: ClassVar = PMF_SEARCH

    def scores(self) -> np.ndarray:
        return self.belief.mean() if self.n_unpaid_items and not self.is_asking() else self.belief.variance()
