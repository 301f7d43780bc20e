"""`compare`, `tune` and `train` play the real environment: wrappers, subclasses and truths."""

from dataclasses import dataclass
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit, TransformAction, TransformObservation, TransformReward
from sb3_contrib import MaskablePPO

import icf_gym
from helpers import (
    SMALL,
    STARS,
    InOrder,
    LeaveAfterMisses,
    by_hand,
    first_allowed,
    items_of,
    mean_of,
    run_command,
    scores_of,
)
from icf_gym import Answers, BeliefFeatures, GroundTruth, InputError, Policy, RecommendationEnv, SB3VecEnv

ID, DRIFT = "ICF-Synthetic-v0", "ICF-MovieLens-Drift-v0"
LEAVING = SMALL | {"wrappers": [LeaveAfterMisses]}


class Costly(RecommendationEnv):
    def __init__(self, cost=1.0, **keywords):
        super().__init__(**keywords)
        self.cost = cost

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - self.cost, *rest


@dataclass(frozen=True)
class Flipped(GroundTruth):
    def answers(self, ratings, users):
        owners, entries = ratings.entries(users)
        return Answers(owners, 0 * owners, ratings.item_indices[entries], 6 - ratings.values[entries])


gym.register("Costly-v0", Costly, kwargs={"cost": 0.25})


def leaving_env():
    return LeaveAfterMisses(gym.make(ID, users="test", **SMALL))


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_agent_scores_as_in_a_loop_by_hand(n_jobs):
    env, agent = leaving_env(), icf_gym.make_agent("linucb")
    agent.fit(env.unwrapped.task)
    expected = by_hand(
        env,
        lambda _, info: agent.act(info["action_mask"][None] == 1).item(),
        lambda: agent.reset(1, None),
        lambda item, info: agent.update(
            np.array([[item]]), STARS.feedback(np.array([[info["rating"]]]), np.array([[info["rated"]]]))
        ),
    )
    results = icf_gym.compare(["linucb"], n_jobs=n_jobs, **LEAVING)
    assert scores_of(results) == pytest.approx(expected)
    assert 2 < expected[2] < 12 and expected[0] != expected[1]
    assert len(results.steps()) == results.timings()["decisions"].item() == round(24 * expected[2])
    assert "return@12" in str(results) and "only a bound" in str(results)


def test_a_function_scores_as_in_a_loop_by_hand():
    results = icf_gym.compare([first_allowed], **LEAVING)
    assert scores_of(results) == pytest.approx(by_hand(leaving_env(), first_allowed))


@pytest.mark.slow
@pytest.mark.parametrize("features", [False, True])
def test_a_stable_baselines3_model_scores_as_in_a_loop_by_hand(features):
    wrap = BeliefFeatures if features else lambda env: env
    envs = gym.make_vec(ID, 2, "sync", wrappers=[LeaveAfterMisses], **SMALL)
    model = MaskablePPO("MlpPolicy", SB3VecEnv(wrap(envs)), n_steps=32, seed=0).learn(64)
    expected = by_hand(
        wrap(leaving_env()),
        lambda seen, info: model.predict(seen, action_masks=info["action_mask"], deterministic=True)[0],
    )
    assert scores_of(icf_gym.compare([Policy(model, wrappers=[])], **LEAVING)) == pytest.approx(expected)


@pytest.mark.slow
def test_a_registered_subclass_is_played_tuned_and_trained_in():
    results = icf_gym.compare(["pop"], "Costly-v0", **SMALL)
    assert mean_of(results, "pop", "return") == pytest.approx(mean_of(results, "pop") - 3)
    tuning = icf_gym.tune("linucb", {"alpha": [0]}, "Costly-v0", cost=100, n_jobs=1, **SMALL)
    assert -1200 < tuning.table["mean"].item() < -1188
    envs = gym.make("Costly-v0", **SMALL).unwrapped.task.make_vec(2)
    envs.reset()
    assert set(envs.step([0, 1])[1]) <= {-0.25, 0.75}
    with pytest.raises(InputError, match="not an icf-gym environment"):
        icf_gym.compare(["pop"], "gymnasium:Bare-v0")


class Bare(gym.Env):
    def __init__(self, users):
        self.action_space = self.observation_space = gym.spaces.Discrete(2)


gym.register("Bare-v0", Bare)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo:steps=1", "dqn:steps=300", "nicf:steps=300"])
def test_learners_train_under_the_wrappers(name):
    pays_ten = partial(TransformReward, func=lambda reward: 10)
    trained = icf_gym.train(name, wrappers=[LeaveAfterMisses, pays_ten], progress=False, **SMALL)
    assert 20 <= trained.policy.curve[-1]["return"] < 120


