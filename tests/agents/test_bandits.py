import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import chisquare

import icf_gym
from helpers import RATINGS, ROOT, SMALL, items_of, ratings_of, stars
from icf_agents import EpsilonGreedy, GLMLinear, GLMSigmoid, Interview, LinUCB, Thompson
from icf_agents.interview import DISLIKE, LIKE, UNKNOWN, grow_tree
from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.envs.scenario import Scenario
from icf_gym.models.ranking import random_items, top_items
from icf_gym.serving.fitting import whole_task


def started(agent, task, n_users=1):
    agent.fit(task)
    agent.reset(n_users, np.random.default_rng(0))
    return agent


@pytest.mark.slow
@pytest.mark.parametrize(
    "keywords", [SMALL | {"horizon": 60}, pytest.param({"test_users": 20}, marks=pytest.mark.realdata)]
)
def test_linucb_is_algorithm_2(keywords):
    agent = LinUCB(alpha=1.5, rank=6, ridge=2.0, noise=0.5, prior="zero")
    task = icf_gym.Task.of(Scenario.of(**keywords))
    vectors = task.fit(agent.model).factors.astype(float)
    trace = icf_gym.compare([agent], **keywords).runs[0].trace
    for items, ratings in zip(trace.items[..., 0], trace.rating[..., 0], strict=True):
        a, b, shown = 2.0 * np.eye(6), np.zeros(6), []
        for item, rating in zip(items, ratings, strict=True):
            inverse = np.linalg.inv(a)
            bounds = vectors @ inverse @ b + 1.5 * np.sqrt(0.5**2 * np.vecdot(vectors @ inverse, vectors))
            bounds[shown] = -np.inf
            assert bounds[item] >= bounds.max() - 1e-5
            a += np.outer(vectors[item], vectors[item])
            b += vectors[item] * ((rating - 3) / 2 if rating else 0)
            shown.append(item)


@pytest.mark.slow
@pytest.mark.parametrize("slate_size", [1, 3])
def test_no_exploration_is_greedy(slate_size):
    agents = [
        "linucb:alpha=0",
        "glm-linear:c=0",
        "epsilon-greedy:epsilon=0",
        "interview:questions=0",
        "voi:alpha=0,model=pmf",
    ]
    results = icf_gym.compare(["greedy", *agents], slate_size=slate_size, **SMALL)
    for agent in agents:
        assert (items_of(results, agent) == items_of(results, "greedy")).all(), agent


def test_the_papers_greedy_starts_with_the_most_popular_item(task):
    assert (items_of(icf_gym.compare(["greedy:prior=zero"], **SMALL))[:, 0] == task.popularity.argmax()).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["greedy", "linucb:alpha=2,rank=7", "glm-linear", "empirical-bayes"])
@pytest.mark.parametrize("slate_size", [1, 4])
def test_the_compiled_search_finds_what_scoring_every_item_does(name, slate_size):
    ratings, rng = synthetic_ratings(200, 700), np.random.default_rng(0)
    agent = started(icf_gym.make_agent(name), whole_task(ratings, None, slate_size), 12)
    for step in range(40):
        allowed = rng.random((12, ratings.n_items)) < rng.choice([0.05, 0.9])  # items come and go
        slates, scores = agent.act(allowed), agent.scores()
        expected = agent.best(scores, allowed)
        assert step > 0 or (slates == expected).all()  # exact ties too
        assert np.take_along_axis(allowed, slates, 1).all()
        np.testing.assert_allclose(
            *(np.take_along_axis(scores, items, 1) for items in (slates, expected)), atol=1e-6
        )
        agent.update(slates, stars(*rng.integers(6, size=slates.shape)))


@pytest.mark.parametrize("settings", [{}, {"c": 0}, {"c": 2}, {"prior": "zero"}, {"model": "pmf-gibbs"}])
@pytest.mark.parametrize("slate_size", [1, 4])
def test_the_sigmoids_search_finds_what_scoring_every_item_does(settings, slate_size):
    ratings, rng = synthetic_ratings(200, 700), np.random.default_rng(0)
    agent = started(GLMSigmoid(rank=6, **settings), whole_task(ratings, None, slate_size), 200)
    for step in range(20):
        allowed = rng.random((200, ratings.n_items)) < rng.choice([0, 0.05, 0.9])
        allowed[:, -5:] = True
        slates = agent.act(allowed)
        assert agent._search is not None and np.take_along_axis(allowed, slates, 1).all()
        scores = agent.scores()
        expected = agent.best(scores, allowed)
        assert step > 0 or (slates == expected).all()
        np.testing.assert_allclose(
            *(np.take_along_axis(scores, items, 1) for items in (slates, expected)), atol=2e-5
        )
        agent.update(slates, stars(*rng.integers(6, size=slates.shape)))


def test_a_subclass_with_scores_of_its_own_is_obeyed():
    task = whole_task(synthetic_ratings(100, 2500), None, 1)
    for base in (Thompson, GLMSigmoid):

        class Last(base):
            def scores(self):
                return np.tile(np.arange(task.n_items, dtype=float), (100, 1))

        chosen = started(Last(rank=2), task, 100).act(np.ones((100, task.n_items), bool))
        assert (chosen == task.n_items - 1).all()


