"""`NoticingChange` and `KnowingPeriods`, and the likelihoods that the first weighs by."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import icf_gym
from helpers import RATINGS, SMALL, items_of, ratings_of, stars
from icf_agents.skills.change import NoticingChange
from icf_agents.skills.periods import KnowingPeriods
from icf_gym import Feedback, InputError, make_agent
from icf_gym.models import Empirical, Matchbox
from icf_gym.models.exposure.belief import FittedExposure
from icf_gym.packing import pack, unpack

DRIFT, HANDOVER = "ICF-MovieLens-Drift-v0", "ICF-MovieLens-Handover-v0"
SKILLS = [(KnowingPeriods, DRIFT), (NoticingChange, HANDOVER)]


def greedy():
    return make_agent("greedy", model="empirical")


def task_of(env, **keywords):
    return gym.make(env, **SMALL | keywords).unwrapped.task


def started(agent, task, n_users=1):
    agent.fit(task)
    agent.reset(n_users, np.random.default_rng(0))
    return agent


def answers(*ratings):
    return Feedback(*(part[0] for part in stars(ratings)))


def two_camps(likes_in_order):
    """Users rate the items that `likes_in_order` gives for their camp, one after another."""
    rows = [(user, item, 5, time) for user in range(60) for time, item in enumerate(likes_in_order(user % 2))]
    return {
        "dataset": ratings_of(rows, rating_scale=(1, 5)),
        "min_ratings": 1,
        "test_users": 10,
        "split": "random",
    }


def test_a_linear_likelihood_is_the_joint_density_of_the_channels():
    fitted = Empirical().fit(RATINGS)
    loadings = fitted.loadings[:, 7]
    joint = multivariate_normal(fitted.means[:, 7], loadings @ loadings.T + np.diag(fitted.noise[:, 7]))
    found = fitted.belief(3).log_chance(np.full(3, 7), answers(5, 2, 0))
    assert found == pytest.approx(joint.logpdf([[1, 1], [0, 1], [0, 0]]), abs=1e-4)


def test_the_exposure_likelihood_by_hand():
    loadings, offsets, noise = np.float32([[[1]], [[2]]]), np.float32([[0.5], [0.25]]), np.ones((2, 1), "f")
    belief = FittedExposure(loadings, offsets, noise, "rated", 3.5).belief(2)
    seen = norm.cdf(0.5 / 2**0.5)
    found = belief.log_chance(np.zeros(2, int), answers(5, 0))
    assert np.exp(found) == pytest.approx([seen * norm.pdf(5, 3.75, 5**0.5), 1 - seen], rel=1e-4)


def test_matchbox_likelihoods_are_its_chances():
    belief = Matchbox().fit(RATINGS).belief(2)
    found = belief.log_chance(np.full(2, 7), answers(1, 5))
    assert np.exp(found) == pytest.approx(belief.chances()[[0, -1], 0, 7], abs=1e-4)


@pytest.mark.parametrize("skill", [KnowingPeriods, NoticingChange])
def test_nothing_changes_on_a_plain_task(skill):
    plain, wrapped = (icf_gym.compare([agent], **SMALL) for agent in (greedy(), skill(greedy())))
    assert np.array_equal(items_of(plain), items_of(wrapped))


@pytest.mark.parametrize("slate_size", [1, 2])
def test_periods_turn_at_the_declared_step(slate_size):
    data = two_camps(lambda camp: range(16))
    rules = {"horizon": 4, "switch_step": 3, "slate_size": slate_size}
    shown = items_of(icf_gym.compare([KnowingPeriods(greedy())], env=DRIFT, **data, **rules))
    assert (shown[:, :3] < 8).all()
    assert (shown[:, 3:] >= 8).all()


def test_periods_turn_while_answers_are_held_back():
    data = two_camps(lambda camp: range(16))
    rules = {"horizon": 6, "questions": 1, "one_list": True}
    shown = items_of(icf_gym.compare([KnowingPeriods(greedy())], env=DRIFT, **data, **rules))
    assert (shown[:, :3] < 8).all()
    assert (shown[:, 3:] >= 8).all()


def test_periods_take_one_fit_and_leave_the_plain_one_alone(monkeypatch):
    sizes, fit = [], Empirical.fit

    def counted(model, ratings, seed=0):
        sizes.append(ratings.n_items)
        return fit(model, ratings, seed)

    monkeypatch.setattr(Empirical, "fit", counted)
    icf_gym.compare([KnowingPeriods(greedy())], env=DRIFT, n_jobs=1, **SMALL)
    assert sizes == [2 * RATINGS.n_items]
    task = task_of(DRIFT)
    KnowingPeriods(greedy()).fit(task)
    assert task.fit(Empirical()).means.shape == (2, RATINGS.n_items)


def test_an_agent_fitted_for_drift_refuses_a_task_without():
    agent = started(KnowingPeriods(greedy()), task_of(DRIFT))
    agent.read_rules(task_of("ICF-MovieLens-v0"))
    with pytest.raises(InputError, match="fitted for drift"):
        agent.reset(1, np.random.default_rng(0))


def test_an_agent_that_needs_the_plain_fit_says_so():
    with pytest.raises(InputError, match="Use glm-linear"):
        started(KnowingPeriods("glm-sigmoid"), task_of(DRIFT))


def test_a_change_is_noticed_only_for_the_user_whose_answers_changed():
    data = two_camps(lambda camp: range(40 * camp, 40 * camp + 40))
    agent = started(NoticingChange(greedy()), task_of(HANDOVER, **data, horizon=40), n_users=2)
    for item in range(14):
        agent.update(np.full((2, 1), item), stars([5], [5 if item < 10 else 0]))
    assert agent.weights().sum(axis=0) == pytest.approx(1)
    unchanged = agent.weights()[0]
    assert unchanged[0] > 0.9
    assert unchanged[1] < 0.1
    assert (agent.scores()[:, 30] > agent.scores()[:, 70]).tolist() == [True, False]


def test_a_declared_handover_starts_afresh_at_its_step():
    task = task_of(HANDOVER, switch_step=2, slate_size=2)
    agent, stranger = started(NoticingChange(greedy()), task), started(greedy(), task)
    agent.update(np.array([[0, 1]]), stars([5, 5]))
    assert not np.allclose(agent.scores(), stranger.scores())
    agent.update(np.array([[2, 3]]), stars([5, 5]))
    assert np.allclose(agent.scores(), stranger.scores())


def test_a_handover_task_can_hold_users_out():
    task = task_of(HANDOVER)
    assert task.holdout(10).rules.truth == task.rules.truth


@pytest.mark.parametrize(("skill", "env"), SKILLS)
@pytest.mark.parametrize(
    "rules",
    [
        {"slate_size": 3},
        {"warm_start": 3},
        {"questions": 2, "one_list": True},
        {"split": "time", "min_ratings": 3},
    ],
    ids=str,
)
def test_other_rules_and_models(skill, env, rules):
    agents = [skill(make_agent("greedy", model=model)) for model in ("pmf", "matchbox")]
    results = icf_gym.compare(agents, env=env, n_jobs=1, **SMALL | rules)
    assert len(results.runs) == 2
    for run in results.runs:
        assert all(len(np.unique(items)) == items.size for items in run.trace.items)


@pytest.mark.parametrize(("skill", "env"), SKILLS)
def test_a_saved_skill_recommends_alike(skill, env):
    task, agent = task_of(env), skill(greedy())
    agent.fit(task)
    given = dict.fromkeys(RATINGS.item_ids[:8].tolist(), 5)
    before, after = (
        icf_gym.Recommender.of(some, task).recommend(given) for some in (agent, unpack(*pack(agent)))
    )
    assert len(before) == 5
    assert before == after
