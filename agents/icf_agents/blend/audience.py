"""What `blend` knows of a batch of users, as the terms of their scores."""

from collections.abc import Iterator

import numpy as np

from icf_agents.blend.market import HALF_LIVES, Market
from icf_gym import Feedback, Ratings

Weights = dict[str, np.ndarray]
"""For each term, how much each number of `Audience.situation` adds to its weight."""


class Audience:
    """A score is a weighted sum of terms: the market's trends, the user's habits, and the user's tastes.

    Each user has weights of their own, which are linear in their situation.
    """

    def __init__(self, market: Market, n_users: int) -> None:
        self.market = market
        shape = n_users, len(market.genres)
        self.taste = market.taste.belief(n_users)
        self.recent_taste = market.recent_taste.belief(n_users)
        self.usual_taste = _log_chance(market.recent_taste.belief(1).mean())
        self.liked_genres = np.zeros((n_users, market.genres.shape[1]), np.float32)
        self.like_hits, self.like_misses = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self.n_hits, self.n_answers = np.zeros(n_users), 0
        self.past_length, self.time_away = np.zeros(n_users), np.ones(n_users)
        # Habits are kept only for the pairs of user and item that are in a past.
        self.users = self.items = np.zeros(0, np.intp)
        self.habits: dict[str, np.ndarray] = {}

    def recall(self, past: Ratings) -> None:
        market, events = self.market, past.events
        self.taste.recall(past)
        self.past_length = past.user_counts
        self.users, self.items = past.user_indices, past.item_indices
        users, ages = events.user_indices, market.ages(events)
        cells = np.ravel_multi_index((users, events.item_indices), self.like_hits.shape)
        pairs = np.unique(cells, return_inverse=True)[1]
        is_hit = events.scale.is_hit(events.values)
        np.minimum.at(self.time_away, users, ages)
        last_taken = np.ones(len(past))
        np.minimum.at(last_taken, pairs, ages)
        visits = np.unique(users + 1j * ages)  # each user's distinct times; quicker than unique rows
        n_visits = np.bincount(visits.real.astype(np.intp), minlength=past.n_users)[self.users]
        hits = {
            name: np.bincount(pairs, is_hit * 0.5 ** (ages / half_life), len(past))
            for name, half_life in HALF_LIVES.items()
        }
        self.habits = {f"own hits {name}": np.log1p(count) for name, count in hits.items()} | {
            "had it": np.ones(len(past)),
            "time since": np.log(last_taken + 0.01),
            "visits": np.log1p(n_visits),
            "share of visits": (hits["ever"] / (n_visits + 1)).clip(max=1),
            "repeat rate": market.repeat_rate[self.items],
            "had it, by hits lately": market.trends["hits lately"][self.items],
            "had it, by users ever": market.trends["users ever"][self.items],
            "had it, by usual taste": self.usual_taste[0, self.items],
        }
        self.liked_genres += past.matrix(np.log1p(hits["this season"])) @ market.genres

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self.taste.update(items, feedback)
        self.recent_taste.update(items, feedback)
        hit = feedback.hit.astype(bool)[..., None]
        self.n_hits += hit.sum(axis=(1, 2))
        self.n_answers += items.shape[1]
        self.liked_genres += (hit * self.market.genres[items]).sum(axis=1)
        cells = np.arange(len(items))[:, None, None], self.market.neighbours[items]
        np.add.at(self.like_hits, cells, hit * self.market.likeness[items])
        np.add.at(self.like_misses, cells, ~hit * self.market.likeness[items])

    def situation(self) -> np.ndarray:
        """Users x numbers of about unit size, which say how much is known and how the episode goes."""
        is_back = self.past_length > 0
        columns = np.broadcast_arrays(
            np.ones(len(is_back)),
            is_back,
            is_back * (np.log1p(self.past_length) - 4) / 2,
            is_back * np.log(self.time_away + 0.02) / 3,
            np.log(4 * (self.n_hits + 0.5) / (self.n_answers + 2)),
            np.log1p(self.n_answers) / 3,
        )
        return np.stack(columns, axis=1).astype(np.float32)

    def scores(self, weights: Weights) -> np.ndarray:
        """Users x items: the log odds of a hit."""
        situation = self.situation()

        def weight_of(name: str) -> np.ndarray:
            return np.vecdot(situation, weights[name])

        trends = self.market.trends
        scores = np.stack([weight_of(name) for name in trends], axis=1) @ np.stack(list(trends.values()))
        for name, taste in self._tastes():
            scores += weight_of(name)[:, None] * taste
        scores[self.users, self.items] += sum(
            weight_of(name)[self.users] * habit for name, habit in self.habits.items()
        )
        return scores

    def terms(self, items: np.ndarray) -> dict[str, np.ndarray]:
        """Each term's values for these items, which are users x any number."""
        rows = np.arange(len(items))[:, None]
        pairs = np.full(self.like_hits.shape, -1, np.int32)
        pairs[self.users, self.items] = np.arange(len(self.users))
        pairs = pairs[rows, items]
        terms = {name: trend[items] for name, trend in self.market.trends.items()}
        terms |= {name: np.append(habit, 0)[pairs] for name, habit in self.habits.items()}
        for name, taste in self._tastes():
            terms[name] = np.broadcast_to(taste, self.like_hits.shape)[rows, items]
        return terms

    def _tastes(self) -> Iterator[tuple[str, np.ndarray]]:
        """One at a time, as each is as large as the scores."""
        yield "taste", _log_chance(self.taste.mean())
        yield "recent taste", _log_chance(self.recent_taste.mean())
        yield "usual taste", self.usual_taste
        yield "like the hits", self.like_hits
        yield "like the misses", self.like_misses
        lengths = np.linalg.norm(self.liked_genres, axis=1, keepdims=True)
        yield "liked genres", self.liked_genres / (lengths + 1) @ self.market.genres.T


def _log_chance(means: np.ndarray) -> np.ndarray:
    """A linear model's chances can fall below 0."""
    return np.log(means.clip(0) + 0.01)
