"""Onboarding v1, new items v1 and the handover."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import icf_gym
from helpers import RATINGS, SMALL, InOrder, by_hand, first_allowed, mean_of, ratings_of, scores_of
from icf_gym import InputError, Policy, TasteDrift

ONBOARDING, NEW_ITEMS, HANDOVER = (
    f"ICF-MovieLens-{n}" for n in ("Onboarding-v1", "NewItems-v1", "Handover-v0")
)
SIZES = {ONBOARDING: SMALL | {"questions": 5}, NEW_ITEMS: SMALL, HANDOVER: SMALL}
STARS = RATINGS.matrix().toarray()


@pytest.mark.parametrize("mode", list(AutoresetMode)[:2])
@pytest.mark.parametrize("changes", [{}, {"slate_size": 2, "observation": "history", "reward": "ndcg"}])
@pytest.mark.parametrize("name", SIZES)
def test_each_is_a_gymnasium_environment_whose_vector_form_equals_sync(name, changes, mode):
    keywords = SIZES[name] | changes
    check_env(gym.make(name, **keywords).unwrapped, skip_render_check=True)
    native = gym.make_vec(name, 3, autoreset_mode=mode, **keywords)
    singles = gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **keywords)
    assert data_equivalence(native.reset(seed=0), singles.reset(seed=0))
    native.action_space.seed(0)
    for _ in range(30):
        actions = native.action_space.sample()
        assert data_equivalence(native.step(actions), singles.step(actions))


@pytest.mark.parametrize("name", SIZES)
def test_compare_scores_what_a_plain_loop_is_paid_and_nothing_beats_the_oracle(name):
    results = icf_gym.compare([Policy(first_allowed, None)], name, **SIZES[name])
    _, paid, length = by_hand(gym.make(name, users="test", **SIZES[name]), first_allowed)
    assert scores_of(results) == pytest.approx([paid, paid, length])
    assert 0 < paid < mean_of(results, "oracle")


@pytest.mark.parametrize("seed", [0, 3])
def test_questions_come_from_one_half_and_the_list_is_answered_at_the_end(seed):
    env = gym.make(ONBOARDING, split_seed=seed, **SIZES[ONBOARDING])
    askable = np.isin(np.arange(90), np.random.RandomState(seed).permutation(90)[:45])
    task = env.unwrapped.task
    assert (task.question_items == askable).all()
    assert (task.holdout(5).make_vec(1).reset()[1]["action_mask"][0] == askable).all()
    _, info = env.reset(seed=1)
    stars = STARS[info["user"] - 1]
    assert (info["action_mask"] == askable).all()
    listed = np.flatnonzero(~askable)[np.argsort(-stars[~askable])[:7]]
    assert env.step(listed[0])[4]["repeated"]  # outside the mask, so it is wasted but not used up
    for item in np.flatnonzero(askable)[:4]:
        before, reward, _, _, info = env.step(item)
        assert (reward, info["rating"]) == (0, stars[item])
    assert (info["action_mask"] == ~askable).all()
    for item in listed[:-1]:
        observation, reward, _, _, info = env.step(item)
        assert (reward, info["rating"], info["rated"]) == (0, 0, False)
        assert (observation[:-1] == before[:-1]).all()
    observation, reward, is_over, _, _ = env.step(listed[-1])
    assert is_over and reward == np.count_nonzero(stars[listed] >= 4) > 0
    assert observation[listed] == pytest.approx(np.where(stars[listed], stars[listed] / 5, -1))


def test_an_agent_is_not_told_that_held_back_answers_were_misses():
    class Counting(InOrder):
        n_answers = 0

        def update(self, items, feedback):
            self.n_answers += 1
            assert self.n_answers <= 5

    assert icf_gym.compare([icf_gym.AgentWrapper(Counting())], ONBOARDING, **SIZES[ONBOARDING]).runs


def test_hidden_ids_are_nowhere_in_what_an_agent_sees_but_results_have_them():
    frame = RATINGS.to_frame()
    keywords = SMALL | {"dataset": frame.assign(item="secret" + frame["item"].astype(str))}
    env = gym.make(NEW_ITEMS, **keywords).unwrapped
    assert b"secret" not in pickle.dumps([env.task, env.task.items, env.item_ids, env.reset(), env.step(0)])
    plain, hidden = (
        icf_gym.compare(["most-liked"], name, splits=2, **keywords)
        for name in (NEW_ITEMS[:-1] + "0", NEW_ITEMS)
    )
    first = [results.steps().query("step == 1") for results in (plain, hidden)]
    assert first[0].equals(first[1])
    assert (plain.evaluated[1].popularity == hidden.evaluated[1].popularity).all()
    assert mean_of(plain, "oracle") == mean_of(hidden, "oracle")


def test_the_same_items_are_withheld_in_another_order():
    plain, hidden = (gym.make(name, **SMALL).unwrapped.task for name in (NEW_ITEMS[:-1] + "0", NEW_ITEMS))
    withheld = [task.items["title"][task.new_items].tolist() for task in (plain, hidden)]
    assert withheld[0] != withheld[1] and sorted(withheld[0]) == sorted(withheld[1])


def answers_of(env, user, item):
    env.reset(options={"user": user})
    return [env.step(item)[4]["rating"] for _ in range(env.unwrapped.scenario.rules.horizon)]


def test_the_account_passes_to_one_of_the_tenth_least_alike_in_the_middle_half():
    env = gym.make(HANDOVER, users="test", allow_repeats=True, **SMALL)
    group = env.unwrapped.user_ids
    has_rated = (STARS[group - 1] > 0) * 1.0
    cosines = has_rated @ has_rated.T / np.sqrt(np.outer(*[has_rated.sum(axis=1)] * 2))
    switches = set()
    for at, user in enumerate(group):
        by_step = np.array([answers_of(env, user, item) for item in range(90)]).T
        n_steps = np.count_nonzero((by_step == STARS[user - 1]).all(axis=1))
        (successor,) = np.flatnonzero((STARS[group - 1] == by_step[-1]).all(axis=1))
        assert (by_step[n_steps:] == by_step[-1]).all()
        assert cosines[at, successor] <= np.sort(cosines[at])[1] + 1e-9
        switches.add(n_steps)
    assert switches <= set(range(3, 10)) and len(switches) > 4


def test_a_handover_is_taste_drift_and_depends_only_on_the_user_and_the_seed():
    keywords = SMALL | {"users": "test", "allow_repeats": True}
    by_id, wrapped = (
        gym.make(HANDOVER, **keywords),
        TasteDrift(gym.make("ICF-Synthetic-v0", **keywords), to="another-user"),
    )
    users = by_id.unwrapped.user_ids
    assert [answers_of(by_id, user, 7) for user in users] == [
        answers_of(wrapped, user, 7) for user in users[::-1]
    ][::-1]
    assert wrapped.unwrapped.task.make_vec(2).unwrapped.truth == by_id.unwrapped.truth
    with pytest.raises(InputError, match="two users or more"):
        gym.make(HANDOVER, **SMALL | {"users": [1]})


def test_a_handovers_results_are_stored_and_drawn(tmp_path):
    results = icf_gym.compare(["pop"], HANDOVER, out=tmp_path / "run", **SMALL)
    assert icf_gym.Results.load(tmp_path / "run").summary().equals(results.summary())
    assert 0 < mean_of(results, "pop", "recall") < mean_of(results, "oracle", "recall")
    assert results.plot().lines


@pytest.mark.parametrize("n_envs", [None, 3])
def test_belief_features_learn_nothing_from_answers_that_are_held_back(n_envs):
    name, keywords = "ICF-MovieLens-Onboarding-v1", SMALL | {"questions": 2}
    env = icf_gym.BeliefFeatures(
        gym.make_vec(name, n_envs, **keywords) if n_envs else gym.make(name, **keywords)
    )
    (_, info), beliefs, are_held_back = env.reset(seed=0), [], []
    for _ in range(4):
        observation, *_, info = env.step(info["action_mask"].argmax(axis=-1))
        beliefs.append(observation[..., :-1])
        are_held_back.append(np.all(info["held_back"]))
    assert are_held_back == [False, False, True, True]
    assert not np.array_equal(beliefs[0], beliefs[1])
    assert np.array_equal(beliefs[1], beliefs[3])


@pytest.mark.parametrize("observation", ["feedback", "history"])
def test_a_list_that_ends_early_shows_nothing_of_the_user_before(observation):
    rows = [("long", item, 5) for item in range(6)] + [("short", item, 1) for item in range(2)]
    ratings = ratings_of([*rows, ("other", 0, 3)])
    rules = {"candidates": "answered", "one_list": True, "horizon": 6, "observation": observation}

    def last_observation(users):
        env = gym.make("ICF-MovieLens-v0", dataset=ratings, users=["long", "short"], **rules)
        for user in users:
            (_, info), is_over = env.reset(options={"user": user}), False
            while not is_over:
                seen, _, is_over, _, info = env.step(info["action_mask"].argmax())
        return seen

    alone = last_observation(["short"])
    assert np.array_equal(last_observation(["long", "short"]), alone)
    assert np.count_nonzero(np.isclose(alone, 0.2)) == 2  # the code of one star
