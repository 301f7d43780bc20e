"""An agent that explores new items, and keeps what it learns of them from one wave of users to the next."""

from typing import Any, ClassVar

import numpy as np

from icf_agents.item_posterior import ItemPosterior, exemplars, genre_similarity
from icf_gym import BeliefAgent, Feedback, InputError, Task, Turn
from icf_gym.models import Empirical, FittedModel, random_items
from icf_gym.toolkit import check_choice, check_number, inherits

_MOST_EXEMPLARS = 256
_CALIBRATION_USERS = 200


class ItemUCB(BeliefAgent):
    """Scores old items by the model, and new ones by a posterior over which old item each resembles.

    Args:
        explore: "ucb", "thompson", "epsilon" or "greedy".
        alpha: For "ucb", the standard deviations that are added to a new item's mean.
        epsilon: For "epsilon", the chance that a place in the slate goes to a random new item.
        genre_weight: An old item of the same genres is `exp(genre_weight)` times as likely beforehand.
    """

    default_model = Empirical()
    learned = ("new_items", "exemplars", "log_prior", "calibration")
    search_space: ClassVar = {"alpha": [0.5, 1.0, 1.5, 2.0], "genre_weight": [0.0, 2.0, 4.0, 6.0]}
    _posterior: ItemPosterior | None = None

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
        vars(self).pop("_posterior", None)
        self.new_items = np.flatnonzero(task.new_items)  # new to its model, whatever it plays later
        old = np.flatnonzero(task.popularity)  # an item that nobody rated may have been withheld
        self.exemplars, counts = exemplars(old, task.ratings.item_likes, _MOST_EXEMPLARS)
        similarity = genre_similarity(task.ratings.catalogue, self.new_items, self.exemplars)
        self.log_prior = np.log(counts, dtype=np.float32) + self.genre_weight * similarity
        self.calibration = calibration(self.fitted, task) if len(self.new_items) else (1.0, 0.0)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._playing = np.ones(n_users, bool)
        if not len(self.new_items):
            return
        self._posterior = self._posterior or ItemPosterior(self.log_prior)
        self._unanswered = np.zeros((n_users, len(self.popularity)), bool)
        self._unanswered[:, self.new_items] = True
        if self.explore == "thompson":
            self._draws = self._posterior.sample(n_users, rng)

    def scores(self) -> np.ndarray:
        scores = self._chances()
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
                left[users, picks], scores[users, self.new_items[picks]] = False, top
        return self._top(scores, allowed)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._posterior:
            is_news = np.take_along_axis(self._unanswered, items, 1) & self._playing[:, None]
            users, places = np.nonzero(is_news)
            if len(users):
                answered = items[users, places]
                self._unanswered[users, answered] = False  # a repeat says nothing more
                self._posterior.observe(
                    np.searchsorted(self.new_items, answered),
                    feedback.hit[users, places],
                    self._chances()[:, self.exemplars][users],
                )
        super().update(items, feedback)

    def on_answers(self, turn: Turn) -> None:
        super().on_answers(turn)
        self._playing = turn.playing.copy()  # afterwards, since a user's last answer counts

    def _chances(self) -> np.ndarray:
        slope, intercept = self.calibration
        return slope * self.belief.mean() + intercept


def calibration(fitted: FittedModel, task: Task) -> tuple[float, float]:
    """The slope and intercept that turn a model's `mean` into a chance of a hit, whatever its units.

    Eligible training users answer the most rated items, and the line is fitted to their hits on the rest.
    """
    ratings = task.ratings
    if not len(ratings):
        raise InputError("item-ucb learns from the old items' ratings, but there are none. Lower new_items.")
    fewest = task.min_ratings * np.mean(~task.new_items)  # their ratings of new items can't be counted
    eligible = np.flatnonzero(ratings.user_counts >= min(fewest, ratings.user_counts.max()))
    users = np.random.default_rng(task.seed).permutation(eligible)[:_CALIBRATION_USERS]
    owners, entries = ratings.entries(users)
    values = np.full((len(users), task.n_items), np.nan, ratings.values.dtype)
    values[owners, ratings.item_indices[entries]] = ratings.values[entries]
    feedback = ratings.scale.feedback(np.nan_to_num(values), ~np.isnan(values))

    old = np.argsort(-task.popularity, kind="stable")[: np.count_nonzero(task.popularity)]
    asked, rest = np.split(old, [min(task.horizon * task.slate_size, len(old)) // 2])
    belief = fitted.belief(len(users))
    belief.update(np.tile(asked, (len(users), 1)), Feedback(*(part[:, asked] for part in feedback)))
    means, hits = belief.mean()[:, rest].ravel().astype(float), feedback.hit[:, rest].ravel()
    covariance = np.mean((means - means.mean()) * hits)
    slope = covariance / means.var() if covariance > 1e-9 else 1.0  # never turn the model's order round
    return float(slope), float(hits.mean() - slope * means.mean())
