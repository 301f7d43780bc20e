"""A batch made of one belief for each user, so that users can have had different numbers of answers."""

from collections.abc import Sequence

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.models.belief import Belief


class SeparateBeliefs(Belief):
    """Stands in for a belief that has no `recall` of its own. `beliefs` has each user's."""

    def __init__(self, beliefs: Sequence[Belief]) -> None:
        self.beliefs = list(beliefs)

    def mean(self) -> np.ndarray:
        return np.concatenate([belief.mean() for belief in self.beliefs])

    def variance(self) -> np.ndarray:
        return np.concatenate([belief.variance() for belief in self.beliefs])

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([belief.sample(rng) for belief in self.beliefs])

    def upper_bound(self, width: float) -> np.ndarray:
        return np.concatenate([belief.upper_bound(width) for belief in self.beliefs])

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        for user, belief in enumerate(self.beliefs):
            belief.update(items[user, None], Feedback(*(part[user, None] for part in feedback)))

    def log_chance(self, items: np.ndarray, feedback: Feedback) -> np.ndarray:
        chances = []
        for user, belief in enumerate(self.beliefs):
            own = Feedback(*(part[user, None] for part in feedback))
            chances.append(belief.log_chance(items[user, None], own))
        return np.concatenate(chances)

    def recall(self, past: Ratings) -> None:
        for user, belief in enumerate(self.beliefs):
            belief.recall(past.of_users(np.array([user])))

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Belief:
        return self.beliefs[user].branch(0, items, n_copies)

    def copies_to_preview(self, samples: int) -> int:
        return self.beliefs[0].copies_to_preview(samples)
