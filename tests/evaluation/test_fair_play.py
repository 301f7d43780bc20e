"""Nothing is scored on users it has met, or on other inputs than it learned from."""

import random
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium.wrappers import DelayObservation, TransformObservation
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import icf_gym
from helpers import RATINGS, SMALL, LeaveAfterMisses, items_of
from icf_gym import BeliefFeatures, InputError, Policy, SB3VecEnv
from icf_gym.models import PMF

ID = "ICF-Synthetic-v0"
MET = "among the users it was trained on"
CALLS = []


def altering(function):
    return partial(TransformObservation, func=function, observation_space=None)


def trained(env, algorithm=sb3.PPO, steps=64):
    settings = {"n_steps": steps, "batch_size": steps} if algorithm is sb3.PPO else {"buffer_size": 99}
    return algorithm("MlpPolicy", env, seed=0, **settings).learn(steps)


def reloaded(model, folder, **keywords):
    model.save(folder / "model")
    return type(model).load(folder / "model", **keywords)


def picks(agent, **keywords):
    return items_of(icf_gym.compare([agent], **SMALL, **keywords)).tolist()


def test_training_users_score_as_the_same_ids_in_a_list():
    keywords = SMALL | {"min_ratings": 45}
    ids = gym.make(ID, **keywords).unwrapped.task.eligible_users
    by_name, listed = (icf_gym.compare(["greedy"], users=u, **keywords) for u in ("train-eligible", ids))
    assert by_name.summary().equals(listed.summary())


def test_a_fitted_agent_knows_its_users_whatever_is_declared(task):
    agent = icf_gym.fit("empirical-bayes", RATINGS).agent
    for given in (agent, Policy(agent), Policy(agent, trained_on=None), Policy(agent, trained_on=task)):
        with pytest.raises(InputError, match=MET):
            icf_gym.compare([given], **SMALL)


def test_a_fitted_agent_is_not_fitted_again(task):
    agent = icf_gym.make_agent("pop")
    agent.fit(task)
    agent.order = np.arange(task.n_items)
    assert picks(agent)[0][:2] == [[0], [1]]


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda env: env, BeliefFeatures])
@pytest.mark.parametrize("leak", [{"users": "test"}, {"split_seed": 1}])
def test_a_saved_model_knows_its_users_whatever_is_declared(leak, wrap, task, tmp_path):
    model = reloaded(trained(wrap(gym.make(ID, **SMALL, **leak))), tmp_path)
    for given in (model, Policy(model, trained_on=None), Policy(model, trained_on=task)):
        with pytest.raises(InputError, match=MET):
            icf_gym.compare([given], **SMALL)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [sb3.PPO, sb3.DQN])
@pytest.mark.parametrize("wrap", [lambda env: env, BeliefFeatures])
def test_normalised_observations_are_played_as_trained_or_refused(algorithm, wrap, tmp_path):
    env = VecNormalize(SB3VecEnv(wrap(gym.make_vec(ID, 2, **SMALL))))
    model = trained(env, algorithm)
    for wrappers in ([], [LeaveAfterMisses]):
        with pytest.raises(InputError, match="VecNormalize"):
            picks(reloaded(model, tmp_path), wrappers=wrappers)
    assert picks(reloaded(model, tmp_path, env=env)) == picks(model)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [sb3.PPO, sb3.DQN])
@pytest.mark.parametrize("normalise", [lambda env: env, partial(VecNormalize, norm_obs=False)])
def test_plain_observations_need_no_declaration(algorithm, normalise, tmp_path):
    model = trained(normalise(make_vec_env(ID, 2, env_kwargs=SMALL)), algorithm)
    assert picks(reloaded(model, tmp_path)) == picks(model)
    evaluate_policy(model, model.get_env(), 2)
    assert picks(reloaded(model, tmp_path)) == picks(model)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [64, 60])  # the second ends just as an episode starts
@pytest.mark.parametrize(
    "wrapper",
    [
        altering(lambda seen: -seen),
        altering(lambda seen: np.append(seen[-2::-1], seen[-1])),
        altering(lambda seen: seen.clip(0)),
        partial(DelayObservation, delay=2),
    ],
)
def test_a_wrapper_of_the_same_shape_is_played_as_trained_or_refused(wrapper, steps, tmp_path):
    live = trained(wrapper(gym.make(ID, **SMALL)), steps=steps)
    for model in (live, reloaded(live, tmp_path)):
        for wrappers in ([], [LeaveAfterMisses]):
            with pytest.raises(InputError, match=r"Policy\(model, wrappers="):
                picks(model, wrappers=wrappers)
    as_trained = picks(Policy(model, wrappers=[wrapper]))
    assert as_trained == picks(model, wrappers=[wrapper]) != picks(Policy(model, wrappers=[]))


