"""What shops show without a model: recent bestsellers, and what the user took before."""

import numpy as np

from icf_agents.baselines import Pop
from icf_gym import Ratings, Task

HALF_LIFE = 0.05
"""As a share of the hits, so that it suits a week of clicks and twenty years of ratings alike."""


def times_of(events: Ratings) -> np.ndarray:
    """The time of each event. Those without one count as the oldest."""
    if events.timestamps is None:
        return np.full(len(events), -np.inf)
    return np.where(np.isnan(events.timestamps), -np.inf, events.timestamps)


def ages_of(times: np.ndarray) -> np.ndarray:
    """For each time, the share of them that are later."""
    n_later = len(times) - np.searchsorted(np.sort(times), times, side="right")
    return n_later / max(1, len(times))


class Trending(Pop):
    """The items with the most hits lately; ties go to the more popular. Without times it is `most-liked`."""

    def fit(self, task: Task) -> None:
        super().fit(task)
        events = task.ratings.events
        is_hit = events.scale.is_hit(events.values)
        weights = 0.5 ** (ages_of(times_of(events)[is_hit]) / HALF_LIFE)
        trend = np.bincount(events.item_indices[is_hit], weights, task.n_items)
        self.order = np.lexsort((-task.popularity, -trend))


class BuyAgain(Trending):
    """The user's own past hits, the most often taken first. Ties and other items go as in `trending`."""

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._scores = np.tile(super().scores_behind() / 2, (n_users, 1))  # less than one more hit adds

    def recall(self, past: Ratings) -> None:
        events = past.events
        cells = events.user_indices, events.item_indices
        np.add.at(self._scores, cells, events.scale.is_hit(events.values))

    def scores(self) -> np.ndarray:
        """Users x items: how often the user took the item, plus up to a half for its place in the trend."""
        return self._scores.copy()

    def act(self, allowed: np.ndarray) -> np.ndarray:
        return self.best(self._scores, allowed)

    def scores_behind(self) -> np.ndarray:
        return self.scores()
