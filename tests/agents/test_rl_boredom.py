"""The learners under rules that they aren't told, or that change their masks."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch

import icf_gym
from helpers import SMALL, items_of, mean_of, ratings_of
from icf_agents.rl.learner import _single_item_env
from icf_agents.rl.probe import ends_early, slot_effects
from icf_gym import InputError

BORED, PLAIN = "ICF-MovieLens-Boredom-v0", "ICF-MovieLens-v0"
# Everyone likes the ten items of genre 0, and half of the others. To chase likes is to bore at once.
DATA = {
    "dataset": ratings_of(
        [(u, i, 5 if i < 10 or (u + i) % 2 else 1) for u in range(100) for i in range(40)],
        items=pd.DataFrame(
            {"item": range(40), "title": "Untitled", "genres": [f"g{i // 10}" for i in range(40)]}
        ),
    ),
    "min_ratings": 1,
    "test_users": 20,
    "horizon": 10,
}
GENRES = DATA | {"window": 2}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "steps"), [("ppo", 30_000), ("dqn", 20_000)])
def test_looking_ahead_keeps_the_user(name, steps, tmp_path):
    agent = icf_gym.make_agent(name, steps=steps)
    untold = replace(gym.make(BORED, **GENRES).unwrapped.task, boredom=None)
    path = tmp_path / "agent"
    recommender = icf_gym.fit(agent, untold)
    assert recommender.recommend({0: 5}, k=1)[0].item >= 10  # not the same genre again
    with pytest.raises(InputError, match=r"can't recommend from a file.*icf_gym.train"):
        recommender.save(path)
    assert not path.exists()
    assert np.isfinite(recommender.recommend({0: 5}, k=3)[2].score)
    results = icf_gym.compare({"saved": icf_gym.Policy(recommender.agent.agent)}, BORED, **GENRES)
    assert mean_of(results, "saved", "length") == 10
    assert mean_of(results, "saved") > 8  # 7 by taking the genres in turn, without getting to know the user


@pytest.mark.slow
def test_without_looking_ahead_the_user_leaves():
    results = icf_gym.compare({"myopic": "ppo:steps=30000,gamma=0"}, BORED, **GENRES)
    assert mean_of(results, "myopic", "length") < 5


def test_what_random_play_shows():
    genres = DATA["dataset"].catalogue.genre_flags()
    bored, plain = gym.make_vec(BORED, 8, **GENRES), gym.make_vec(PLAIN, 8, **DATA)
    assert ends_early(bored, 10, seed=0)
    assert not ends_early(plain, 10, seed=0)
    np.testing.assert_allclose(slot_effects(bored, genres, seed=0), np.eye(4) / 2, atol=1e-6)
    assert slot_effects(plain, genres, seed=0) is None


@pytest.mark.parametrize("name", ["ppo:steps=0", "dqn:steps=0"])
def test_an_agent_that_reads_slots_needs_them(name, tmp_path):
    trained = icf_gym.train(name, BORED, out=tmp_path / "agent", **GENRES)
    with pytest.raises(InputError, match=r"reads 4 slots.*another shape"):
        icf_gym.compare([trained], PLAIN, **DATA)
    with pytest.raises(InputError, match=r"reads 4 slots.*no observations"):
        icf_gym.Recommender.load(tmp_path / "agent").recommend({0: 5})
    assert icf_gym.compare([tmp_path / "agent"], BORED, **GENRES).runs
    assert not icf_gym.train(name, PLAIN, **DATA).policy.env_needs.observations


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo", "dqn", "nicf"])
def test_slates_under_boredom(name):
    results = icf_gym.compare([f"{name}:steps=200"], BORED, **GENRES | {"slate_size": 2, "horizon": 4})
    assert (items_of(results)[:, 0] >= 0).all()


def test_a_question_is_a_whole_slate_in_training():
    task = gym.make(PLAIN, **DATA, slate_size=2, questions=3).unwrapped.task
    env = _single_item_env(task)
    env.reset(seed=0)
    assert [env.step(np.full(env.num_envs, item))[1].mean() for item in range(8)] == [0] * 6 + [1] * 2


@pytest.mark.parametrize("allow_repeats", [False, True])
def test_dqn_masks_shown_items_unless_repeats_are_allowed(allow_repeats):
    task = gym.make(PLAIN, **SMALL, allow_repeats=allow_repeats).unwrapped.task
    agent = icf_gym.make_agent("dqn", steps=0)
    agent.fit(task)
    algorithm, _ = agent.algorithm(_single_item_env(task), task)
    algorithm.env.reset()
    observations = algorithm.env.step(np.full(algorithm.n_envs, 7))[0]
    assert (algorithm.q_net(torch.from_numpy(observations))[0, 7] > -100) == allow_repeats
