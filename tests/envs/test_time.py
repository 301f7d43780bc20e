"""The split by time."""

import pickle
from datetime import date

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import icf_gym
from helpers import SMALL, first_allowed, items_of, mean_of, ratings_of
from icf_gym import InputError, Policy

ID = "ICF-Synthetic-v0"
EVENTS = [
    *[("ann", "tea", 5, 1), ("ann", "tea", 5, 1), ("ann", "tea", 4, 2), ("ann", "jam", 5, 3)],
    *[("bob", "jam", 1, 4), ("bob", "oil", 5, 5)],
    *[("ann", "tea", 1, 10), ("ann", "tea", 5, 11), ("ann", "oil", 4, 12), ("cy", "rye", 5, 13)],
]
JAM, OIL, RYE, TEA = range(4)
TINY = {"dataset": ratings_of(EVENTS), "split": "time", "cut": 10, "horizon": 2, "users": "test"}


def orders(n_events=3000, seed=0):
    rng = np.random.default_rng(seed)
    users, items = rng.integers(80, size=n_events), rng.zipf(1.3, n_events) % 60
    columns = {"user": users, "item": items, "rating": rng.integers(1, 6, n_events)}
    return pd.DataFrame(columns | {"timestamp": 1_700_000_000 + 600 * rng.permutation(n_events)})


SHOP = {"dataset": icf_gym.load_ratings(orders()), "split": "time", "horizon": 6}


def test_events_are_kept_once_each_and_only_where_pairs_repeat(tmp_path):
    ratings = TINY["dataset"]
    assert (len(ratings), len(ratings.events)) == (6, 9)
    assert SMALL["dataset"].events is SMALL["dataset"]
    assert ratings_of(EVENTS[:2] + EVENTS[3:6]).repeats is None
    orders().to_csv(tmp_path / "orders.csv", index=False)
    cached = icf_gym.load_ratings(tmp_path / "orders.csv")
    assert cached.events == SHOP["dataset"].events != cached


@pytest.mark.parametrize(("keep", "pandas_way"), [("latest", "last"), ("highest", "max"), ("mean", "mean")])
def test_a_period_keeps_one_rating_to_a_pair_as_pandas_does(keep, pandas_way):
    frame, start, stop = orders(), 1_700_300_000, 1_701_200_000
    period = frame[frame["timestamp"].between(start, stop, "left")].sort_values("timestamp")
    expected = period.groupby(["user", "item"])["rating"].agg(pandas_way)
    found = icf_gym.load_ratings(frame, keep=keep).between(start, stop)
    assert found.values == pytest.approx(expected.to_numpy())
    assert len(found.events) == len(period)


def test_a_returning_user_comes_with_their_past_and_later_events_answer():
    env = gym.make(ID, **TINY)
    assert sorted(env.unwrapped.user_ids) == ["ann", "cy"]
    assert env.unwrapped.task.new_items.tolist() == [False, False, True, False]
    observation, info = env.reset(options={"user": "ann"})
    assert info["past"].counts() == {JAM: 1, TEA: 2}
    assert info["past"].times.tolist() == [3, 1, 2]
    assert observation.tolist() == pytest.approx([1, 0, 0, 0.8, 0])
    assert [env.step(item)[1] for item in (TEA, JAM)] == [1, 0]  # a hit only if she took it again
    assert len(env.reset(options={"user": "cy"})[1]["past"]) == 0


def test_without_offer_again_the_past_is_masked_and_out_of_every_metric():
    env = gym.make(ID, **TINY, offer_again=False)
    assert env.reset(options={"user": "ann"})[1]["action_mask"].tolist() == [0, 1, 1, 0]
    assert env.step(TEA)[1] == 0
    assert mean_of(icf_gym.compare(["pop"], **TINY, offer_again=False), "oracle", "recall") == 1


def test_offer_again_is_on_where_a_hundredth_of_the_past_repeats():
    assert gym.make(ID, **SHOP).unwrapped.task.rules.offer_again
    assert gym.make(ID, **SHOP | {"dataset": SMALL["dataset"]}).unwrapped.task.rules.offer_again is False


@pytest.mark.parametrize("cut", ["2023-11-30", date(2023, 11, 30), pd.Timestamp("2023-11-30 01:00+01:00")])
def test_a_cut_is_a_date_in_any_spelling(cut):
    assert gym.make(ID, **SHOP, cut=cut).unwrapped.task.cut == 1_701_302_400


def test_a_cut_is_a_share_of_the_events():
    assert len(gym.make(ID, **SHOP).unwrapped.task.ratings.events) == 2400


def test_splits_are_successive_cuts_that_share_out_the_later_events():
    frame = orders().sort_values("timestamp")
    results = icf_gym.compare(["pop"], **SHOP, splits=3)
    for split, start in enumerate([2400, 2600, 2800]):
        assert set(results.evaluated[split].users) == set(frame["user"][start : start + 200])


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(AutoresetMode)[:2])
@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        (ID, SHOP | {"slate_size": 2}),
        (ID, SHOP | {"offer_again": False, "users": "test"}),
        pytest.param("ICF-Retail-v0", {}, marks=pytest.mark.realdata("online-retail")),
        pytest.param("ICF-MovieLens-Timeline-v0", {}, marks=pytest.mark.realdata("ml-latest-small")),
    ],
)
def test_it_is_a_gymnasium_environment_whose_vector_form_equals_sync(name, keywords, mode):
    check_env(gym.make(name, **keywords).unwrapped, skip_render_check=True)
    native = gym.make_vec(name, 3, autoreset_mode=mode, **keywords)
    singles = gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **keywords)
    assert data_equivalence(native.reset(seed=0), singles.reset(seed=0))
    native.action_space.seed(0)
    for _ in range(45):
        actions = native.action_space.sample()
        assert data_equivalence(native.step(actions), singles.step(actions))


