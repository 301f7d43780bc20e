"""What is known of new items: each is answered like one of the old, and Bayes' rule says which."""

from typing import Any

import numpy as np

from icf_gym import Feedback, InputError, Task
from icf_gym.toolkit import Catalogue

_SUREST = 0.99  # no single answer rules an exemplar out
_CALIBRATION_USERS = 200


class ItemPosterior:
    """For each new item, the probability that it is answered like each exemplar.

    Most items please almost nobody and a few please many, which no Gaussian fits. `chances` below is
    users x exemplars: each user's chance of a hit on each.
    """

    def __init__(self, log_prior: np.ndarray) -> None:
        self._logs = log_prior.astype(np.float64)
        self.weights = _normalised(self._logs)

    def observe(self, items: np.ndarray, hits: np.ndarray, chances: np.ndarray) -> None:
        """Take in answers. Each has an item, whether it was a hit, and its user's row of chances."""
        chances = chances.clip(1 - _SUREST, _SUREST)
        np.add.at(self._logs, items, np.log(np.where(hits[:, None], chances, 1 - chances)))
        self.weights[items] = _normalised(self._logs[items])

    def upper_bound(self, chances: np.ndarray, width: float) -> np.ndarray:
        """The mean chance of a hit plus `width` standard deviations, users x new items."""
        mean, square = np.split(np.vstack([chances, chances**2]) @ self.weights.T, 2)
        return mean + width * np.sqrt(np.abs(square - mean**2))

    def sample(self, n_users: int, rng: np.random.Generator) -> np.ndarray:
        """An exemplar for each user and new item."""
        ladders = self.weights.cumsum(axis=1)[:, :-1]
        return np.stack([(ladders < rng.random((len(ladders), 1))).sum(axis=1) for _ in range(n_users)])


def exemplars(items: np.ndarray, likes: np.ndarray, at_most: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of `items`, and how many each stands for. The much liked, being few, are thinned least."""
    if len(items) <= at_most:
        return items, np.ones(len(items), np.intp)
    ranked = items[np.argsort(likes[items], kind="stable")]
    mass = np.cumsum(np.sqrt(likes[ranked] + 1))
    ends = np.unique(np.searchsorted(mass, np.linspace(0, mass[-1], at_most + 1)[1:])) + 1
    counts = np.diff(ends, prepend=0)
    return ranked[ends - 1 - counts // 2], counts


def genre_similarity(catalogue: Catalogue, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The cosines between two lists of items' genres; 0 where an item has none."""
    flags = catalogue.genre_flags().astype(np.float32)
    flags /= np.sqrt(flags.sum(axis=1, keepdims=True).clip(1))
    return flags[rows] @ flags[columns].T


def calibration(agent: Any, task: Task) -> tuple[float, float]:
    """The slope and intercept that turn a fitted agent's `scores` into a chance of a hit, whatever its units.

    Eligible training users answer the most rated items, and the line is fitted to their hits on the rest.
    """
    ratings = task.ratings
    if not len(ratings):
        raise InputError(
            "New items are judged by the old items' ratings, but there are none. Lower new_items."
        )
    fewest = task.min_ratings * np.mean(~task.new_items)  # their ratings of new items can't be counted
    eligible = np.flatnonzero(ratings.user_counts >= min(fewest, ratings.user_counts.max()))
    users = np.random.default_rng(task.seed).permutation(eligible)[:_CALIBRATION_USERS]
    owners, entries = ratings.entries(users)
    values = np.full((len(users), task.n_items), np.nan, ratings.values.dtype)
    values[owners, ratings.item_indices[entries]] = ratings.values[entries]
    feedback = ratings.scale.feedback(np.nan_to_num(values), ~np.isnan(values))

    old = np.argsort(-task.popularity, kind="stable")[: np.count_nonzero(task.popularity)]
    asked, rest = np.split(old, [min(task.horizon * task.slate_size, len(old)) // 2])
    agent.reset(len(users), np.random.default_rng(task.seed))
    agent.update(np.tile(asked, (len(users), 1)), Feedback(*(part[:, asked] for part in feedback)))
    means, hits = agent.scores()[:, rest].ravel().astype(float), feedback.hit[:, rest].ravel()
    covariance = np.mean((means - means.mean()) * hits)
    slope = covariance / means.var() if covariance > 1e-9 else 1.0  # never turn the agent's order round
    return float(slope), float(hits.mean() - slope * means.mean())


def _normalised(logs: np.ndarray) -> np.ndarray:
    # The floor keeps float32 clear of subnormal numbers, which are slow to multiply.
    weights = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-40))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
