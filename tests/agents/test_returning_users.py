"""Agents, wrappers and trained models in a split by time."""

from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.vector import AutoresetMode

import icf_gym
from icf_agents.interview import DISLIKE, LIKE, Interview
from icf_agents.retraining import with_users
from icf_gym import BeliefFeatures, Boredom, InputError, TasteDrift
from icf_gym.agent.base import keep_scores
from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.envs.past import past_ratings
from icf_gym.models import Empirical
from icf_gym.packing import registered_agents

ID = "ICF-Synthetic-v0"
QUICK = {
    "exposure": {"sweeps": 10, "rank": 4},
    "retraining": {"every": 10},
    **{name: {"steps": 640} for name in ("ppo", "dqn", "nicf")},
}
IGNORE_THE_PAST = {"random", "pop", "most-liked", "trending", "active-learning"}


@pytest.fixture(scope="module")
def shop():
    """Users come at different times, and take a fifth of their items again."""
    ratings, rng = synthetic_ratings(150, 100), np.random.default_rng(0)
    frame = ratings.to_frame()
    again = frame.sample(frac=0.2, random_state=0)
    frame = pd.concat([frame, again.assign(timestamp=again.timestamp + 3600 * 30)])
    frame["timestamp"] += 3600 * rng.integers(100, size=151)[frame.user] * 2
    genres = ["|".join(names) for names in ratings.catalogue.genres]
    loaded = icf_gym.load_ratings(frame, items=pd.DataFrame({"item": ratings.item_ids, "genres": genres}))
    return {"dataset": loaded, "split": "time", "cut": 0.7, "horizon": 6, "test_users": 30}


def task_of(shop, **keywords):
    return gym.make(ID, **shop | keywords).unwrapped.task


def fitted(name, task):
    if name in ("ppo", "dqn", "nicf"):
        pytest.importorskip("sb3_contrib")
    agent = icf_gym.make_agent(name, **QUICK.get(name, {}))
    agent.fit(task)
    return agent


@pytest.mark.slow
@pytest.mark.parametrize("keywords", [{"offer_again": True}, {"offer_again": False, "slate_size": 2}])
@pytest.mark.parametrize("name", sorted(registered_agents()))
def test_every_agent_keeps_to_the_masks_and_uses_the_past(name, keywords, shop):
    task = task_of(shop, **keywords)
    agent = fitted(name, task)
    shown = icf_gym.compare([agent], ID, **shop, **keywords).steps()
    assert shown.hit.any()
    assert not shown.duplicated(["user", "item"]).any()
    if not keywords["offer_again"]:
        assert shown.merge(task.ratings.to_frame(), on=["user", "item"]).empty

    past, scores = task.ratings.of_users(np.arange(20)), []
    for recalls in (False, True):
        agent.reset(20, np.random.default_rng(0))
        if recalls:
            agent.recall(past)
        keep_scores(agent)
        agent.act(np.ones((20, task.n_items), bool))
        scores.append(agent.scores_behind())
    assert np.array_equal(*scores) == (name in IGNORE_THE_PAST)


def test_the_interview_skips_what_the_past_has_answered(shop):
    task = task_of(shop)
    agent = Interview(questions=1)
    agent.fit(task)
    agent.reset(task.ratings.n_users, np.random.default_rng(0))
    agent.recall(task.ratings)
    stars = task.train.toarray()[:, agent.tree[0]]
    assert agent._nodes.tolist() == np.select([stars >= 4, stars > 0], [1 + LIKE, 1 + DISLIKE]).tolist()


def test_retraining_adds_answers_to_the_ratings_and_the_events_alike(shop):
    before = task_of(shop).ratings
    answers = np.full((2, before.n_items), np.nan)
    answers[1, [3, 7]] = 5, 2
    after = with_users(before, answers)
    assert len(after.events) == len(before.events) + 2 > len(after)
    assert after.events.between(-np.inf, np.inf) == after
    assert after.last_time == before.last_time


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", ["vector_entry_point", "sync"])
def test_belief_features_start_from_the_past(shop, mode, kind):
    modes = {"autoreset_mode": mode}
    keywords = {"vector_kwargs": modes} if kind == "sync" else modes
    model = task_of(shop).fit(Empirical())
    envs = BeliefFeatures(gym.make_vec(ID, 8, kind, **shop | {"horizon": 1}, **keywords), model)
    envs.reset(seed=0)
    observations, *_, info = envs.step(np.zeros(8, int))
    if mode is AutoresetMode.NEXT_STEP:
        observations, *_, info = envs.step(np.zeros(8, int))
    elif mode is AutoresetMode.DISABLED:
        envs.reset(options={"reset_mask": np.arange(8) >= 4})
        observations, info = envs.reset(options={"reset_mask": np.arange(8) < 4})
    single = BeliefFeatures(gym.make(ID, **shop), model)
    for env in range(4):
        alone, own = single.reset(options={"user": info["user"][env]})
        belief = model.belief(1)
        belief.recall(past_ratings([own["past"]], shop["dataset"]))
        np.testing.assert_array_equal(alone[: belief.users.mean.size], belief.users.mean[0])
        np.testing.assert_array_equal(observations[env], alone)
    assert observations[:4, 0].any()