def all_that_training_sees(frame):
    keywords = SHOP | {"dataset": frame}
    env = gym.make(ID, **keywords)
    task = env.unwrapped.task
    seen = [
        pickle.dumps(task),
        icf_gym.tune("linucb", {"rank": [2, 4]}, n_jobs=1, **keywords).table.to_dict(),
    ]
    smaller = task.holdout(10)
    for envs in (gym.make_vec(ID, 80, **keywords), task.make_vec(80), smaller.make_vec(10, "validation")):
        seen += [envs.reset(seed=0), *(envs.step(np.full(envs.num_envs, item)) for item in range(6))]
    return seen


@pytest.mark.slow
def test_no_rating_after_the_cut_changes_what_training_sees():
    frame = orders()
    is_later = frame["timestamp"].rank() > 2400
    changed = frame.assign(rating=frame["rating"].where(~is_later, 6 - frame["rating"]))
    changed.loc[is_later, "item"] = frame["item"][is_later].to_numpy()[::-1]
    assert data_equivalence(all_that_training_sees(frame), all_that_training_sees(changed), exact=True)
    changed.loc[~is_later, "rating"] = 6 - frame["rating"]
    assert not data_equivalence(all_that_training_sees(frame)[1:], all_that_training_sees(changed)[1:])


def test_whatever_has_learned_from_later_events_is_refused(tmp_path):
    def peeking(task):
        gym.make(ID, users="test", **SHOP)
        return "pop"

    icf_gym.train("pop", out=tmp_path / "honest", **SHOP)
    honest = [tmp_path / "honest", icf_gym.train("greedy", **SHOP, cut=0.5), Policy(first_allowed, None)]
    assert len(icf_gym.compare(honest, **SHOP).runs) == 3
    by_user = icf_gym.train("pop", dataset=SHOP["dataset"], test_users=5, min_ratings=1, horizon=6)
    for knowing in (icf_gym.train("pop", **SHOP, cut=0.81), by_user, first_allowed, icf_gym.Recipe(peeking)):
        with pytest.raises(InputError, match="events after the cut"):
            icf_gym.compare([knowing], **SHOP)


class Habit(icf_gym.Agent):
    def recall(self, past):
        self.counts = past.events.matrix(np.ones(len(past.events))).toarray()

    def act(self, allowed):
        return self.best(self.counts, allowed)


class Unchanged(gym.Wrapper):
    pass


@pytest.mark.parametrize("wrappers", [[], [Unchanged]])
@pytest.mark.parametrize("agent", [Habit(), icf_gym.AgentWrapper(Habit())])
def test_an_agent_is_told_the_past(agent, wrappers):
    results = icf_gym.compare([agent], wrappers=wrappers, **TINY | {"users": ["ann"]})
    assert items_of(results).ravel().tolist() == [TEA, JAM]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dataset": SMALL["dataset"].to_frame().iloc[:, :3]}, "needs timestamps"),
        ({"dataset": SMALL["dataset"].to_frame().assign(timestamp=5)}, "the same time"),
        ({"cut": "1999-01-01"}, "no events before the cut at 1999-01-01. They run from 2023-11-14"),
        ({"cut": "2031-01-01"}, "no events to test on after"),
        ({"cut": 0.5, "until": 0.4}, "no events to test on after"),
        ({"min_ratings": 59}, "Nobody has events on 59 items"),
        ({"split": "random", "cut": 0.5}, "Only a split by time takes cut"),
        ({"users": "train"}, "on the past that they learn from"),
        ({"cut": 0.999, "splits": 9}, "Too few different times"),
    ],
)
def test_each_mistake_has_a_remedy_that_works(changes, cause):
    keywords = SHOP | {"min_ratings": 1, "test_users": 20} | changes
    with pytest.raises(InputError, match=cause) as error:
        icf_gym.compare(["pop"], **keywords)
    assert icf_gym.compare(["pop"], **keywords | error.value.remedies[0].keywords).runs


@pytest.mark.parametrize(
    ("name", "n_eligible", "first"),
    [
        pytest.param(
            "ICF-Retail-v0", 1909, [17436, 14866, 16200], marks=pytest.mark.realdata("online-retail")
        ),
        pytest.param(
            "ICF-MovieLens-Timeline-v0", 177, [212, 528, 248], marks=pytest.mark.realdata("ml-latest-small")
        ),
    ],
)
def test_the_ids_draw_the_protocols_users(name, n_eligible, first):
    env = gym.make(name, users="test").unwrapped
    assert (env.scenario.n_eligible, env.user_ids[:3].tolist()) == (n_eligible, first)
