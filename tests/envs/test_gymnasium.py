"""The environments as Gymnasium expects them."""

import copy
import inspect
import pickle
import pydoc
import re
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import (
    DelayObservation,
    FrameStackObservation,
    NormalizeObservation,
    RecordEpisodeStatistics,
)

from helpers import SMALL
from icf_gym import BeliefFeatures, Boredom, InputError, RecommendationEnv, TasteDrift
from icf_gym.keywords import KEYWORDS
from icf_gym.registration import ENVIRONMENTS

SHORT = SMALL | {"horizon": 4}
VARIANTS = [
    ("ICF-Synthetic-v0", {}),
    ("ICF-Synthetic-v0", {"slate_size": 3, "reward": "ndcg", "observation": "history"}),
    ("ICF-MovieLens-Drift-v0", {"reward": "rating"}),
    ("ICF-MovieLens-Drift-v0", {"slate_size": 2, "reward": "ndcg"}),
    ("ICF-MovieLens-Simulated-v0", {"reward": "rating", "allow_repeats": True}),
    ("ICF-MovieLens-Onboarding-v0", {"questions": 2, "slate_size": 2}),
    ("ICF-MovieLens-NewItems-v0", {}),
    ("ICF-MovieLens-Drift-v0", {"warm_start": 3, "observation": "history"}),
    ("ICF-MovieLens-Boredom-v0", {}),
    ("ICF-MovieLens-Boredom-v0", {"slate_size": 2, "window": 3, "tolerance": 1, "allow_repeats": True}),
]
pytestmark = pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")


@pytest.mark.parametrize("name", ENVIRONMENTS)
@pytest.mark.parametrize("keywords", [{}, {"slate_size": 3}, {"observation": "history"}])
def test_check_env(name, keywords):
    if "cut" in gym.spec(name).kwargs:  # the id's own date is outside this data
        keywords = keywords | {"cut": 0.8, "min_ratings": 1}
    check_env(gym.make(name, **SHORT | keywords, questions=2))


@pytest.mark.slow
@pytest.mark.realdata("ml-100k", "jester")
@pytest.mark.parametrize(
    "name", [name for name in ENVIRONMENTS if not any(own in name for own in ("Each", "Netflix", "Kuai"))]
)
def test_check_env_with_the_ids_own_data(name):
    check_env(gym.make(name))


def assert_same_steps(native, sync, mode):
    assert data_equivalence(native.reset(seed=7), sync.reset(seed=7))
    sync.action_space.seed(0)
    for step in range(14):
        actions = sync.action_space.sample() % 9  # few items, so that repeats happen
        outcome = sync.step(actions)
        assert data_equivalence(native.step(actions), outcome)
        # A partial reset puts the environments out of phase with one another.
        resetting = np.array([step == 1, False, False]) | (outcome[2] & (mode is AutoresetMode.DISABLED))
        if resetting.any():
            options = {"reset_mask": resetting}
            assert data_equivalence(native.reset(options=options), sync.reset(options=dict(options)))
            assert "reset_mask" in options


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("name", "keywords"), VARIANTS)
def test_native_vector_equals_sync(name, keywords, mode):
    native = gym.make_vec(name, 3, autoreset_mode=mode, **SHORT, **keywords)
    sync = gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **SHORT, **keywords)
    assert_same_steps(native, sync, mode)


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "wrapper",
    [
        BeliefFeatures,
        TasteDrift,
        lambda env: BeliefFeatures(Boredom(env)),
        lambda env: Boredom(BeliefFeatures(env)),
    ],
)
@pytest.mark.parametrize("slate_size", [1, 2])
def test_vector_wrappers_equal_single_ones(wrapper, mode, slate_size):
    keywords = SHORT | {"slate_size": slate_size, "warm_start": 2 * (slate_size - 1)}
    native = wrapper(gym.make_vec("ICF-Synthetic-v0", 3, autoreset_mode=mode, **keywords))
    sync = gym.make_vec("ICF-Synthetic-v0", 3, "sync", {"autoreset_mode": mode}, [wrapper], **keywords)
    assert_same_steps(native, sync, mode)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_vector_env(context):
    processes = gym.make_vec("ICF-MovieLens-Drift-v0", 3, "async", {"context": context}, **SHORT)
    assert_same_steps(gym.make_vec("ICF-MovieLens-Drift-v0", 3, **SHORT), processes, AutoresetMode.NEXT_STEP)
    processes.close()


