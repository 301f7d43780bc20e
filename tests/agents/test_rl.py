"""The learners, and users' own Stable-Baselines3 models."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import icf_gym
from helpers import SMALL, items_of, mean_of, ratings_of
from icf_agents.rl.masked_dqn import _MaskedQ
from icf_gym import BeliefFeatures, InputError, SB3VecEnv

ID = "ICF-Synthetic-v0"
# Three camps, each of which likes its own eight items and no others. The task is to find the camp.
CAMPS = {
    "dataset": ratings_of(
        [(user, item, 5 if item // 8 == user % 3 else 1) for user in range(150) for item in range(24)]
    ),
    "min_ratings": 1,
    "test_users": 30,
    "horizon": 8,
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "steps"), [("ppo", 30_000), ("dqn", 20_000), ("nicf", 40_000)])
def test_each_learner_learns_and_is_saved(name, steps, tmp_path):
    path = tmp_path / "learner"
    trained = icf_gym.train(f"{name}:steps={steps}", out=path, tensorboard=tmp_path / "logs", **CAMPS)
    results = icf_gym.compare({"untrained": f"{name}:steps=0", "saved": path, "trained": trained}, **CAMPS)
    assert mean_of(results, "saved") > 6  # without adapting, 8 / 3; with the best play, 7
    assert (items_of(results, "saved") == items_of(results, "trained")).all()
    assert trained.policy.curve[0]["steps"] == 0
    assert next((tmp_path / "logs").iterdir()).read_bytes().count(b"validation/hits") == len(
        trained.policy.curve
    )


def test_an_interruption_keeps_the_best_checkpoint(tmp_path, monkeypatch):
    agent = icf_gym.make_agent("dqn", steps=16_000)

    def interrupt(self, algorithm, done):
        if done > 0.2:
            raise KeyboardInterrupt

    monkeypatch.setattr(type(agent), "before_round", interrupt)
    with pytest.raises(KeyboardInterrupt):
        icf_gym.train(agent, out=tmp_path / "dqn", **CAMPS)
    assert len(icf_gym.load_agent(tmp_path / "dqn").policy.curve) == 5
    with pytest.raises(InputError, match="exists already"):
        icf_gym.train(agent, out=tmp_path / "dqn", **CAMPS)


def test_q_values_and_so_targets_rule_out_shown_items():
    env = gym.make(ID, observation="history", **CAMPS)
    env.reset()
    observation = [env.step(item)[0] for item in (23, 0, 5)][-1]
    values = _MaskedQ(torch.nn.Linear(17, 24), 8, barred=None)(torch.from_numpy(observation)[None])[0]
    assert torch.nonzero(values < -100).ravel().tolist() == [0, 5, 23]


@pytest.mark.parametrize("keywords", [{}, {"slate_size": 2}, {"observation": "history"}])
def test_check_env(keywords):
    check_env(gym.make(ID, **SMALL, **keywords))
    check_env(BeliefFeatures(gym.make(ID, **SMALL, **keywords)))


@pytest.mark.parametrize("slate_size", [1, 2])
def test_the_adapter_equals_dummy_vec_env(slate_size):
    keywords = SMALL | {"horizon": 3, "slate_size": slate_size}
    ours, stock = SB3VecEnv(gym.make_vec(ID, 4, **keywords)), make_vec_env(ID, 4, env_kwargs=keywords)
    ours.seed(5), stock.seed(5)
    assert (ours.reset() == stock.reset()).all()
    for _ in range(7):
        actions = np.array([stock.action_space.sample() for _ in range(4)])
        (*mine, my_infos), (*theirs, their_infos) = ours.step(actions), stock.step(actions)
        np.testing.assert_equal(mine, theirs)
        np.testing.assert_equal(ours.env_method("action_masks"), stock.env_method("action_masks"))
        for seat in np.flatnonzero(theirs[2]):
            assert (my_infos[seat]["terminal_observation"] == their_infos[seat]["terminal_observation"]).all()
            assert my_infos[seat]["episode"]["r"] == their_infos[seat]["episode"]["r"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "wrapper", "keywords"),
    [
        (sb3.PPO, None, {}),
        (sb3.PPO, None, {"slate_size": 2}),
        (sb3.DQN, None, {"observation": "history"}),
        (MaskablePPO, BeliefFeatures, {}),
        (MaskablePPO, BeliefFeatures, {"slate_size": 2}),
    ],
)
def test_compare_masks_for_stock_models_even_after_reloading(algorithm, wrapper, keywords, tmp_path):
    env = gym.make_vec(ID, 2, **SMALL, **keywords)
    model = algorithm("MlpPolicy", SB3VecEnv(wrapper(env) if wrapper else env), seed=0)
    model.save(tmp_path / "model")
    results = icf_gym.compare(
        {"live": model, "loaded": algorithm.load(tmp_path / "model")}, **SMALL, **keywords
    )
    assert not results.steps().duplicated(["agent", "user", "item"]).any()
    assert (items_of(results, "live") == items_of(results, "loaded")).all()
    with pytest.raises(InputError, match="among the users it was trained on"):
        icf_gym.compare([model], split_seed=1, **SMALL, **keywords)


def test_compare_plays_what_a_model_would_play_under_the_wrapper():
    model = MaskablePPO("MlpPolicy", SB3VecEnv(BeliefFeatures(gym.make_vec(ID, 2, **SMALL))), seed=0)
    results = icf_gym.compare([model], **SMALL)
    env = BeliefFeatures(gym.make(ID, users="test", **SMALL))
    observation, info = env.reset(options={"user": results.evaluated[0].users[0]})
    for item in items_of(results)[0, :, 0]:
        assert model.predict(observation, action_masks=info["action_mask"], deterministic=True)[0] == item
        observation, _, _, _, info = env.step(item)


@pytest.mark.parametrize(
    "make", [lambda **keywords: SB3VecEnv(gym.make_vec(ID, 1, **keywords)), partial(gym.make, ID)]
)
def test_a_model_that_learned_on_the_test_users_is_refused(make):
    model = sb3.DQN("MlpPolicy", make(users="test", **SMALL), buffer_size=10).learn(4)
    with pytest.raises(InputError, match="24 of the 24 users"):
        icf_gym.compare([model], **SMALL)


def test_episode_statistics_reach_evaluate_policy():
    env = SB3VecEnv(gym.make_vec(ID, 3, **SMALL))
    assert evaluate_policy(sb3.PPO("MlpPolicy", env), env, 6, return_episode_rewards=True)[1] == [12] * 6


def test_spaces_that_do_not_match():
    model = sb3.PPO("MlpPolicy", gym.make(ID, observation="history", **SMALL))
    with pytest.raises(InputError, match="Its actions are Discrete"):
        icf_gym.compare([model], slate_size=2, **SMALL)
    with pytest.raises(InputError, match="Its observations have shape"):
        icf_gym.compare([model], **SMALL | {"horizon": 5})


def test_an_interruption_never_costs_the_file_that_was_there(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path, agent = tmp_path / "dqn", icf_gym.make_agent("dqn")
    path.write_text("precious")
    for method, note in {
        "before_round": "dqn.checkpoint has the best",
        "algorithm": "Nothing was saved",
    }.items():
        monkeypatch.setattr(type(agent), method, interrupt)
        with pytest.raises(KeyboardInterrupt, match=note):
            icf_gym.train(agent, out=path, overwrite=True, **CAMPS)
        assert path.read_text() == "precious"


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_under_one_list_a_learner_waits_for_its_pay_and_counts_the_steps(name):
    rules = SMALL | {"horizon": 4, "questions": 1, "one_list": True}
    task = gym.make(ID, **rules).unwrapped.task
    agent = icf_gym.make_agent(name, steps=0)
    agent.fit(task)

    class Noting(icf_gym.AgentWrapper):
        def transcript(self):
            return [{"inputs": self.agent.inputs()}]

    [run] = icf_gym.compare([Noting(agent)], **rules).runs
    assert (run.transcript[0]["inputs"][:, -1] == 1).all()
    assert agent.algorithm(task.make_vec(2), task)[0].gamma == 0.95