@pytest.mark.slow
def test_the_search_compiles_where_nothing_is_writable(tmp_path):
    shutil.copytree(ROOT / "icf_gym", tmp_path / "icf_gym", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "icf_gym/models/__pycache__").touch()  # a file in the folder's place stops even root
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "ICF_GYM_CACHE"], os.devnull)
    script = "from icf_gym.models.bound_search import _search; print(_search.machine_code.stats.cache_path)"
    assert (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | nowhere
        ).strip()
        == b"None"
    )


def test_the_glm_width_grows_with_the_root_of_log_t(task):
    agent = started(GLMLinear(c=0.7), task)
    for item in range(4):
        agent.update(np.array([[item]]), stars([5]))
    np.testing.assert_allclose(
        agent.scores(), agent.belief.mean() + 0.7 * np.sqrt(np.log(5)) * agent.belief.std(), atol=1e-6
    )


@pytest.mark.parametrize("ratings", [[5], [5, 5, 5, 5], [1, 5, 0, 2, 4, 5, 0, 3]])
@pytest.mark.parametrize("prior", ["zero", "fitted"])
def test_the_sigmoid_estimate_matches_scipy(prior, ratings, task):
    agent = started(GLMSigmoid(rank=4, ridge=0.5, prior=prior), task)
    mean, precision, weights = np.zeros(4), 0.5 * np.eye(4), 1
    if prior == "fitted":
        found = agent.fitted.fitted_prior
        mean, precision, weights = found.mean, found.precision, found.weights[: len(ratings)]
    items, feedback = np.arange(len(ratings)), stars(ratings)
    agent.update(items[None], feedback)
    agent.solve()
    vectors, targets = agent.fitted.factors[items].astype(float), (feedback.signed[0] + 1) / 2

    def loss(user):
        chances = expit(vectors @ user)
        misfit = -(targets * np.log(chances) + (1 - targets) * np.log1p(-chances))
        return np.sum(weights * misfit) + (user - 2 * mean) @ precision @ (user - 2 * mean) / 8

    np.testing.assert_allclose(agent.estimate[0], minimize(loss, np.zeros(4), tol=1e-10).x, atol=1e-3)


def test_epsilon_is_the_share_of_random_items(task):
    n_items = task.n_items
    chosen = started(EpsilonGreedy(epsilon=0.3, prior="zero"), task, 20_000).act(
        np.ones((20_000, n_items), bool)
    )
    assert np.mean(chosen != task.popularity.argmax()) == pytest.approx(0.3 * (1 - 1 / n_items), abs=0.01)


def test_each_split_of_the_tree_leaves_the_least_error():
    ratings = RATINGS.of_users(np.arange(60))
    dense = ratings.matrix().toarray()
    signed = np.ma.masked_where(dense == 0, (dense - 3) / 2)
    answers = np.where(dense >= 4, LIKE, np.where(dense > 0, DISLIKE, UNKNOWN))
    tree = grow_tree(ratings, depth=2, n_candidates=1000)

    def error(users, item):
        groups = (signed[users & (answers[:, item] == answer)] for answer in range(3))
        return sum(((group - group.mean(axis=0)) ** 2).filled(0).sum() for group in groups if len(group))

    nodes = {0: np.ones(60, bool), **{1 + answer: answers[:, tree[0]] == answer for answer in range(3)}}
    for node, users in nodes.items():
        assert error(users, tree[node]) == pytest.approx(
            min(error(users, item) for item in range(ratings.n_items))
        )


def test_the_interview_follows_its_tree_and_then_turns_greedy(task):
    agent = started(Interview(questions=2), task, 3)
    allowed = np.ones((3, task.n_items), bool)
    for expected in (agent.tree[[0, 0, 0]], agent.tree[[1 + LIKE, 1 + DISLIKE, 1 + UNKNOWN]]):
        asked = agent.act(allowed)
        assert asked[:, 0].tolist() == expected.tolist()
        agent.update(asked, stars([5], [2], [0]))
        np.put_along_axis(allowed, asked, False, axis=1)
    assert (agent.act(allowed) == agent.best(agent.belief.mean(), allowed)).all()


def test_most_liked_counts_hits_and_pop_counts_ratings():
    rows = [(1, "a", 1), (2, "a", 1), (3, "a", 5), (1, "b", 4), (2, "b", 5), (4, "c", 1)]
    steps = icf_gym.compare(["pop", "most-liked"], dataset=ratings_of(rows), users=[4], horizon=3).steps()
    assert "".join(steps["item"]) == "abc" + "bac"


@pytest.mark.slow
@given(seed=st.integers(0, 10**6), slate_size=st.integers(1, 4))
def test_top_items_is_a_sort_with_ties_by_popularity(seed, slate_size):
    rng = np.random.default_rng(seed)
    scores, popularity = rng.choice([-np.inf, 0, 1, np.inf], (5, 9)), rng.integers(3, size=9)
    allowed = rng.permuted(np.tile(np.arange(9) < 5, (5, 1)), axis=1)
    expected = [
        sorted(np.flatnonzero(mask), key=lambda i: (-row[i], -popularity[i]))[:slate_size]
        for row, mask in zip(scores, allowed, strict=True)
    ]
    assert top_items(scores, allowed, slate_size, popularity).tolist() == expected


@pytest.mark.parametrize("n_allowed", [2, 9])
def test_random_items_are_uniform(n_allowed):
    counts = np.bincount(
        random_items(np.tile(np.arange(10) < n_allowed, (9000, 1)), np.random.default_rng(0))
    )
    assert len(counts) == n_allowed and chisquare(counts).pvalue > 0.001
