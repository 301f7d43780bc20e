"""What `blend` learns about the items. It holds nobody's history."""

from typing import NamedTuple

import numpy as np

from icf_agents.trending import HALF_LIFE, ages_of, times_of
from icf_gym import Ratings
from icf_gym.models import Empirical, FittedModel

HALF_LIVES = {"lately": HALF_LIFE, "this season": 0.2, "ever": np.inf}
"""As shares of all events."""

_TASTE = Empirical(max_rank=48)
_RECENT_SHARE = 0.3
_N_TICKS = 500
_N_NEIGHBOURS = 30
# Neighbours are found among this many items, from this many of the latest hits, which bounds the work.
_MOST_ITEMS, _MOST_HITS = 4000, 300_000


class Market(NamedTuple):
    clock: np.ndarray
    """Times that part the events into like shares."""
    trends: dict[str, np.ndarray]
    """The terms that are the same for all users, each with a value for every item."""
    repeat_rate: np.ndarray
    """The log of how often those who take an item take it."""
    genres: np.ndarray
    """Items x genres. An item's row has length 1, unless it has no genre."""
    taste: FittedModel
    recent_taste: FittedModel
    neighbours: np.ndarray
    """Items x neighbours: those that the same users liked."""
    likeness: np.ndarray
    """How alike each of those is to the item, from 0 to 1."""

    @classmethod
    def of(cls, ratings: Ratings, seed: int) -> Market:
        events = ratings.events
        clock = np.quantile(times_of(events), np.linspace(0, 1, _N_TICKS + 1), method="lower")
        repeat_rate = np.log((events.item_counts + 5) / (ratings.item_counts + 5))
        flags = ratings.catalogue.genre_flags()
        genres = (flags / np.sqrt(flags.sum(axis=1, keepdims=True).clip(1))).astype(np.float32)
        taste = recent_taste = _taste(ratings, seed)
        if ratings.last_time is not None:
            recent_taste = _taste(ratings.between(clock[-round(_RECENT_SHARE * _N_TICKS)], np.inf), seed)
        trends = _trends(ratings)
        return cls(clock, trends, repeat_rate, genres, taste, recent_taste, *_neighbours(ratings))

    def ages(self, events: Ratings) -> np.ndarray:
        """For each of a user's events, about what share of the market's events are later."""
        return 1 - np.searchsorted(self.clock, times_of(events), side="right") / len(self.clock)


def _taste(ratings: Ratings, seed: int) -> FittedModel:
    return _TASTE.fit(ratings.of_users(np.flatnonzero(ratings.user_counts)), seed)


def _trends(ratings: Ratings) -> dict[str, np.ndarray]:
    events = ratings.events
    ages, is_hit = ages_of(times_of(events)), events.scale.is_hit(events.values)
    signed = events.scale.signed(events.values)

    def per_item(weights: np.ndarray) -> np.ndarray:
        return np.bincount(events.item_indices, weights, events.n_items)

    trends = {"constant": np.ones(events.n_items)}
    for name, half_life in HALF_LIVES.items():
        trends[f"hits {name}"] = _relative(per_item(is_hit * 0.5 ** (ages / half_life)))
    trends["events lately"] = _relative(per_item(0.5 ** (ages / HALF_LIFE)))
    trends["users ever"] = _relative(ratings.item_counts)
    trends["mean rating"] = per_item(signed - signed.mean()) / (events.item_counts + 5)
    first_seen = np.zeros(events.n_items)
    np.maximum.at(first_seen, events.item_indices, ages)
    trends["age"] = np.log(first_seen + 0.02) * (ratings.item_counts > 0)
    return {name: trend.astype(np.float32) for name, trend in trends.items()}


def _relative(counts: np.ndarray) -> np.ndarray:
    """Log counts, against the leading items', so that weights carry over to a cut with more events."""
    return np.log1p(counts) - np.log1p(np.sort(counts)[-50:].mean())


def _neighbours(ratings: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """By the squared cosine of who liked the items. Heavy users count for less."""
    hits = np.flatnonzero(ratings.scale.is_hit(ratings.values))
    hits = hits[np.argsort(times_of(ratings)[hits], kind="stable")[-_MOST_HITS:]]
    weights = np.zeros(len(ratings), np.float32)
    weights[hits] = np.repeat(ratings.user_counts + 10, ratings.user_counts)[hits] ** -0.25
    liked = ratings.matrix(weights).copy()
    liked.eliminate_zeros()
    n_likes = np.bincount(liked.indices, minlength=ratings.n_items)
    common = np.argsort(-n_likes, kind="stable")[:_MOST_ITEMS]
    common = common[n_likes[common] > 1]
    liked = liked[:, common]
    cosines = (liked.T @ liked).toarray(order="C")
    lengths = np.sqrt(cosines.diagonal() + 1)
    cosines /= np.outer(lengths, lengths)
    np.fill_diagonal(cosines, 0)
    nearest = highest(cosines, _N_NEIGHBOURS)
    neighbours = np.zeros((ratings.n_items, nearest.shape[1]), np.int32)
    likeness = np.zeros(neighbours.shape, np.float32)
    neighbours[common] = common[nearest]
    likeness[common] = np.take_along_axis(cosines, nearest, axis=1) ** 2
    return neighbours, likeness


def highest(scores: np.ndarray, n: int) -> np.ndarray:
    """The columns of each row's `n` highest scores, or of all if there are fewer; the highest first."""
    n = min(n, scores.shape[1])
    columns = np.argpartition(-scores, n - 1, axis=1)[:, :n]
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1)
    return np.take_along_axis(columns, order, axis=1)