def test_truncation_and_early_ends_leave_the_curves_flat():
    results = icf_gym.compare(["pop"], wrappers=[partial(TimeLimit, max_episode_steps=4)], **SMALL)
    whole = icf_gym.compare(["pop"], **SMALL)
    assert scores_of(results) == [mean_of(whole, "pop", step=4)] * 2 + [4]
    assert scores_of(icf_gym.compare(["pop"], max_episode_steps=4, **SMALL)) == scores_of(results)


class Silent(gym.Wrapper):
    def step(self, action):
        *outcome, info = self.env.step(action)
        return *outcome, info | {"rating": 0.0, "rated": False}


class Listening(InOrder):
    env_needs = icf_gym.EnvNeeds(observations=True)

    def on_turn(self, turn):
        assert (turn.observations == 7).all()
        return super().on_turn(turn)

    def update(self, items, feedback):
        assert not feedback.rated.any() and (items == 89).all()


class Reading(InOrder):
    def on_turn(self, turn):
        assert np.array_equal(turn.observations[:, :-1] == 0, turn.allowed)  # a slot for each item
        return super().on_turn(turn)


class ReadingOnRequest(Reading):
    env_needs = icf_gym.EnvNeeds(observations=True)


@pytest.mark.parametrize("wrappers", [[], [gym.Wrapper]])
def test_an_agent_gets_the_environments_own_observations_or_is_told_to_ask(wrappers):
    icf_gym.compare([ReadingOnRequest()], wrappers=wrappers, **SMALL)
    with pytest.raises(icf_gym.InputError, match=r"EnvNeeds\(observations=True\)"):
        icf_gym.compare([Reading()], wrappers=wrappers, **SMALL)


def test_agents_see_what_the_wrappers_left_and_hits_are_the_true_ones():
    wrappers = [
        Silent,
        partial(TransformAction, func=lambda action: 89, action_space=None),
        partial(TransformObservation, func=lambda seen: 0 * seen + 7, observation_space=None),
    ]
    results = icf_gym.compare([Listening()], wrappers=wrappers, **SMALL)
    assert (items_of(results) == 89).all()
    assert mean_of(results, "Listening") == mean_of(results, "Listening", "return") > 0


@pytest.mark.slow
def test_wrappers_that_change_nothing_change_no_score():
    keywords = SMALL | {"slate_size": 2, "reward": "ndcg", "env": DRIFT}
    agents = ["random", "thompson", "linucb"]
    plain, wrapped = (icf_gym.compare(agents, wrappers=w, **keywords) for w in ([], [gym.Wrapper]))
    assert plain.summary().equals(wrapped.summary())


@pytest.mark.parametrize(("reward", "headline"), [("hit", "hits"), ("rating", "return"), ("ndcg", "ndcg")])
def test_the_headline_follows_the_reward(reward, headline):
    results = icf_gym.compare(["pop"], reward=reward, **SMALL)
    assert results.table().columns[-1] == f"{headline}@12"
    for agent in ("pop", "oracle"):
        assert mean_of(results, agent, "return") == pytest.approx(mean_of(results, agent, headline))


def test_drift_composes_with_a_users_truth_or_says_why_not():
    plain, flipped = (icf_gym.compare(["pop"], DRIFT, truth=t, **SMALL) for t in ("replay", Flipped()))
    assert flipped.steps()["rating"].equals(6 - plain.steps()["rating"])
    with pytest.raises(InputError, match="Simulated's answers aren't tied"):
        gym.make(DRIFT, truth="simulated", **SMALL)


class IgnoresOptions(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed)


@pytest.mark.parametrize(
    ("agent", "wrapper", "cause"),
    [
        ("pop", IgnoresOptions, "changed the user"),
        (Policy(first_allowed, wrappers=[LeaveAfterMisses]), gym.Wrapper, "only observations"),
        (Policy(first_allowed, wrappers=[icf_gym.TasteDrift]), gym.Wrapper, "only observations"),
    ],
)
def test_wrappers_that_would_give_a_wrong_score(agent, wrapper, cause):
    with pytest.raises(InputError, match=cause):
        icf_gym.compare([agent], wrappers=[wrapper], **SMALL)


def test_a_policys_own_wrappers_have_no_say_in_its_return():
    doubled = Policy(first_allowed, wrappers=[partial(TransformReward, func=lambda reward: 2 * reward)])
    assert scores_of(icf_gym.compare([doubled], **SMALL)) == scores_of(icf_gym.compare([InOrder], **SMALL))


@pytest.mark.slow
def test_the_command_takes_wrappers():
    options = "compare pop --dataset synthetic --wrappers helpers:LeaveAfterMisses --metric length"
    done = run_command(*options.split(), cwd=__file__.rpartition("evaluation")[0])
    expected = icf_gym.compare(["pop"], dataset="synthetic", wrappers=[LeaveAfterMisses])
    assert expected.report("length") in done.stdout
