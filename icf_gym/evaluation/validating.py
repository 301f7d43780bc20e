"""`task.evaluate`: one number for a fitted agent, from held-out training users."""

from functools import lru_cache

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.envs.maker import EnvMaker
from icf_gym.evaluation.oracle import evaluated_users
from icf_gym.evaluation.runner import play
from icf_gym.results.metrics import measure

_evaluated_users = lru_cache(1)(evaluated_users)  # a learner asks again after every round


def mean_score(agent: Agent, maker: EnvMaker) -> float:
    ratings = maker.scenario.ratings
    trace = play(agent, maker, np.random.default_rng(0))
    curves = measure(maker.headline, trace, _evaluated_users(maker), ratings.scale, ratings.catalogue)
    return float(np.nanmean(curves[:, -1]))