def test_seating_chosen_users():
    env = gym.make_vec("ICF-Synthetic-v0", 2, users="test", **SHORT)
    users = env.user_ids[[5, 2]].tolist()
    assert env.reset(options={"users": users})[1]["user"].tolist() == users
    with pytest.raises(InputError, match="not among"):
        env.reset(options={"users": [users[0], -1]})


def test_standard_wrappers():
    env = FrameStackObservation(
        NormalizeObservation(RecordEpisodeStatistics(gym.make("ICF-Synthetic-v0", **SHORT))), 2
    )
    _, info = env.reset(seed=0)
    total = 0
    for _ in range(4):
        observation, reward, _, _, info = env.step(env.action_space.sample(mask=info["action_mask"]))
        total += reward
    assert observation.shape == (2, SMALL["dataset"].n_items + 1)
    assert (info["episode"]["r"], info["episode"]["l"]) == (total, 4)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("wrapper", [TasteDrift, BeliefFeatures])
def test_copies_carry_on_independently(duplicate, wrapper):
    env = wrapper(gym.make("ICF-Synthetic-v0", **SHORT))
    env.reset(seed=0)
    env.step(1)
    twin = duplicate(env)
    for action in (2, 3, 1):
        assert data_equivalence(env.step(action), twin.step(action))
    assert data_equivalence(env.reset(), twin.reset())


