"""`fit`: an agent that has learned from all the data, ready to serve."""

import math
from dataclasses import replace
from typing import Any

import gymnasium as gym

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import provenance_of, set_provenance
from icf_gym.agent.player import Untrained
from icf_gym.agent.policy import Policy
from icf_gym.data.cuts import Moment, check_cut, checked_time, moment_of, times_of
from icf_gym.data.load import load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.data.splits import fitting_settings
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.rules import DEFAULT_ITEMS_SHOWN, Rules
from icf_gym.envs.task import Task
from icf_gym.envs.timeline import DEFAULTS, offers_again
from icf_gym.errors import InputError, Remedy, check_choice, check_integer, check_seed, listing
from icf_gym.evaluation.tuning import Tuning
from icf_gym.isolation import one_thread, seeded
from icf_gym.keywords import KEYWORDS, ReadingKeywords, among, keywords_of
from icf_gym.registration import DEFAULT_ENV
from icf_gym.serving.recommender import Recommender
from icf_gym.serving.replaying import Replaying

_RULES = ("horizon", "slate_size", "reward", "observation", "questions", "allow_repeats", "offer_again")
_TAKEN = (*_RULES, "split", "cut", "min_ratings", "hit_threshold", *keywords_of(ReadingKeywords))


def fit(agent: Any = "auto", dataset: Any = "ml-100k", *, seed: int = 0, **keywords: Any) -> Recommender:
    """Fit an agent on all the data, to recommend from now on.

    Data with times is taken as the past of a split by time, so the agent is the one that `compare` scored.

    Args:
        agent: Whatever `compare` takes. One that is trained already is served as it is; give it its own task.
        dataset: Whatever `load_ratings` takes, or a `Task`, which brings its own settings.
        seed: For whatever is random in fitting.
        **keywords: For `load_ratings`; the task's `horizon`, `slate_size`, `reward`, `observation`,
            `questions`, `allow_repeats`, `offer_again` and `min_ratings`; `cut`, to learn only from what
            came before it; and `split="random"`, to ignore the times.
    """
    check_seed("seed", seed)
    keywords = {name: value for name, value in keywords.items() if value is not None}
    _check_keywords(keywords, is_for_task=isinstance(dataset, Task))
    # A tuning needn't search again, as no user is held out.
    player = Untrained(agent.agent) if isinstance(agent, Tuning) else player_of(agent, refits=True)
    is_trained = isinstance(player, Policy)
    task = dataset if isinstance(dataset, Task) else _task(dataset, seed, keywords, is_trained)
    for provenance in player.provenances():
        provenance.check_items(task.ratings)
    # Only a policy that reads observations ever makes this environment.
    maker = task.maker_for("train").with_keywords(truth="replay", warm_start=0)
    with one_thread(), seeded(seed):
        fitted = player.ready(task, maker)
    if provenance_of(fitted) is None:
        set_provenance(fitted, Provenance.of(task.ratings))
    if fitted.env_needs.observations:
        observation = fitted.env_needs.observation or task.rules.observation
        fitted = Replaying(fitted, maker.with_keywords(observation=observation))
    return Recommender.of(fitted, task)


def whole_task(ratings: Ratings, horizon: int | None = None, slate_size: int = 1, **rules: Any) -> Task:
    """The task in which every user is a training user."""
    check_integer("slate_size", slate_size)
    usual = max(1, min(DEFAULT_ITEMS_SHOWN, ratings.n_items) // slate_size)
    settled = Rules.of(usual if horizon is None else horizon, slate_size, **rules)
    min_ratings = fitting_settings(ratings)["min_ratings"]
    return Task(ratings, settled, min_ratings, maker=EnvMaker(gym.spec(DEFAULT_ENV)))


def _task(dataset: Any, seed: int, keywords: dict[str, Any], is_trained: bool) -> Task:
    ratings = load_ratings(
        dataset, hit_threshold=keywords.get("hit_threshold"), **among(keywords, ReadingKeywords)
    )
    if not is_trained:  # whose actions are fixed
        ratings = ratings.with_listed_items()
    rules = {name: keywords[name] for name in _RULES if name in keywords}
    asks_for_time = keywords.keys() & {"cut", "offer_again"}
    usual_split = "time" if asks_for_time or (_has_a_past(ratings) and not is_trained) else "random"
    split = keywords.get("split", usual_split)
    check_choice("split to fit under", split, ("time",) if asks_for_time else ("time", "random"))
    cut = keywords.get("cut")
    task = _task_by_time(ratings, cut, rules) if split == "time" else whole_task(ratings, **rules)
    min_ratings = keywords.get("min_ratings", task.min_ratings)
    check_integer("min_ratings", min_ratings, 0)
    return replace(task, seed=seed, min_ratings=min_ratings)


def _has_a_past(ratings: Ratings) -> bool:
    """Whether its times are complete, and differ."""
    return ratings.last_time is not None and times_of(ratings).min() < ratings.last_time


def _task_by_time(ratings: Ratings, cut: Any, rules: dict[str, Any]) -> Task:
    moment = Moment(times_of(ratings).max() + 1)
    if cut is not None:
        moment = moment_of(checked_time("cut", cut), ratings)
        if moment <= times_of(ratings).min():
            check_cut(ratings, moment, math.inf)
    past = ratings.between(-math.inf, moment)
    past = past.of_users(past.user_counts.nonzero()[0])
    past = replace(past, user_features=ratings.user_features)  # a customer may be known before any event
    check_integer("slate_size", rules.get("slate_size", 1))
    horizon = max(1, min(DEFAULTS["horizon"], past.n_items // rules.get("slate_size", 1)))
    task = whole_task(past, **{"horizon": horizon, "offer_again": offers_again(past)} | rules)
    return replace(task, min_ratings=DEFAULTS["min_ratings"], new_items=past.item_counts == 0, cut=moment)


def _check_keywords(keywords: dict[str, Any], is_for_task: bool) -> None:
    for name in keywords:
        check_choice("keyword", name, KEYWORDS)
    refused = [name for name in keywords if is_for_task or name not in _TAKEN]
    if refused:
        reason = (
            "the task has its own settings" if is_for_task else "nobody is held out, and real people answer"
        )
        raise InputError(
            f"fit can't take {listing(refused)}, since {reason}.",
            Remedy("To go on without", **dict.fromkeys(refused)),
        )
