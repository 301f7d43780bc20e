"""Learning `blend`'s weights, by playing episodes within the training data."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from icf_agents.blend.audience import Audience, Weights
from icf_agents.blend.market import Market, highest
from icf_agents.trending import times_of
from icf_gym import Ratings, Task

USUAL_WEIGHTS = {"hits lately": 0.5, "own hits ever": 1.0, "taste": 0.3, "liked genres": 0.3}
"""Where the weights start, and where they stay if the data says nothing. The other terms start at 0."""

_PERIODS = ((0.7, 0.9), (0.85, 1.0))  # as shares of the events
_STAGES = (0.1, 0.2, 0.3, 0.0)  # what share of an episode is played after each lesson
_MOST_USERS, _FEWEST_USERS, _MOST_CELLS = 700, 30, 1 << 23
_N_BEST, _N_RANDOM = 60, 20
_NEWTON_STEPS = 8


class Lesson(NamedTuple):
    """Some candidates for each user at one moment, and whether they would have been hits."""

    situations: np.ndarray
    terms: np.ndarray
    """Users x candidates x terms."""
    hits: np.ndarray
    allowed: np.ndarray


def learn_weights(task: Task, ratings: Ratings, market: Market) -> Weights:
    """Each rehearsal is played with the weights from those before it. `market` is that of all `ratings`."""
    rng = np.random.default_rng(task.seed)
    usual = weights = _usual_weights(market, ratings)
    n_users = np.clip(_MOST_CELLS // task.n_items, _FEWEST_USERS, _MOST_USERS)
    lessons: list[Lesson] = []
    for known, hidden in _divisions(task, ratings, rng):
        eligible = np.flatnonzero(hidden.user_counts >= max(1, task.min_ratings))
        users = rng.permutation(eligible)[:n_users]
        if len(known) and len(users):
            audience = Audience(Market.of(known, task.seed), len(users))
            audience.recall(known.of_users(users))
            lessons += _play(task, audience, hidden.of_users(users), weights, rng)
            weights = regress(lessons, usual)
    return weights


def _usual_weights(market: Market, ratings: Ratings) -> Weights:
    audience = Audience(market, 1)
    audience.recall(ratings.of_users(np.array([0])))
    constant = np.eye(audience.situation().shape[1], dtype=np.float32)[0]
    return {name: USUAL_WEIGHTS.get(name, 0) * constant for name in audience.terms(np.zeros((1, 1), np.intp))}


def _divisions(task: Task, ratings: Ratings, rng: np.random.Generator) -> Iterator[tuple[Ratings, Ratings]]:
    """The ratings to learn from and those to play on, divided as the task is: by time, or else by user."""
    if task.cut is None:
        folds = rng.integers(4, size=ratings.n_users)
        for fold in range(2):
            yield _only(ratings, folds != fold), _only(ratings, folds == fold)
        return
    for period in _PERIODS:
        start, last = np.quantile(times_of(ratings.events), period, method="lower")
        yield ratings.between(-np.inf, start), ratings.between(start, np.nextafter(last, np.inf))


def _only(ratings: Ratings, is_kept: np.ndarray) -> Ratings:
    """The ratings of the users in this mask. The others keep their rows, which are empty."""
    kept = ratings.of_users(np.flatnonzero(is_kept))
    indptr = np.concatenate([[0], np.cumsum(ratings.user_counts * is_kept)])
    return replace(kept, user_ids=ratings.user_ids, indptr=indptr, repeats=None)


def _play(
    task: Task, audience: Audience, answers: Ratings, weights: Weights, rng: np.random.Generator
) -> Iterator[Lesson]:
    rows = np.arange(answers.n_users)[:, None]
    rated = answers.matrix(np.ones(len(answers), bool)).toarray()
    values = answers.matrix().toarray()
    allowed = np.ones(rated.shape, bool)
    allowed[audience.users, audience.items] = bool(task.rules.offer_again)
    for share in _STAGES:
        best = highest(np.where(allowed, audience.scores(weights), -np.inf), _N_BEST)
        # The random ones keep the weights from promoting items unlike any that they were learned on.
        items = np.hstack([best, rng.integers(task.n_items, size=(len(rows), _N_RANDOM))])
        feedback = answers.scale.feedback(values[rows, items], rated[rows, items])
        terms = np.stack(list(audience.terms(items).values()), axis=-1, dtype=np.float32)
        yield Lesson(audience.situation(), terms, feedback.hit, allowed[rows, items])
        shown = best[:, : math.ceil(share * task.horizon * task.slate_size)]
        audience.update(shown, answers.scale.feedback(values[rows, shown], rated[rows, shown]))
        allowed[rows, shown] = False


def regress(lessons: list[Lesson], usual: Weights) -> Weights:
    """Logistic regression on each product of a term and a situation, with a ridge that pulls towards `usual`.

    Newton's method, written out so that the products are never stored. The first term and the first
    situation are the constants.
    """
    situations, terms, hits, allowed = map(np.concatenate, zip(*lessons, strict=True))
    centre = np.stack(list(usual.values()))
    ridge = np.full(centre.shape, 100.0)
    ridge[:, 0], ridge[0] = 5.0, 0.1
    pairs = situations[:, :, None] * situations[:, None]
    weights = np.zeros_like(centre)
    for _ in range(_NEWTON_STEPS):
        chances = expit(terms @ (situations @ weights.T)[..., None])[..., 0]
        errors, spreads = allowed * (chances - hits), allowed * chances * (1 - chances)
        gradient = (errors[:, None] @ terms)[:, 0].T @ situations + ridge * (weights - centre)
        by_user = (terms * spreads[..., None]).mT @ terms
        hessian = np.tensordot(by_user, pairs, (0, 0)).transpose(0, 2, 1, 3).reshape(centre.size, -1)
        weights -= np.linalg.solve(hessian + np.diag(ridge.ravel()), gradient.ravel()).reshape(centre.shape)
    return dict(zip(usual, weights, strict=True))