@pytest.mark.slow
def test_importing_and_making_load_nothing_heavy():
    script = (
        "import sys, gymnasium; gymnasium.make('icf_gym:ICF-Synthetic-v0').reset(); import icf_gym.cli;"
        "print(*{'torch', 'pandas', 'matplotlib', 'scipy', 'pyarrow', 'flask', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize("slate_size", [1, 3])
@pytest.mark.parametrize("wrapper", [gym.Wrapper, BeliefFeatures, TasteDrift])
def test_sampling_from_the_mask_never_repeats(slate_size, wrapper):
    keywords = SMALL | {"slate_size": slate_size, "horizon": 90 // slate_size}
    single, vector = gym.make("ICF-Synthetic-v0", **keywords), gym.make_vec("ICF-Synthetic-v0", 3, **keywords)
    for env in (
        (single, vector) if wrapper is gym.Wrapper else (wrapper(copy.deepcopy(single)), wrapper(vector))
    ):
        _, info = env.reset(seed=0)
        for _ in range(keywords["horizon"]):
            assert (env.action_masks()[..., :90] == info["action_mask"]).all()
            *_, info = env.step(env.action_space.sample(mask=info["action_mask"]))
        assert not info["action_mask"].any()


def test_belief_features_refuse_to_undo_a_delay():
    env = BeliefFeatures(DelayObservation(gym.make("ICF-Synthetic-v0", **SHORT), 5))
    env.reset()
    with pytest.raises(InputError, match="Put that wrapper outside"):
        env.step(0)


def test_a_misspelt_keyword_is_never_ignored():
    RecommendationEnv(**SHORT)
    with pytest.raises(InputError, match=r"'horzon'\. Did you mean 'horizon'"):
        RecommendationEnv(**SHORT, horzon=3)


def test_help_names_every_keyword():
    text = pydoc.render_doc(RecommendationEnv, renderer=pydoc.plaintext)
    for name in ("dataset", "columns", "test_users", "users", "warm_start", "allow_repeats"):
        assert f"{name}: {KEYWORDS[name].help}" in text
    assert inspect.signature(RecommendationEnv).parameters["min_ratings"].default == 121


@pytest.mark.parametrize("mode", list(AutoresetMode)[:2])
@pytest.mark.parametrize("name", ["ICF-Synthetic-v0", "ICF-MovieLens-Boredom-v0"])
def test_max_episode_steps_truncates_as_in_single_environments(name, mode):
    keywords = SMALL | {"max_episode_steps": 2}
    native = gym.make_vec(name, 3, autoreset_mode=mode, **keywords)
    singles = gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **keywords)
    assert data_equivalence(native.reset(seed=0)[0], singles.reset(seed=0)[0])
    n_truncated = 0
    for actions in np.random.default_rng(0).integers(90, size=(12, 3)):
        outcome = native.step(actions)
        assert data_equivalence(outcome[:4], singles.step(actions)[:4])
        n_truncated += outcome[3].sum()
    assert n_truncated


@pytest.mark.parametrize("wrapper", [Boredom, BeliefFeatures])
def test_the_advice_for_other_vector_environments_works(wrapper):
    others = gym.make_vec("ICF-Synthetic-v0", 2, "async", **SHORT)
    with pytest.raises(InputError, match=r"gym\.make_vec\(.*?\)") as error:
        wrapper(others)
    others.close()
    names = {"gym": gym, "id": "ICF-Synthetic-v0", "n": 2, "Boredom": Boredom}
    advised = eval(re.search(r"gym\.make_vec\(.*?\)", str(error.value))[0], names)
    advised = advised if wrapper is Boredom else wrapper(advised)
    assert advised.reset(seed=0)[0].shape[1] != 601


def test_a_task_makes_the_boredom_that_it_tells_of():
    wrapped = Boredom(gym.make("ICF-Synthetic-v0", **SHORT), window=2)
    for env in (
        wrapped,
        Boredom(RecommendationEnv(**SHORT), 2),
        gym.make("ICF-MovieLens-Boredom-v0", window=2, **SHORT),
    ):
        task = env.unwrapped.task
        for some in (task, task.holdout(3)):
            made = some.make_vec(4)
            assert made.unwrapped.task.boredom.window == some.boredom.window == 2
            assert made.single_observation_space == env.observation_space


def test_a_subclass_of_a_wrapper_is_vectorised_unless_it_overrides():
    class Same(Boredom):
        pass

    class Changed(Boredom):
        def step(self, action):
            return super().step(0)

    assert "left" in Same(gym.make_vec("ICF-Synthetic-v0", 2, **SHORT)).reset()[1]
    with pytest.raises(InputError, match='"sync"'):
        Changed(gym.make_vec("ICF-Synthetic-v0", 2, **SHORT))
    assert "left" in gym.make_vec("ICF-Synthetic-v0", 2, "sync", wrappers=[Changed], **SHORT).reset()[1]


def test_a_task_makes_environments_on_no_other_data(task):
    with pytest.raises(InputError, match="can't take dataset"):
        task.make_vec(2, dataset=SMALL["dataset"])


def test_without_copies_the_steps_are_the_same_but_read_only():
    lent, copied = (gym.make_vec("ICF-Synthetic-v0", 3, copy=copies, **SHORT) for copies in (False, True))
    lent.reset(seed=0)
    copied.reset(seed=0)
    for action in range(12):
        step = lent.step([action] * 3)
        assert data_equivalence(step, copied.step([action] * 3), exact=True)
        assert not step[0].flags.writeable and not step[4]["action_mask"].flags.writeable


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_stable_baselines_refuses_observations_that_a_step_overwrites(mode):
    from icf_gym.wrappers.sb3 import SB3VecEnv

    keywords = {"vector_kwargs": {"copy": False}} if mode == "sync" else {"copy": False}
    with pytest.raises(InputError, match="without copy=False"):
        SB3VecEnv(gym.make_vec("ICF-Synthetic-v0", 2, mode, **keywords, **SHORT))


def test_boredom_leaves_the_environment_beneath_handing_out_copies():
    env = Boredom(gym.make_vec("ICF-Synthetic-v0", 2, **SHORT))
    env.reset(seed=0)
    for observations in (env.step([0, 0])[0], env.unwrapped.step([1, 1])[0]):
        assert not np.shares_memory(observations, env.unwrapped.episodes.observations)
