"""Questions, new items, repeats and boredom."""

from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import data_equivalence

import icf_gym
from helpers import RATINGS, SMALL, InOrder, by_hand, first_allowed, items_of, mean_of, ratings_of, scores_of
from icf_gym import Boredom, InputError

BOREDOM, NEW_ITEMS = "ICF-MovieLens-Boredom-v0", "ICF-MovieLens-NewItems-v0"
GENRES = pd.DataFrame({"item": range(5), "genres": ["a", "b", "a|c", "", "c"]})
TINY = {
    "dataset": ratings_of([(1, 0, 5), (1, 1, 4), (1, 2, 5), (1, 3, 1), (2, 4, 3)], items=GENRES),
    "users": [1],
    "horizon": 5,
}


def steps(env, actions):
    env.reset()
    return [env.step(action) for action in actions]


def test_questions_are_answered_and_use_up_items_but_count_nowhere():
    played = steps(gym.make("ICF-Synthetic-v0", questions=2, **TINY), [0, 1, 0, 2])
    assert [(step[1], step[4]["rating"]) for step in played] == [(0, 5), (0, 4), (0, 0), (1, 5)]
    results = icf_gym.compare([InOrder], questions=2, **TINY)
    assert results.summary(5)["mean"].tolist() == pytest.approx([1, 1 / 3, 0.5, 3, 1, 5])
    assert mean_of(results, "oracle") == mean_of(results, "oracle", "return") == 3
    with pytest.raises(InputError, match="questions must be a whole number from 0 to 4"):
        gym.make("ICF-Synthetic-v0", questions=5, **TINY)


def test_repeats_are_paid_each_time_but_not_within_a_slate():
    keywords = TINY | {"allow_repeats": True, "slate_size": 2, "horizon": 9}
    env = gym.make("ICF-Synthetic-v0", **keywords)
    played = steps(env, [[0, 1], [0, 1], [0, 0]])
    assert [step[1] for step in played] == [2, 2, 1]
    assert played[-1][4]["action_mask"].all() and played[-1][0] in env.observation_space
    assert played[-1][0][:2].tolist() == pytest.approx([1, 0.8])
    assert mean_of(icf_gym.compare(["pop"], **keywords), "oracle") == 18


@pytest.mark.parametrize(
    ("rule", "actions", "leaves"),
    [
        ({}, [0, 1, 3, 2], True),
        ({"window": 2}, [0, 1, 3, 2], False),
        ({}, [3, 3, 3], False),
        ({}, [1, 1], True),
        ({"tolerance": 1}, [0, 2, 4], False),
        ({"tolerance": 1}, [0, 2, 0], True),
        ({"slate_size": 2, "horizon": 2}, [[2, 4]], True),
    ],
)
def test_who_leaves(rule, actions, leaves):
    played = steps(gym.make(BOREDOM, **TINY | rule), actions)
    assert [step[2] for step in played] == [step[4]["left"] for step in played]
    assert [step[2] for step in played] == [False] * (len(actions) - 1) + [leaves]


def test_the_step_that_bores_is_paid_and_observed():
    env = Boredom(gym.make("ICF-Synthetic-v0", **TINY))
    observation, reward, *_ = steps(env, [0, 2])[-1]
    assert reward == 1 and observation[-3:].tolist() == [0.5, 0, 0.25]
    assert (env.unwrapped.task.boredom.window, env.unwrapped.task.boredom.tolerance) == (4, 0)
    with pytest.raises(InputError, match="is over"):
        env.step(1)
    with pytest.raises(InputError, match="needs genres"):
        gym.make(BOREDOM, **TINY | {"dataset": TINY["dataset"].to_frame()})


def test_boredom_scores_alike_natively_one_by_one_and_by_hand():
    keywords = SMALL | {"window": 1}
    expected = by_hand(gym.make(BOREDOM, users="test", **keywords), first_allowed)
    assert scores_of(icf_gym.compare([InOrder], BOREDOM, **keywords)) == pytest.approx(expected)
    native, single = (
        icf_gym.compare(["linucb"], BOREDOM, wrappers=w, **keywords) for w in ([], [gym.Wrapper])
    )
    assert native.steps().equals(single.steps()) and len(set(native.steps().groupby("user").size())) > 2


class Spy(InOrder):
    seen = None

    def fit(self, task):
        super().fit(task)
        inner = task.holdout(5)
        Spy.seen = [task.train.toarray(), task.popularity, task.eligible_users, task.ratings.fingerprint]
        Spy.seen += [whole_episodes(envs) for envs in (task.make_vec(8), inner.make_vec(5, "validation"))]
        Spy.seen += [inner.new_items, inner.train.toarray()]
        assert inner.new_items.sum() == 22 and not (inner.new_items & task.new_items).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keywords", "horizon"),
    [
        ({}, 12),
        ({"new_items": 0.5}, 6),
        ({"new_items": 0.5, "questions": 4}, 8),
        ({"new_items": 0.5, "wrappers": [partial(icf_gym.TasteDrift, switch_step=8)]}, 12),
    ],
)
def test_tuning_shortens_episodes_in_step_with_the_catalogue(keywords, horizon):
    class Timed(InOrder):
        def __init__(self, unused=0):
            self.unused = unused

        def reset(self, n_users, rng):
            assert self.horizon == horizon
            super().reset(n_users, rng)

    tuning = icf_gym.tune(Timed, {"unused": [0, 1]}, folds=2, n_jobs=1, **SMALL | {"horizon": 12} | keywords)
    assert len(tuning.table) == 2