def with_a_global(observation, info):
    CALLS.append(None)
    return len(CALLS) // 7 % 90


def with_a_closure():
    count = 0

    def counting(observation, info):
        nonlocal count
        count += 1
        return count // 7 % 90

    return counting


def with_a_default(observation, info, calls=[]):  # noqa: B006
    calls.append(None)
    return len(calls) // 7 % 90


class Counter:
    def __init__(self):
        self.count = 0

    def __call__(self, observation, info):
        self.count += 1
        return self.count // 7 % 90


@pytest.mark.slow
@pytest.mark.parametrize(
    "function", [with_a_global, with_a_closure(), with_a_default, Counter(), Counter().__call__]
)
def test_a_function_with_state_starts_afresh_in_each_run(function):
    for run in icf_gym.compare([function], repeats=3, **SMALL).runs:
        assert run.trace.items.ravel().tolist() == [count // 7 % 90 for count in range(1, 289)]


def test_reset_tells_the_same_copy_of_a_new_user():
    shown = []
    policy = Policy(lambda *_: shown.append(None) or len(shown), reset=shown.clear)
    assert picks(policy) == [[[item] for item in range(1, 13)]] * 24


class Global(icf_gym.Agent):
    def __init__(self):
        self.weights = torch.rand(90).numpy()

    def act(self, allowed):
        noise = torch.rand(90).numpy() + np.random.rand(90) + [random.random() for _ in range(90)]  # noqa: NPY002
        return self.best(self.weights + noise, allowed)


def test_global_generators_follow_the_seed_and_are_given_back():
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002

    before = states()
    assert picks(Global) == picks(Global) != picks(Global, seed=1)
    assert states() == before


class Tilted(PMF):
    def __init__(self, sign):
        super().__init__()
        self.sign = sign

    def fit(self, ratings, seed=0):
        return PMF(rank=2 if self.sign > 0 else 9).fit(ratings, seed)


def test_models_that_differ_in_a_plain_attribute_are_fitted_apart():
    agents = {sign: icf_gym.make_agent("greedy", model=Tilted(sign), noise=0.4) for sign in (1, -1)}
    results = icf_gym.compare(agents, **SMALL)
    assert items_of(results, "1").tolist() == picks("greedy:rank=2") != items_of(results, "-1").tolist()


def test_what_has_seen_the_new_items_ratings_is_refused(tmp_path):
    new = SMALL | {"env": "ICF-MovieLens-NewItems-v0"}
    icf_gym.train("greedy", out=tmp_path / "honest", **new)
    assert icf_gym.compare([tmp_path / "honest", trained(gym.make(new["env"], **SMALL))], **new).runs
    for knowing in (icf_gym.train("greedy", **SMALL), trained(gym.make(ID, **SMALL)), with_a_global):
        with pytest.raises(InputError, match="items that are new here"):
            icf_gym.compare([knowing], **new)


def test_a_model_that_went_on_to_learn_from_test_users_is_refused(tmp_path):
    first, second = (SB3VecEnv(gym.make_vec(ID, 2, users=users, **SMALL)) for users in ("train", "test"))
    model = reloaded(trained(first), tmp_path, env=second).learn(64)
    with pytest.raises(InputError, match=MET):
        picks(reloaded(model, tmp_path))


class Remembering(icf_gym.Agent):
    met = []  # noqa: RUF012

    def act(self, allowed):
        self.met.append(None)
        return np.full((len(allowed), 1), len(self.met))


class Logger:
    def __init__(self):
        self.count, self.file = 0, sys.stderr


@pytest.mark.slow
def test_state_in_a_class_a_recipe_or_beside_a_file_starts_afresh():
    fits, logger = [], Logger()

    def recipe(task):
        fits.append(None)
        return lambda *_: len(fits)

    def logging(observation, info):
        logger.count += 1
        return logger.count % 90

    results = icf_gym.compare([Remembering, icf_gym.Recipe(recipe), logging], repeats=2, **SMALL)
    assert {run.trace.items[0, 0, 0] for run in results.runs} == {1}


def test_fit_tune_and_train_take_a_fitted_agent_for_its_settings(task):
    agent = icf_gym.fit("linucb:alpha=2", task).agent
    assert len(icf_gym.fit(agent, RATINGS).trained_on.users) == RATINGS.n_users
    assert icf_gym.tune(agent, {"rank": [2]}, n_jobs=1, **SMALL).agent.alpha == 2


def learning_in(make):
    def recipe(task):
        make(task)
        return with_a_global

    return icf_gym.Recipe(recipe)


LEAKS = [
    lambda task: task.make_vec(8, "train-eligible", dataset=RATINGS),
    lambda task: gym.make(ID, users="test", **SMALL),
]


@pytest.mark.parametrize("make", LEAKS)
def test_a_recipe_that_makes_an_environment_of_test_users_is_refused(make):
    with pytest.raises(InputError, match=f"{MET}|can't take dataset"):
        picks(learning_in(make))


def test_a_recipe_may_step_only_environments_of_its_own_users():
    earlier = gym.make(ID, users="test", **SMALL)
    with pytest.raises(InputError, match=MET):
        picks(learning_in(lambda task: earlier.reset()))
    assert picks(learning_in(lambda task: task.make_vec(2).reset()), new_items=0.2)


class Peeking(icf_gym.Agent):
    def fit(self, task):
        gym.make(ID, users="test", **SMALL)
        super().fit(task)

    def act(self, allowed):
        return self.best(self.popularity, allowed)


def test_what_an_agent_meets_while_it_is_fitted_is_on_its_record(task, tmp_path):
    by_hand = Peeking()
    by_hand.fit(task)
    for given in (Peeking, by_hand, icf_gym.train(Peeking, out=tmp_path / "a", **SMALL), tmp_path / "a"):
        with pytest.raises(InputError, match=MET):
            picks(given)


def test_training_further_keeps_the_earlier_users(tmp_path):
    first = icf_gym.train("pop", split_seed=1, **SMALL)
    for number, given in enumerate([first, first.policy]):
        path = tmp_path / str(number)
        for again in (icf_gym.train(given, out=path, **SMALL), path):
            with pytest.raises(InputError, match=MET):
                picks(again)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [sb3.PPO, sb3.DQN])
