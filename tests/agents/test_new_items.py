"""The agents that learn about items from one wave of users to the next."""

from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, SMALL, LeaveAfterMisses, items_of, mean_of, ratings_of, stars
from icf_agents import Greedy, ItemUCB, LinUCB, Retraining
from icf_agents.item_posterior import ItemPosterior, calibration, exemplars, genre_similarity
from icf_agents.retraining import with_users
from icf_gym.envs.maker import EnvMaker
from icf_gym.errors import InputError
from icf_gym.evaluation.runner import play
from icf_gym.models import Empirical

ENV = "ICF-MovieLens-NewItems-v0"
WAYS = ["ucb", "thompson", "epsilon", "greedy"]


def task_and_maker(wrappers=(), **keywords):
    maker = EnvMaker.of(ENV, wrappers, users="test", **SMALL | keywords)
    return icf_gym.Task.of(maker.scenario, maker), maker


def test_the_posterior_is_bayes_rule():
    posterior = ItemPosterior(np.log([[3.0, 1.0], [1.0, 1.0]]))
    posterior.observe(np.array([0, 0]), np.array([True, False]), np.array([[0.1, 0.6], [0.2, 0.5]]))
    # 3 * 0.1 * 0.8 = 0.24 against 1 * 0.6 * 0.5 = 0.30
    assert posterior.weights == pytest.approx(np.array([[4 / 9, 5 / 9], [0.5, 0.5]]))
    # Two points 0.9 apart have the deviation 0.9 * sqrt(p * (1 - p)).
    bounds = posterior.upper_bound(np.array([[0.0, 0.9]]), 2.0)
    assert bounds[0] == pytest.approx([0.5 + 2 * 0.1 * 20**0.5, 0.45 + 2 * 0.45])
    draws = posterior.sample(4000, np.random.default_rng(0))
    assert draws.mean(axis=0) == pytest.approx([5 / 9, 0.5], abs=0.025)


def test_exemplars_stand_for_all_items_and_keep_the_most_liked():
    likes = (2000 / np.arange(1, 1001)).astype(int)
    chosen, counts = exemplars(np.arange(1000), likes, 200)
    assert len(set(chosen)) == len(chosen) <= 200 and counts.sum() == 1000 and 0 in chosen
    assert counts @ likes[chosen] == pytest.approx(likes.sum(), rel=0.05)


def test_the_prior_has_genres_and_leaves_out_unrated_items():
    catalogue = replace(RATINGS.catalogue, genres=(("a", "b"), ("a",), ()) * 30)
    assert genre_similarity(catalogue, np.array([0]), np.arange(3))[0] == pytest.approx([1, 0.5**0.5, 0])
    ratings = replace(RATINGS, catalogue=catalogue).without_items(np.arange(90) < 3)
    agent = ItemUCB(genre_weight=2.0)
    agent.fit(replace(task_and_maker()[0], ratings=ratings, new_items=np.arange(90) == 0))
    assert agent.exemplars[:3].tolist() == [3, 4, 5]
    assert agent.log_prior[0, :3] == pytest.approx([2, 2**0.5, 0])


def test_calibration_undoes_a_models_units():
    task = task_and_maker()[0]
    agent = Greedy(model=Empirical())
    agent.fit(task)
    agent.fitted = replace(agent.fitted, loadings=agent.fitted.loadings * 0)
    slope, intercept = calibration(agent, task)
    agent.fitted = replace(agent.fitted, means=4 * agent.fitted.means + 3)
    assert 0.5 < slope < 2
    assert calibration(agent, task) == pytest.approx((slope / 4, intercept - 3 * slope / 4), abs=1e-4)


def test_what_is_learned_outlasts_a_wave_but_not_a_fit():
    task, agent, rng = task_and_maker()[0], ItemUCB("greedy"), np.random.default_rng(0)
    agent.fit(task)
    liked, missed, unshown = items = agent.new_items[:3]
    agent.reset(8, rng)
    before = agent.scores()[0]
    agent.update(np.tile([liked, missed], (8, 1)), stars(*[[5, 0]] * 8))
    agent.reset(8, rng)
    after = agent.scores()[0]
    assert after[liked] > before[liked] and after[missed] < before[missed]
    assert after[unshown] == before[unshown]
    agent.fit(task)
    agent.reset(8, rng)
    assert (agent.scores()[0, items] == before[items]).all()


def test_only_answers_that_were_given_teach(monkeypatch):
    task, maker = task_and_maker([LeaveAfterMisses], new_items=RATINGS.item_ids[::2])
    taught = []
    monkeypatch.setattr(ItemPosterior, "observe", lambda self, items, hits, chances: taught.extend(items))
    agent = ItemUCB("epsilon", epsilon=0.5)
    agent.fit(task)
    trace = play(agent, maker, np.random.default_rng(0))
    shown = trace.items[trace.played > 0].ravel()
    assert task.new_items[0] and not trace.played.all()  # a user who has left is reported as shown item 0
    assert sorted(agent.new_items[taught]) == sorted(shown[task.new_items[shown]])