def whole_episodes(envs):
    envs.reset(seed=0)
    return [envs.step(np.full(envs.num_envs, item)) for item in range(90)]


@pytest.mark.slow
@pytest.mark.parametrize("variant", [{}, {"truth": "simulated"}, {"wrappers": [icf_gym.TasteDrift]}])
def test_withheld_ratings_change_nothing_that_can_be_seen(variant):
    keywords = SMALL | {"horizon": 90}
    env = gym.make(NEW_ITEMS, **keywords).unwrapped
    frame = RATINGS.to_frame()
    withheld = frame["user"].isin(env.user_ids) & frame["item"].isin(env.item_ids[env.task.new_items])
    assert withheld.sum() > 1000 and env.task.new_items.sum() == 45
    seen = []
    for data in (frame, frame.assign(rating=frame["rating"].mask(withheld, 6 - frame["rating"]))):
        icf_gym.compare([Spy], NEW_ITEMS, **keywords | variant | {"dataset": data})
        rules = keywords | {"dataset": data, "truth": variant.get("truth", "replay")}
        made = [gym.make_vec(NEW_ITEMS, 8, users=users, **rules) for users in ("train", "train-eligible")]
        seen.append([*Spy.seen, *map(whole_episodes, made)])
    assert data_equivalence(*seen, exact=True)


class Counting(InOrder):
    n_waves = -1

    def reset(self, n_users, rng):
        self.n_waves += 1

    def act(self, allowed):
        return np.full((len(allowed), 1), self.n_waves)


def test_users_come_in_waves_and_nothing_carries_over():
    for run in icf_gym.compare([Counting], NEW_ITEMS, splits=2, repeats=2, **SMALL).runs:
        assert run.trace.items[:, 0, 0].tolist() == [0] * 10 + [1] * 10 + [2] * 4


def test_the_variants_go_together():
    keywords = SMALL | {"questions": 2, "new_items": 0.3, "slate_size": 2, "wrappers": [icf_gym.TasteDrift]}
    results = icf_gym.compare(["greedy", "diverse"], BOREDOM, window=1, **keywords)
    assert mean_of(results, "diverse", "length") == 12 > mean_of(results, "greedy", "length")
    assert mean_of(results, "diverse", step=2) == 0 < mean_of(results, "diverse") < mean_of(results, "oracle")
    assert items_of(results, "diverse").min() >= 0


TIMED = [(1, 0, 5, 30), (1, 1, 1, 20), (1, 2, 4, 10), (1, 3, 5, 40), (2, 4, 3, 0)]


def test_a_warm_users_earliest_ratings_are_revealed_and_count_nowhere():
    keywords = {"dataset": ratings_of(TIMED), "users": [1], "horizon": 3, "warm_start": 2}
    env = gym.make("ICF-Synthetic-v0", **keywords)
    observation, info = env.reset()
    assert (info["warm_item"].tolist(), info["warm_rating"].tolist()) == ([2, 1], [4, 1])
    assert info["action_mask"].tolist() == [1, 0, 0, 1, 1]
    assert observation.tolist() == pytest.approx([0, 0.2, 0.8, 0, 0, 0])
    assert env.step(2)[1] == 0
    results = icf_gym.compare([InOrder], **keywords)
    assert mean_of(results, "InOrder", "recall") == 1 and mean_of(results, "oracle") == 2
    with pytest.raises(InputError, match="more than the 1 ratings of user 2"):
        icf_gym.compare([InOrder], **keywords | {"users": [2]})


def test_without_times_the_seed_picks_what_is_revealed():
    keywords = {"dataset": RATINGS.to_frame().iloc[:, :3], "users": [1, 2], "warm_start": 5, "horizon": 2}

    def revealed(**changes):
        env = gym.make("ICF-Synthetic-v0", **keywords | changes)
        return env.reset(options={"user": 2})[1]["warm_item"].tolist()

    assert revealed() == revealed(users=[2]) != revealed(split_seed=1)


@pytest.mark.parametrize("wrappers", [[], [gym.Wrapper]])
def test_agents_learn_from_what_is_revealed(wrappers):
    results = icf_gym.compare(["empirical-bayes"], warm_start=7, slate_size=2, wrappers=wrappers, **SMALL)
    env = gym.make("ICF-Synthetic-v0", users="test", **SMALL).unwrapped
    recommender = icf_gym.fit("empirical-bayes", env.task)
    earliest = RATINGS.to_frame().sort_values("timestamp", kind="stable").groupby("user").head(7)
    for user, first in zip(env.user_ids, items_of(results)[:, 0, 0], strict=True):
        answers = earliest[earliest["user"] == user].set_index("item")["rating"]
        assert recommender.recommend(answers, k=1)[0].item == env.item_ids[first]