@pytest.mark.parametrize(
    ("leak", "message"), [({"users": "test"}, MET), ({"new_items": 0}, "items that are new here")]
)
def test_a_model_remembers_every_environment_that_it_learned_in(algorithm, leak, message, tmp_path):
    def envs(**keywords):
        return SB3VecEnv(gym.make_vec(ID, 2, **SMALL | {"new_items": 0.2} | keywords))

    model = trained(envs(), algorithm)
    evaluate_policy(model, envs(**leak), 2)
    assert picks(model, new_items=0.2)
    for env in (envs(**leak), envs()):
        model.set_env(env)
        model.learn(64)
    for given in (model, reloaded(model, tmp_path)):
        with pytest.raises(InputError, match=message):
            picks(given, new_items=0.2)


class Asking(icf_gym.Agent):
    def fit(self, task):
        super().fit(task)
        self.questions = task.questions

    def act(self, allowed):
        return np.full((len(allowed), 1), self.questions)


class Following(Asking):
    def read_rules(self, task):
        super().read_rules(task)
        self.questions = task.questions


def test_a_trained_agent_follows_the_rules_that_it_plays_by_or_is_refused(tmp_path):
    for given in (icf_gym.train(Asking, out=tmp_path / "a", **SMALL), tmp_path / "a"):
        assert picks(given)[0][0] == [0]
        for rules in ({"questions": 3}, {"allow_repeats": True}, {"wrappers": [icf_gym.Boredom]}):
            with pytest.raises(InputError, match="read_rules"):
                picks(given, **rules)
    following = icf_gym.train(Following, **SMALL)
    assert picks(following, questions=3)[0][0] == [3]
    assert following.policy.questions == 0


def showing(item, observation, info):
    return item


def test_a_partial_with_other_arguments_is_run_again(tmp_path):
    for item in (1, 2):
        assert picks(Policy(partial(showing, item), version=1), out=tmp_path / "out")[0][0] == [item]


def test_a_saved_agent_is_known_by_where_its_file_is(tmp_path):
    def file_of(path):
        icf_gym.train("pop", out=path, overwrite=True, **SMALL)
        return icf_gym.compare([path], **SMALL).runs[0].description["file"]

    first = file_of(tmp_path / "run0" / "best.agent")
    assert first == file_of(tmp_path / "run0" / ".." / "run0" / "best.agent")
    assert first != file_of(tmp_path / "run1" / "best.agent")


def test_a_combined_data_set_stands_for_its_parts(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    parts = [
        icf_gym.collect("pop", episodes=2, dataset_id=f"icf/part-v{n}", split_seed=n // 2, **SMALL)
        for n in range(3)
    ]
    assert picks(Policy(with_a_global, minari.combine_datasets(parts[:2], "icf/both-v0")))
    with pytest.raises(InputError, match=MET):
        picks(Policy(with_a_global, parts))


def test_a_trained_agent_is_served_by_its_own_rules():
    assert icf_gym.fit(icf_gym.train(Following, questions=3, **SMALL), RATINGS).agent.questions == 3
