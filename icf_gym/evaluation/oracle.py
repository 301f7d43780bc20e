"""The evaluated users' ground truth, and how one who knew it would play. No agent sees this."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xxhash

from icf_gym.envs.episodes import Episodes
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.rules import ndcg_weight
from icf_gym.envs.scenario import Scenario
from icf_gym.evaluation.runner import batches
from icf_gym.models.ranking import top_items
from icf_gym.results.records import Cut, EvaluatedUsers, Trace


def evaluated_users(maker: EnvMaker) -> EvaluatedUsers:
    scenario = maker.scenario
    rules = replace(scenario.rules, observation="history")
    likes, weights, oracles, periods = [], [], [], []
    for places in batches(scenario, len(scenario.users)):
        episodes = Episodes(replace(scenario, rules=rules), len(places))
        episodes.start(np.arange(len(places)), places)
        _, _, hit, signed = scenario.ratings.scale.feedback(episodes.rating, episodes.rated)
        likes.append(hit.sum(axis=2))
        weights.append(ndcg_weight(signed, rules.slate_size))
        periods.append(episodes.periods)
        # Hits come first. An item that is a hit only in another period is best saved for then.
        is_saved = hit.any(axis=1, keepdims=True) & rules.uses_up_items
        worth = signed + np.where(hit, 3.0, -3.0 * is_saved)
        has_own_periods = episodes.truth.own_periods(scenario.users[places]) is not None
        if rules.changes_mask or has_own_periods:
            worth[:, 0] -= 1.5 * (hit[:, 0] & hit[:, 1:].any(axis=1))  # a hit that will still be one can wait
            slates = _best_at_each_step(episodes, worth)
        else:
            worth += np.where(episodes.allowed, 0, -np.inf)[:, None]
            slates = iter(_best_items(episodes, worth).transpose(1, 0, 2))
        oracles.append(_played(episodes, slates))
    oracle = Trace.joined(oracles)
    oracle = replace(oracle, items=scenario.as_in_source(oracle.items))
    popularity = np.empty(scenario.ratings.n_items)
    popularity[scenario.as_in_source(np.arange(len(popularity)))] = _popularity(scenario)
    if not maker.is_stock:  # it knows the answers, but not what the user's own code would pay
        oracle.reward[:] = np.nan
    return EvaluatedUsers(
        scenario.user_ids,
        np.concatenate(periods) if has_own_periods else episodes.periods[0],
        np.concatenate(likes),
        np.concatenate(weights),
        popularity,
        oracle,
        _fingerprint(scenario),
        rules.questions,
        _cut(scenario),
    )


def _fingerprint(scenario: Scenario) -> str:
    parts = [
        scenario.user_ids.tolist(),
        scenario.split.train.tolist(),
        *np.flatnonzero(scenario.new_items).tolist(),
    ]
    if scenario.timeline:
        parts += [scenario.timeline.cut, scenario.timeline.end, scenario.ratings.events.fingerprint]
    if scenario.disguise:
        parts.append(scenario.ratings.catalogue.fingerprint)
    return xxhash.xxh3_128_hexdigest(json.dumps(parts).encode())


def _cut(scenario: Scenario) -> Cut | None:
    timeline = scenario.timeline
    if timeline is None:
        return None
    end = None if timeline.end == math.inf else float(timeline.end)
    returning = timeline.past.user_counts[scenario.users] > 0
    return Cut(float(timeline.cut), end, scenario.n_eligible, returning)


def _popularity(scenario: Scenario) -> np.ndarray:
    ratings, training = scenario.ratings, scenario.split.train
    if scenario.timeline:
        return (scenario.timeline.past.item_counts + 1) / (len(training) + 1)
    held_out = ratings.entries(np.setdiff1d(np.arange(ratings.n_users), training))[1]
    counts = ratings.item_counts - np.bincount(ratings.item_indices[held_out], minlength=ratings.n_items)
    return (counts * ~scenario.new_items + 1) / (len(training) + 1)


def _best_items(episodes: Episodes, worth: np.ndarray) -> np.ndarray:
    rules, users = episodes.rules, np.arange(len(worth))[:, None]
    items = np.empty((len(worth), rules.horizon, rules.slate_size), np.intp)
    # The paid steps get their pick first, period by period. Questions take what is left.
    paid = np.arange(rules.horizon) >= rules.questions
    periods = episodes.periods[0]
    groups = [(period, paid & (periods == period)) for period in np.unique(periods[paid])]
    if rules.questions:
        groups.append((0, ~paid))
    for period, steps in groups:
        n_items = rules.slate_size * (np.count_nonzero(steps) if rules.uses_up_items else 1)
        best = np.argpartition(-worth[:, period], n_items - 1)[:, :n_items]
        best = best[users, np.argsort(-worth[users, period, best], kind="stable")]
        items[:, steps] = best.reshape(len(worth), -1, rules.slate_size)
        if rules.uses_up_items:
            worth[users, :, best] = -np.inf
    return items


def _best_at_each_step(episodes: Episodes, worth: np.ndarray) -> Iterator[np.ndarray]:
    """The best of what each step allows, as the episodes are played."""
    users, no_ties = np.arange(len(worth)), np.zeros(episodes.n_items)
    for step in range(episodes.rules.horizon):
        now = worth[users, episodes.periods[:, step]]
        is_question = step < episodes.rules.questions  # which should use up nothing of worth
        yield top_items(-now if is_question else now, episodes.allowed, episodes.rules.slate_size, no_ties)


def _played(episodes: Episodes, slates: Iterator[np.ndarray]) -> Trace:
    envs = np.arange(len(episodes.steps))
    rewards, are_over, _ = zip(*(episodes.play(envs, slate.T) for slate in slates), strict=True)
    # An episode may end early, when its candidates run out.
    played = np.cumsum(np.column_stack([np.zeros(len(envs)), *are_over[:-1]]), axis=1) == 0
    items, rating, rated, repeated = episodes.shown(envs)
    kept = played[..., None]
    paid = np.column_stack(rewards) * played
    return Trace(
        np.where(kept, items, -1), rating * kept, rated & kept, repeated & kept, paid, played.astype(np.int16)
    )
