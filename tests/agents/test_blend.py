"""`blend`: its maths, what it learns, and what serving needs of it."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import icf_gym
from helpers import RATINGS, mean_of
from icf_agents import Blend, BuyAgain, Trending
from icf_agents.blend.rehearsal import Lesson, regress
from icf_gym.packing import pack

N_ITEMS = 60


def shop(loyal, n_users=150, n_days=20):
    """Each day some users buy. The loyal mostly buy from five items of their own; the others never repeat."""
    rng, rows = np.random.default_rng(0), []
    for user in range(n_users):
        order = rng.permutation(N_ITEMS)
        for day in np.flatnonzero(rng.random(n_days) < 0.6):
            item = order[rng.integers(5)] if loyal and rng.random() < 0.8 else order[5 + day]
            rows.append((user, item, 1_700_000_000 + 86_400 * day + user))
    return pd.DataFrame(rows, columns=["user", "item", "timestamp"])


def by_time(frame, **keywords):
    return {"dataset": frame, "split": "time", "offer_again": True, "horizon": 5} | keywords


def task_of(frame, **keywords):
    return gym.make("ICF-Synthetic-v0", **by_time(frame, **keywords)).unwrapped.task


def met(agent, past):
    agent.reset(past.n_users, np.random.default_rng(0))
    agent.recall(past)
    return agent


def fitted(task):
    agent = Blend()
    agent.fit(task)
    return agent


def test_the_regression_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    situations, terms = rng.normal(size=(4000, 2)), rng.normal(size=(4000, 60, 3))
    situations[:, 0] = terms[..., 0] = 1
    products = (terms[..., None] * situations[:, None, None]).reshape(4000, 60, 6)
    hits = rng.random((4000, 60)) < expit(products @ [-1, 0.3, 0.8, -0.4, 0, 0.5])
    allowed = rng.random(hits.shape) < 0.8
    weights = regress([Lesson(situations, terms, hits & allowed, allowed)], dict.fromkeys("abc", np.zeros(2)))
    expected = sm.Logit(hits[allowed], products[allowed]).fit(disp=False).params
    assert np.concatenate(list(weights.values())) == pytest.approx(expected, abs=0.01)


def test_the_scores_are_the_terms_that_it_learns_from():
    task = task_of(shop(loyal=True))
    agent = met(fitted(task), task.ratings)
    shown = np.tile([3, 7], (task.ratings.n_users, 1))
    agent.update(shown, task.ratings.scale.feedback(np.ones(shown.shape), shown == 3))
    terms = agent._audience.terms(np.tile(np.arange(N_ITEMS), (len(shown), 1)))
    situation = agent._audience.situation()
    expected = sum((situation @ agent.weights[name])[:, None] * term for name, term in terms.items())
    assert agent.scores() == pytest.approx(expected, abs=1e-4)


def test_it_learns_whether_people_buy_again():
    loyal, fickle = (
        icf_gym.compare([Trending(), BuyAgain(), Blend()], **by_time(shop(kind))) for kind in (True, False)
    )
    assert mean_of(loyal, "blend") > 0.95 * mean_of(loyal, "buy-again") > 3 * mean_of(loyal, "trending")
    assert mean_of(fickle, "blend") > 0.15 > mean_of(fickle, "buy-again")


def test_it_learns_within_the_episode():
    """Users like the odd items or the even ones, and all are new. Guessing would hit half the time."""
    rows = [(user, item, user) for user in range(200) for item in range(user % 2, 30, 2)]
    frame = pd.DataFrame(rows, columns=["user", "item", "timestamp"])
    assert mean_of(icf_gym.compare([Blend()], **by_time(frame, horizon=10)), "blend") >= 9


def test_a_users_scores_do_not_depend_on_the_batch():
    task = task_of(shop(loyal=True))
    agent = fitted(task)
    together = met(agent, task.ratings).scores()
    alone = met(agent, task.ratings.of_users(np.array([7]))).scores()
    assert alone[0] == pytest.approx(together[7], abs=1e-4)


def test_items_with_no_past_go_by_their_genres():
    rows = [(user, item, user) for user in range(100) for item in range(user % 2, 20, 2)]
    frame = pd.DataFrame([*rows, (99, 20, 99), (99, 21, 99)], columns=["user", "item", "timestamp"])
    items = pd.DataFrame({"item": range(22), "title": "A film", "genres": ["Even", "Odd"] * 11})
    task = task_of(icf_gym.load_ratings(frame, items=items))
    agent = met(fitted(task), task.ratings.of_users(np.arange(2)))
    assert task.new_items[20:].all()
    assert agent.act(np.tile(task.new_items, (2, 1))).tolist() == [[20], [21]]


def test_what_is_saved_does_not_grow_with_the_users():
    agent = fitted(task_of(shop(loyal=True, n_users=603, n_days=6)))
    assert max(max(array.shape, default=0) for array in pack(agent)[1].values()) < 590


@pytest.mark.parametrize("n_users", [1, 2, 5])
@pytest.mark.parametrize("rating", [1, 5])
def test_tiny_data_even_without_hits(n_users, rating):
    rows = [(user, item, rating, item) for user in range(n_users) for item in range(3)]
    frame = pd.DataFrame([*rows, (0, 3, 5, 9), (0, 4, 1, 9)], columns=["user", "item", "rating", "timestamp"])
    task = task_of(frame, cut=2, horizon=2)
    assert np.isfinite(met(fitted(task), task.ratings).scores()).all()


def test_very_large_data_is_sampled(monkeypatch):
    monkeypatch.setattr("icf_agents.blend.agent._MOST_EVENTS", len(RATINGS) // 4)
    sizes = []
    monkeypatch.setattr(
        "icf_agents.blend.agent.learn_weights", lambda _, used, __: sizes.append(used.n_users)
    )
    fitted(replace(task_of(RATINGS), ratings=RATINGS))
    assert sizes[0] == pytest.approx(RATINGS.n_users / 4, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keywords", "least"),
    [
        pytest.param({"env": "ICF-Retail-v0"}, 5.0, marks=pytest.mark.realdata("online-retail")),
        pytest.param(
            {"env": "ICF-MovieLens-Timeline-v0"}, 7.2, marks=pytest.mark.realdata("ml-latest-small")
        ),
        pytest.param({"dataset": "ml-100k", "split": "time", "cut": 0.7}, 6.0, marks=pytest.mark.realdata),
    ],
)
def test_it_beats_the_baselines_for_new_and_for_returning_users(keywords, least):
    results = icf_gym.compare(["pop", "most-liked", "trending", "buy-again", "blend"], **keywords)
    assert mean_of(results, "blend") >= least
    groups = results.summary(20, "hits", by="returning")
    assert groups.loc[groups.groupby("group")["mean"].idxmax(), "agent"].tolist() == ["blend", "blend"]


def test_slates_and_questions_in_a_split_by_time():
    results = icf_gym.compare(["blend"], **by_time(shop(loyal=True), slate_size=3, questions=2))
    assert not results.steps().duplicated(["user", "item"]).any()
    assert mean_of(results, "blend") > 0