@pytest.mark.parametrize("explore", WAYS)
def test_without_new_items_it_is_greedy(explore):
    results = icf_gym.compare([f"item-ucb:explore={explore}", "empirical-bayes"], **SMALL)
    first, second = (run.trace.items for run in results.runs[:2])
    assert (first == second).all()


@pytest.mark.slow
@pytest.mark.parametrize("explore", WAYS)
@pytest.mark.parametrize("model", ["pmf", "pmf-gibbs", "matchbox", "empirical"])
def test_any_model_shows_a_whole_catalogue_without_genres_in_slates(explore, model):
    keywords = SMALL | {"dataset": RATINGS.to_frame(), "horizon": 30, "slate_size": 3}
    items = items_of(icf_gym.compare([ItemUCB(explore, model=model)], ENV, **keywords))
    assert (np.sort(items.reshape(24, -1)) == np.arange(90)).all()


def test_epsilon_is_the_share_of_random_new_items():
    task, maker = task_and_maker(slate_size=2, horizon=5)
    agent = ItemUCB("epsilon", epsilon=1.0)
    agent.fit(task)
    items = play(agent, maker, np.random.default_rng(0)).items
    assert task.new_items[items].all() and len(np.unique(items)) > 40


@pytest.mark.parametrize("name", ["item-ucb:explore=thompson", "retraining:agent=item-ucb,every=1"])
def test_live_recommendations_with_new_items_survive_saving(name, tmp_path):
    task = task_and_maker()[0]
    recommender = icf_gym.fit(name, task)
    recommender.save(tmp_path / "saved")
    question = {"answers": dict.fromkeys(RATINGS.item_ids[task.new_items][:3], 5), "k": 30, "seed": 0}
    picks = recommender.recommend(**question)
    assert recommender.recommend(**question) == picks
    assert icf_gym.Recommender.load(tmp_path / "saved").recommend(**question) == picks


def test_users_are_added_to_the_ratings():
    answers = np.array([[np.nan, 0.0], [np.nan, np.nan], [2.0, 3.0]])
    more = with_users(ratings_of([(7, 1, 5), (7, 2, 0)]), answers).to_frame()
    assert more.to_numpy().tolist() == [[0, 1, 5], [0, 2, 0], [1, 2, 0], [2, 1, 2], [2, 2, 3]]


@pytest.mark.parametrize("wrappers", [[], [LeaveAfterMisses]])
def test_refits_come_on_time_and_see_the_answers_so_far(wrappers):
    fits = []

    @dataclass(frozen=True)
    class Spy(Empirical):
        def fit(self, ratings, seed=0):
            fits.append((ratings, super().fit(ratings, seed)))
            return fits[-1][1]

    task, maker = task_and_maker(wrappers, users_at_once=4)
    agent = Retraining("greedy", every=7, model=Spy())
    agent.fit(task)
    trace = play(agent, maker, np.random.default_rng(0))
    truth = RATINGS.matrix().toarray()[maker.scenario.users]
    answered = np.zeros_like(truth)
    for user, items in enumerate(trace.items):
        shown = items[trace.played[user] > 0]
        answered[user, shown] = truth[user, shown]
    assert agent.agent.fitted is fits[-1][1]
    for (ratings, _), n_users in zip(fits, [0, 8, 16], strict=True):
        added = answered[:n_users][answered[:n_users].any(axis=1)]
        assert (ratings.matrix().toarray() == np.vstack([task.train.toarray(), added])).all()


def test_until_a_refit_it_is_the_agent_itself():
    names = ["linucb:alpha=2", "retraining:alpha=2,every=10"]
    plain, retrained = (run.trace.items for run in icf_gym.compare(names, ENV, **SMALL).runs[:2])
    assert (plain[:10] == retrained[:10]).all() and (plain[10:] != retrained[10:]).any()


def test_the_inner_agents_settings_can_be_tuned():
    tuning = icf_gym.tune(Retraining(LinUCB(rank=3)), {"alpha": [0.0, 9.0]}, env=ENV, n_jobs=1, **SMALL)
    best = tuning.agent.agent
    assert best.alpha in (0.0, 9.0) and best.model.rank == 3


def test_a_saved_agent_says_that_it_cannot_refit(tmp_path):
    icf_gym.fit("retraining:every=10", gym.make(ENV, **SMALL).unwrapped.task).save(tmp_path / "saved")
    with pytest.raises(InputError, match="no training ratings"):
        icf_gym.compare([icf_gym.load_agent(tmp_path / "saved")], ENV, **SMALL)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("item-ucb:explore=ubc", "ucb"),
        ("item-ucb:epsilon=2", "epsilon must"),
        ("retraining:every=0", "every must"),
        ("retraining:agent=pop", "pop has none"),
        ("retraining:aplha=1", "alpha"),
    ],
)
def test_bad_settings_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        icf_gym.make_agent(name)


@pytest.mark.slow
@pytest.mark.realdata
def test_exploring_pays_on_movielens():
    results = icf_gym.compare(["item-ucb", "empirical-bayes"], ENV, splits=5, n_jobs=1)
    assert mean_of(results, "item-ucb") > max(47, mean_of(results, "empirical-bayes") + 5)