@pytest.mark.parametrize("wrapper", [partial(Boredom, window=3, tolerance=1), TasteDrift])
def test_wrappers_change_the_episode_and_pass_the_past_on(shop, wrapper):
    plain, wrapped = (
        icf_gym.compare(["empirical-bayes"], ID, wrappers=wrappers, **shop).steps()
        for wrappers in ([], [wrapper])
    )
    firsts = [steps.groupby("user").item.first() for steps in (plain, wrapped)]
    assert firsts[0].equals(firsts[1]) and firsts[0].nunique() > 1
    assert wrapped.hit.sum() < plain.hit.sum()


def test_dqn_rules_out_the_past_and_only_what_the_environment_does(shop):
    torch = pytest.importorskip("torch")
    for offer_again in (False, True):
        task, agent = task_of(shop, offer_again=offer_again), icf_gym.make_agent("nicf")
        icf_gym.Agent.fit(agent, task)
        algorithm, _ = agent.algorithm(task.make_vec(4), task)
        envs = algorithm.get_env()
        observations = envs.reset()
        for _ in range(2 * task.horizon):
            values = algorithm.q_net_target(torch.from_numpy(observations)).detach().numpy()
            np.testing.assert_array_equal(values > -1000, envs.action_masks())
            observations = envs.step(values.argmax(axis=1))[0]


@pytest.mark.slow
def test_nicf_trains_and_plays_on_the_latest_ratings_in_order(shop):
    task = task_of(shop, offer_again=True)
    agent = fitted("nicf", task)
    observations, info = agent.algorithm(task.make_vec(8), task)[0].get_env().env.reset(seed=0)
    past = past_ratings(list(info["past"]), task.ratings)
    agent.reset(8, np.random.default_rng(0))
    agent.recall(past)
    np.testing.assert_array_equal(agent.inputs()[:, :40], observations[:, :40])
    assert past.user_counts.min() < 20 < past.user_counts.max()
    by_time = past.to_frame().sort_values("timestamp", kind="stable")
    for user, turns in enumerate(observations[:, :40].reshape(8, 20, 2)):
        latest, turns = by_time[by_time.user == user].tail(20), turns[turns[:, 0] > 0]
        actions = np.rint(turns[:, 0] * task.n_items).astype(int) - 1
        assert past.item_ids[actions].tolist() == latest.item.tolist()
        np.testing.assert_allclose(5 * turns[:, 1], latest.rating, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [4, 6], ids=["within an episode", "at the start of one"])
@pytest.mark.parametrize("wrap", [lambda envs: envs, BeliefFeatures], ids=["plain", "features"])
def test_a_model_trained_on_the_past_is_accepted_and_one_that_saw_later_events_is_not(
    shop, wrap, steps, tmp_path
):
    sb3 = pytest.importorskip("stable_baselines3")

    def trained(cut):
        envs = icf_gym.SB3VecEnv(wrap(task_of(shop, cut=cut).make_vec(8)))
        model = sb3.A2C("MlpPolicy", envs, n_steps=steps, seed=0).learn(8 * steps)
        model.save(tmp_path / "model")
        return model, sb3.A2C.load(tmp_path / "model")

    live, reloaded = (icf_gym.compare([model], ID, **shop).steps() for model in trained(0.7))
    assert live.item.equals(reloaded.item)
    for model in trained(0.8):
        with pytest.raises(InputError, match="after the cut"):
            icf_gym.compare([model], ID, **shop)


def test_collected_episodes_are_from_before_the_cut(shop, tmp_path, monkeypatch):
    pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    logged = icf_gym.collect("empirical-bayes", ID, episodes=10, **shop)
    assert any(episode.observations[0].any() for episode in logged)
    policy = icf_gym.Policy(lambda _, info: info["action_mask"].argmax(), trained_on=logged)
    assert len(icf_gym.compare([policy], ID, **shop).steps()) == 30 * 6
    with pytest.raises(InputError, match="after the cut"):
        icf_gym.compare([policy], ID, **shop | {"cut": 0.69})
