"""An agent that weighs trend, habit and taste as they paid off earlier."""

import numpy as np

from icf_agents.blend.audience import Audience
from icf_agents.blend.market import Market
from icf_agents.blend.rehearsal import learn_weights
from icf_gym import Agent, Feedback, Ratings, Task

_MOST_EVENTS = 3_000_000


class Blend(Agent):
    """The highest chance of a hit, from what sells now, what the user took before, and what they like.

    It learns the weights by playing earlier periods of the training data, so it has no settings.
    """

    learned = ("market", "weights")

    def fit(self, task: Task) -> None:
        super().fit(task)
        ratings = _sample(task.ratings, np.random.default_rng(task.seed))
        market = Market.of(ratings, task.seed)
        self.weights = learn_weights(task, ratings, market)
        self.market = market._asdict()  # which a file can hold

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._audience = Audience(Market(**self.market), n_users)

    def recall(self, past: Ratings) -> None:
        self._audience.recall(past)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self._audience.update(items, feedback)

    def scores(self) -> np.ndarray:
        """Give the log odds of a hit, as a new users x items array."""
        return self._audience.scores(self.weights)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        return self.best(self.scores(), allowed)

    def scores_behind(self) -> np.ndarray:
        kept = super().scores_behind()
        return self.scores() if kept is None else kept


def _sample(ratings: Ratings, rng: np.random.Generator) -> Ratings:
    """Of very large data, as many users as have about `_MOST_EVENTS` events."""
    if len(ratings.events) <= _MOST_EVENTS:
        return ratings
    n_users = max(1, ratings.n_users * _MOST_EVENTS // len(ratings.events))
    return ratings.of_users(rng.choice(ratings.n_users, n_users, replace=False))
