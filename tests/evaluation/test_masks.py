"""An action outside a wrapper's mask is wasted, as a repeat is."""

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import SMALL, mean_of

KEYWORDS = SMALL | {"horizon": 5}


def only_the_last_ten(info):
    return info | {"action_mask": info["action_mask"] * (np.arange(90) >= 80).astype(np.int8)}


class Shortlisting:
    def reset(self, **keywords):
        observation, info = super().reset(**keywords)
        return observation, only_the_last_ten(info)

    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, only_the_last_ten(info)


class Shortlist(Shortlisting, gym.Wrapper):
    pass


class ShortlistEnv(Shortlisting, icf_gym.RecommendationEnv):
    pass


class ShortlistVectorEnv(Shortlisting, icf_gym.RecommendationVectorEnv):
    pass


class Ignoring(icf_gym.Agent):
    """Shows the items from 0 up, and one from the shortlist in a slate's second place."""

    def reset(self, n_users, rng):
        self.step = -1

    def act(self, allowed):
        allowed[:] = True
        self.step += 1
        return np.tile([self.step, 80 + self.step][: self.slate_size], (len(allowed), 1))


def ignoring(observation, info):
    info["action_mask"][:] = 1
    return round(observation[-1] * 5)


gym.register("Shortlist-v0", ShortlistEnv, vector_entry_point=ShortlistVectorEnv)


@pytest.mark.slow
@pytest.mark.parametrize("task", [{"wrappers": [Shortlist]}, {"env": "Shortlist-v0"}])
@pytest.mark.parametrize(
    "agent", [Ignoring, ignoring, icf_gym.Policy(ignoring, wrappers=[icf_gym.BeliefFeatures])]
)
def test_items_outside_the_mask_pay_and_reveal_nothing(agent, task):
    assert mean_of(icf_gym.compare({"agent": agent}, **KEYWORDS), "agent") > 0
    results = icf_gym.compare({"agent": agent}, **task, **KEYWORDS)
    trace = results.runs[0].trace
    assert trace.repeated.all()
    assert not trace.rated.any()
    assert mean_of(results, "agent", "return") == 0


def test_only_the_places_outside_the_mask_are_wasted():
    trace = icf_gym.compare([Ignoring], wrappers=[Shortlist], slate_size=2, **KEYWORDS).runs[0].trace
    assert (trace.repeated == [True, False]).all()
    assert trace.reward.sum() == (trace.rating[..., 1] >= 4).sum() > 0
