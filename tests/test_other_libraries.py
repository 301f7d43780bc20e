"""TorchRL and Minari, against the real packages."""

import subprocess
import sys

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import pytest
import torch

import icf_gym
from helpers import SMALL, LeaveAfterMisses, mean_of, run_command
from icf_gym import InputError, Policy

ID = "ICF-Synthetic-v0"
USERS = pd.DataFrame({"user": range(1, 1001), "plan": ["free", "paid"] * 500, "age": 30})


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("name", [ID, "ICF-MovieLens-Boredom-v0"])
def test_torchrl(name):
    from torchrl.envs import GymEnv, check_env_specs

    env = GymEnv(name, dataset="synthetic", user_features=USERS, horizon=5)
    check_env_specs(env)
    assert env.rollout(99)["next", "terminated"][-1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*is set to None")
@pytest.mark.parametrize("keywords", [{}, {"slate_size": 2, "warm_start": 3}, {"user_features": USERS}])
def test_minaris_own_collector(keywords):
    env = minari.DataCollector(gym.make(ID, horizon=4, **keywords), record_infos=True)
    _, info = env.reset(seed=0)
    for _ in range(4):
        *_, info = env.step(env.action_space.sample(mask=info["action_mask"]))
    (episode,) = env.create_dataset("own/random-v0")
    assert (episode.infos["item"][1:] == episode.actions).all()


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"slate_size": 2},
        {"wrappers": [LeaveAfterMisses]},
        {"env": "ICF-MovieLens-Boredom-v0"},
        {"max_episode_steps": 3},
    ],
)
def test_logged_episodes_are_those_of_the_environment(keywords):
    dataset = icf_gym.collect("linucb", episodes=7, epsilon=0.3, **SMALL, **keywords)
    rules = {name: value for name, value in keywords.items() if name not in ("env", "wrappers")}
    env = gym.make(keywords.get("env", ID), **SMALL, **rules)
    env = LeaveAfterMisses(env) if "wrappers" in keywords else env
    users = np.random.default_rng(0).permutation(env.unwrapped.user_ids)[:7]
    assert dataset.id == "icf/linucb-v0"
    for user, episode in zip(users, dataset, strict=True):
        observation, info = env.reset(options={"user": user})
        for step, action in enumerate(episode.actions):
            assert (observation == episode.observations[step]).all()
            assert (info["action_mask"] == episode.infos["action_mask"][step]).all()
            observation, *outcome, info = env.step(action)
            assert outcome == [episode.rewards[step], episode.terminations[step], episode.truncations[step]]
        assert any(outcome[1:]) and (observation == episode.observations[-1]).all()


@pytest.mark.slow
def test_weighting_by_propensity_recovers_another_policys_reward():
    keywords = SMALL | {"horizon": 1}
    dataset = icf_gym.collect("pop", episodes=6000, epsilon=0.5, **keywords)
    actions, rewards, propensities = np.array(
        [(episode.actions[0], episode.rewards[0], episode.infos["propensity"][0]) for episode in dataset]
    ).T
    task = gym.make(ID, **keywords).unwrapped.task
    assert sorted(set(propensities)) == pytest.approx([0.5 / 90, 0.5 + 0.5 / 90])
    # The second policy picks evenly among the twenty most liked items.
    chosen = np.argsort(-task.ratings.item_likes)[:20]
    truth = task.ratings.item_likes[chosen].mean() / task.ratings.n_users
    weighted = np.isin(actions, chosen) / 20 / propensities * rewards
    error = weighted.std() / np.sqrt(len(weighted))
    assert abs(weighted.mean() - truth) < 2.5 * error < abs(rewards.mean() - truth)


@pytest.mark.slow
def test_a_cloned_policy_beats_pop_and_keeps_its_provenance():
    episodes = list(icf_gym.collect("empirical-bayes", episodes=272, **SMALL))
    observations, masks, actions = (
        torch.tensor(np.concatenate(parts))
        for parts in zip(
            *((e.observations[:-1], e.infos["action_mask"][:-1], e.actions) for e in episodes), strict=True
        )
    )
    torch.manual_seed(0)
    net = torch.nn.Linear(91, 90)
    optimiser = torch.optim.Adam(net.parameters(), 0.1)
    for _ in range(100):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(net(observations).masked_fill(masks == 0, -1e9), actions).backward()
        optimiser.step()

    def clone(observation, info):
        return np.where(info["action_mask"], net(torch.tensor(observation)).detach(), -np.inf).argmax()

    policy = Policy(clone, trained_on=minari.load_dataset("icf/empirical-bayes-v0"))
    results = icf_gym.compare([policy, "pop"], **SMALL)
    assert mean_of(results, "clone") > mean_of(results, "pop") + 1
    with pytest.raises(InputError, match="among the users it was trained on"):
        icf_gym.compare([policy], split_seed=1, **SMALL)


@pytest.mark.slow
def test_the_command_writes_what_loads_without_icf_gym():
    done = run_command("collect", "pop", "--dataset", "synthetic", "--episodes", "3", "--horizon", "4")
    assert "Wrote icf/pop-v0, with 12 steps" in done.stdout, done.stderr
    script = "import minari, sys; episode = minari.load_dataset('icf/pop-v0')[2];"
    script += "print(episode.observations.shape, 'icf_gym' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "(5, 601) False"
    assert minari.load_dataset("icf/pop-v0").recover_environment().unwrapped.task.horizon == 4


def test_mistakes_leave_nothing_behind(tmp_path):
    with pytest.raises(InputError, match="out of range"):
        icf_gym.collect(lambda *_: 999, dataset_id="icf/bad-v0", **SMALL)
    assert not (tmp_path / "icf/bad-v0").exists()
    icf_gym.collect("pop", episodes=1, **SMALL)
    for keywords, cause in [
        ({}, "exists already"),
        ({"users": "test"}, "users to log"),
        ({"dataset_id": "../x"}, "be like"),
    ]:
        with pytest.raises(InputError, match=cause):
            icf_gym.collect("pop", **SMALL, **keywords)
    assert len(minari.load_dataset("icf/pop-v0")) == 1
