"""The run loop. It knows no environment's rules."""

from contextlib import closing
from itertools import groupby

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.scenario import Scenario
from icf_gym.evaluation.batches import batch_of
from icf_gym.results.records import Trace

_MOST_USERS = 256
_MOST_CELLS = 1 << 23


def play(agent: Agent, maker: EnvMaker, rng: np.random.Generator, env_seed: int = 0) -> Trace:
    """Play one episode with each of the environment's users, until each ends.

    Args:
        agent: A fitted agent.
        maker: The environment, with its wrappers.
        rng: For the agent.
        env_seed: Each user's episode is reset with this plus their place in the list.
    """
    traces, needs = [], agent.env_needs
    at_once = 1 if needs.one_at_a_time else maker.scenario.rules.users_at_once
    for size, groups in groupby(batches(maker.scenario, at_once), len):
        with closing(batch_of(maker, needs, size)) as batch:
            for places in groups:
                batch.start(maker.example.unwrapped.user_ids[places], (env_seed + places).tolist())
                agent.reset(size, rng)
                while not batch.is_over:
                    batch.step(agent.on_turn(batch))
                    agent.on_answers(batch)
                traces.append(batch.trace)
    return Trace.joined(traces)


def batches(scenario: Scenario, size: int | None = None) -> list[np.ndarray]:
    """The places of the scenario's users in its list: in waves of `size`, or in batches of bounded memory."""
    places = np.arange(len(scenario.users))
    if size:
        return np.split(places, range(size, len(places), size))
    size = max(1, min(_MOST_USERS, _MOST_CELLS // scenario.ratings.n_items))
    return np.array_split(places, -(-len(places) // size))
