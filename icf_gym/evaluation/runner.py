"""The run loop. Every agent plays through the environments that users get."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from icf_gym.envs.rules import ndcg_weight
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.single import RecommendationEnv
from icf_gym.envs.vector import RecommendationVectorEnv
from icf_gym.evaluation.agent import Agent
from icf_gym.evaluation.policy import Observer, Player
from icf_gym.evaluation.records import Cohort, Trace

_MOST_USERS = 256
_MOST_CELLS = 1 << 23


def play(agent: Player, scenario: Scenario, rng: np.random.Generator) -> Trace:
    """One episode with each of the scenario's users."""
    if not isinstance(agent, Agent):
        return _play_in_turn(agent, scenario)
    observer = agent if isinstance(agent, Observer) else None
    scale, traces = scenario.ratings.scale, []
    for env, observations, info in _seated(scenario, observer.observation if observer else "history"):
        shape = env.num_envs, scenario.rules.slate_size
        agent.reset(env.num_envs, rng)
        steps = []
        for _ in range(scenario.rules.horizon):
            if observer:
                observer.observations = observations
            items = np.array(agent.act(info["action_mask"].view(bool)))
            observations, _, _, _, info = env.step(
                items[:, 0] if items.shape == (env.num_envs, 1) == shape else items
            )
            step = [part.reshape(shape) for part in (items, info["rating"], info["rated"], info["repeated"])]
            agent.update(step[0].copy(), scale.feedback(step[1], step[2].copy()))
            steps.append(step)
        items, *answers = (np.stack(parts, axis=1) for parts in zip(*steps, strict=True))
        traces.append(Trace(items.astype(np.int32), *answers))
    return Trace.joined(traces)


def _play_in_turn(function: Callable[..., Any], scenario: Scenario) -> Trace:
    """One user after another, since a function may keep state from one step to the next."""
    env, steps = RecommendationEnv(scenario=scenario), []
    for user in scenario.user_ids:
        observation, info = env.reset(options={"user": user})
        for _ in range(scenario.rules.horizon):
            action = np.array(function(observation, info))
            observation, _, _, _, info = env.step(action[()])
            steps.append((action, info["rating"], info["rated"], info["repeated"]))
    shape = len(scenario.users), scenario.rules.horizon, scenario.rules.slate_size
    items, *answers = (np.reshape(parts, shape) for parts in zip(*steps, strict=True))
    return Trace(items.astype(np.int32), *answers)


def survey(scenario: Scenario) -> Cohort:
    """What the ground truth holds for the scenario's users. No agent sees this."""
    likes, weights, oracles = [], [], []
    for env, _, _ in _seated(scenario, "history"):
        rating, rated = env.episodes.truth()
        _, _, hit, signed = scenario.ratings.scale.feedback(rating, rated)
        likes.append(hit.sum(axis=2))
        weights.append(ndcg_weight(signed, scenario.rules.slate_size))
        # Hits come first. An item that is a hit only in another period is best saved for then.
        worth = signed + np.where(hit, 3.0, -3.0 * hit.any(axis=1, keepdims=True))
        oracles.append(_oracle(env, worth))
    whom = [scenario.user_ids.tolist(), scenario.split.train.tolist()]
    fingerprint = xxhash.xxh3_128_hexdigest(json.dumps(whom).encode())
    periods = env.episodes.periods
    return Cohort(
        scenario.user_ids,
        periods,
        np.concatenate(likes),
        np.concatenate(weights),
        Trace.joined(oracles),
        fingerprint,
    )


def _oracle(env: RecommendationVectorEnv, worth: np.ndarray) -> Trace:
    """The episodes of an agent that knows every answer."""
    periods, slate_size = env.episodes.periods, env.scenario.rules.slate_size
    users = np.arange(env.num_envs)[:, None]
    items = np.empty((env.num_envs, len(periods), slate_size), np.int32)
    for period in np.unique(periods):
        n_items = np.count_nonzero(periods == period) * slate_size
        best = np.argpartition(-worth[:, period], n_items - 1)[:, :n_items]
        best = best[users, np.argsort(-worth[users, period, best], kind="stable")]
        items[:, periods == period] = best.reshape(env.num_envs, -1, slate_size)
        worth[users, :, best] = -np.inf
    rating, rated = (truth[users[..., None], periods[:, None], items] for truth in env.episodes.truth())
    return Trace(items, rating, rated, np.zeros_like(rated))


def _seated(
    scenario: Scenario, observation: str
) -> Iterator[tuple[RecommendationVectorEnv, np.ndarray, dict[str, np.ndarray]]]:
    """Environments just reset to the scenario's users, in batches of bounded memory."""
    scenario = replace(scenario, rules=replace(scenario.rules, observation=observation))
    size = max(1, min(_MOST_USERS, _MOST_CELLS // scenario.ratings.n_items))
    env = None
    for users in np.array_split(scenario.user_ids, -(-len(scenario.users) // size)):
        if env is None or env.num_envs != len(users):
            env = RecommendationVectorEnv(len(users), scenario=scenario)
        yield env, *env.reset(options={"users": users})
