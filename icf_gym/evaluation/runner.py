"""The run loop. It knows no environment's rules."""

from contextlib import closing
from dataclasses import replace
from itertools import groupby

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.scenario import Scenario
from icf_gym.evaluation.batches import batch_of
from icf_gym.results.records import Trace

_MOST_USERS = 256
_MOST_CELLS = 1 << 23


def play(
    agent: Agent,
    maker: EnvMaker,
    rng: np.random.Generator,
    env_seed: int = 0,
    places: np.ndarray | None = None,
    most_users: int = _MOST_USERS,
) -> Trace:
    """Play one episode with each of the environment's users, until each ends.

    Args:
        agent: A fitted agent.
        maker: The environment, with its wrappers.
        rng: For the agent.
        env_seed: Each episode is reset with this plus its number.
        places: Which of the environment's users to play, in place of all in order.
        most_users: In one batch, unless the task has waves.
    """
    traces, needs, scenario = [], agent.env_needs, maker.scenario
    users = scenario.user_ids if places is None else scenario.user_ids[places]
    wave = 1 if needs.one_at_a_time else scenario.rules.users_at_once
    for size, groups in groupby(batches(scenario, len(users), wave, most_users), len):
        with closing(batch_of(maker, needs, size)) as batch:
            for episodes in groups:
                batch.start(users[episodes], (env_seed + episodes).tolist())
                agent.reset(size, rng)
                agent.on_start(batch)
                while not batch.is_over:
                    batch.step(agent.on_turn(batch))
                    agent.on_answers(batch)
                traces.append(batch.trace)
    trace = Trace.joined(traces)
    return replace(trace, items=scenario.as_in_source(trace.items))


def batches(
    scenario: Scenario, n_episodes: int, wave: int | None = None, most_users: int = _MOST_USERS
) -> list[np.ndarray]:
    """The episodes' numbers: in waves of a given size, or in batches of bounded memory."""
    if wave:
        return np.split(np.arange(n_episodes), range(wave, n_episodes, wave))
    size = max(1, min(most_users, _MOST_USERS, _MOST_CELLS // scenario.ratings.n_items))
    return np.array_split(np.arange(n_episodes), -(-n_episodes // size))
