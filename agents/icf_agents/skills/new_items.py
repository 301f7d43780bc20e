"""Learning what new items are like, and keeping that from one wave of users to the next."""

from abc import abstractmethod
from copy import deepcopy
from typing import ClassVar

import numpy as np

from icf_agents.item_posterior import ItemPosterior, calibration, exemplars, genre_similarity
from icf_agents.skill import Skill, belief_agent_in
from icf_gym import Agent, Feedback, Task, Turn
from icf_gym.toolkit import inherits

_MOST_EXEMPLARS = 256
_GENRE_WEIGHT = 4.0
_WIDTH = 0.6  # the standard deviations that are added to a new item's mean
_OWN_SAY = 0.6  # the power of the agent's own opinion; below 1, as it counts the genres again
_LEAST_CHANCE = 0.02


class ItemLearner(Agent):
    """What `LearningItems` and `item-ucb` share: a posterior over which old item each new one resembles."""

    learned: ClassVar[tuple[str, ...]] = ("new_items", "exemplars", "log_prior", "calibration")
    _posterior: ItemPosterior | None = None

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._playing = np.ones(n_users, bool)
        if len(self.new_items):
            self._posterior = self._posterior or ItemPosterior(self.log_prior)
            self._unanswered = np.zeros((n_users, len(self.popularity)), bool)
            self._unanswered[:, self.new_items] = True

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._posterior:  # first, since the chances are those from before the answers
            self._observe(self._posterior, items, feedback)
        super().update(items, feedback)

    def on_answers(self, turn: Turn) -> None:
        super().on_answers(turn)
        self._playing = turn.playing.copy()  # afterwards, since a user's last answer counts

    @abstractmethod
    def _plain_scores(self) -> np.ndarray:
        """The scores of the agent that knows only the old items."""

    def _fit_prior(self, task: Task, new_items: np.ndarray, genre_weight: float, plain: Agent) -> None:
        vars(self).pop("_posterior", None)
        self.new_items = new_items  # new to its model, whatever it plays later
        old = np.flatnonzero(task.popularity)  # an item that nobody rated may have been withheld
        self.exemplars, counts = exemplars(old, task.ratings.item_likes, _MOST_EXEMPLARS)
        similarity = genre_similarity(task.ratings.catalogue, new_items, self.exemplars)
        self.log_prior = np.log(counts, dtype=np.float32) + genre_weight * similarity
        self.calibration = calibration(deepcopy(plain), task) if len(new_items) else (1.0, 0.0)

    def _chances(self, scores: np.ndarray) -> np.ndarray:
        slope, intercept = self.calibration
        return slope * scores + intercept

    def _observe(self, posterior: ItemPosterior, items: np.ndarray, feedback: Feedback) -> None:
        is_news = np.take_along_axis(self._unanswered, items, 1) & self._playing[:, None]
        users, places = np.nonzero(is_news)
        if len(users):
            answered = items[users, places]
            self._unanswered[users, answered] = False  # a repeat says nothing more
            chances = self._chances(self._plain_scores()[:, self.exemplars][users])
            rows = np.searchsorted(self.new_items, answered)
            posterior.observe(rows, feedback.hit[users, places], chances)


class LearningItems(ItemLearner, Skill):
    """Scores each withheld item by the old items that it may resemble, and tries those in doubt.

    Under a split by time it does nothing, since new items are then not a fair sample of all items.
    """

    def fit(self, task: Task) -> None:
        super().fit(task)
        withheld = task.new_items & (task.cut is None)
        self._fit_prior(task, np.flatnonzero(withheld), _GENRE_WEIGHT, belief_agent_in(self) or self.agent)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        if self._posterior:
            self._prior = ItemPosterior(self.log_prior).weights

    def scores(self) -> np.ndarray:
        scores = self._plain_scores()
        if self._posterior:
            known = self._chances(scores[:, self.exemplars]).clip(0, 1)
            chances = self._posterior.upper_bound(known, _WIDTH)
            if np.ptp(scores[:, self.new_items], axis=1).any():  # or the agent can't tell them apart
                chances *= self._own_opinion(scores, known) ** _OWN_SAY
            slope, intercept = self.calibration
            scores[:, self.new_items] = (chances - intercept) / slope  # in the agent's own units
        return scores

    def _keeps_scores(self) -> bool:
        return self._posterior is None and inherits(self, LearningItems, "scores")

    def _plain_scores(self) -> np.ndarray:
        return Skill.scores(self)

    def _own_opinion(self, scores: np.ndarray, known: np.ndarray) -> np.ndarray:
        """How many times likelier the agent finds a hit on each new item than the prior does.

        The exposure model has an opinion, from an item's year and genres and the user's other new items.
        """
        own = self._chances(scores[:, self.new_items]).clip(0, 1)
        return (own + _LEAST_CHANCE) / (known @ self._prior.T + _LEAST_CHANCE)
