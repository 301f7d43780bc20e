from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, items_of, ratings_of, stars
from icf_agents import VOI, Greedy
from icf_agents.voi import future_reward
from icf_gym.models import Matchbox, Model
from icf_gym.models.matchbox_belief import FittedMatchbox
from icf_gym.models.ordinal import Levels
from icf_gym.models.pmf import FittedPMF

LIKE_OR_NOT = Levels(np.array([0.0, 1.0]), np.zeros(1))


def matchbox(traits, biases):
    """One trait, known items, and users without a bias of their own."""
    items = np.float32([traits, np.ones(len(traits)), biases]).T
    return FittedMatchbox(items, np.zeros_like(items), np.zeros(2), np.diag([1, 1e-8]), LIKE_OR_NOT, "hit")


def sampled(fitted, slate, candidates, n_items, n_samples):
    rng = np.random.default_rng(0)
    ahead = fitted.belief(1).branch(0, np.arange(n_items), n_samples)
    for item in slate:
        ahead.imagine(item, rng)
    return future_reward(ahead, slate, np.array(candidates), 2, rng)


def best_two(belief, slate):
    return np.sort(np.delete(belief.mean(), slate, axis=1))[:, -2:].sum(axis=1)


def test_the_sampled_objective_converges_to_full_enumeration():
    fitted = matchbox([1.5, -1, 0.3, 2, -2, 1, -0.7], [0.2, 0, 0.5, -0.1, 0.1, -0.3, 0.4])

    def enumerated(slate):
        total = 0
        for likes in product([0, 1], repeat=len(slate)):
            belief, chance = fitted.belief(1), 1
            for item, like in zip(slate, likes, strict=True):
                chance *= belief.chances()[like, 0, item]
                belief.update(np.array([[item]]), stars([1 + 4 * like]))
            total += chance * best_two(belief, slate)[0]
        return total

    exact = [enumerated([0, 1, candidate]) for candidate in (2, 3, 4)]
    few, many = (np.abs(sampled(fitted, [0, 1], [2, 3, 4], 7, n) - exact).max() for n in (4, 40_000))
    assert many < min(few, 0.003)


def test_the_gaussian_closed_form_matches_quadrature():
    factors = np.float32([[1, 0], [0.5, 1], [-1, 0.4], [0.2, -1], [0.9, 0.9], [-0.3, -0.3]])
    fitted, slate = FittedPMF(factors, ridge=0.5, noise=0.5), [0, 1]
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    spread = np.linalg.cholesky(0.5 * factors[slate] @ factors[slate].T + 0.25 * np.eye(2))
    answers = np.array(list(product(nodes, nodes))) @ spread.T
    belief = fitted.belief(len(answers))
    belief.update(np.tile(slate, (len(answers), 1)), icf_gym.Feedback(answers, answers, answers, answers))
    exact = np.average(best_two(belief, slate), weights=np.outer(weights, weights).ravel())
    assert sampled(fitted, [0], [1], 6, 60_000)[0] == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("thresholds", ["shared", "per-user"])
def test_previewing_all_users_at_once_matches_a_branch_for_each(thresholds, monkeypatch):
    monkeypatch.setattr("icf_gym.models.matchbox_belief._CELLS_AT_ONCE", 300)
    belief, rng = Matchbox(rank=3, thresholds=thresholds).fit(RATINGS).belief(3), np.random.default_rng(0)
    belief.update(np.array([[0, 1], [2, 3], [4, 5]]), stars([5, 1], [3, 3], [2, 5]))
    pools = np.array([rng.permutation(RATINGS.n_items)[:9] for _ in range(3)])
    each = [belief.branch(user, pool, 1).preview(np.arange(3), rng) for user, pool in enumerate(pools)]
    for part, together in enumerate(zip(*belief.preview_pools(pools, 3), strict=True)):
        np.testing.assert_allclose(np.hstack(together), np.hstack([one[part] for one in each]), atol=1e-5)


@dataclass(frozen=True)
class TwoCamps(Model):
    """Item 0 pleases 62% and tells nothing. Item 1 pleases half, and tells which of the rest will please."""

    def fit(self, ratings, seed=0):
        return matchbox([0, 9, 3, 3, 3, -3, -3, -3], [0.3, 0, *[-1.2] * 6])


@pytest.mark.parametrize(("agent", "horizon", "first"), [(VOI, 4, 1), (Greedy, 4, 0), (VOI, 1, 0)])
def test_voi_asks_first_where_that_pays(agent, horizon, first):
    ratings = ratings_of([(0, item, 1 + item % 5) for item in range(8)])
    assert icf_gym.fit(agent(model=TwoCamps()), ratings, horizon=horizon).recommend(k=1)[0].item == first


def test_a_question_is_chosen_for_what_it_teaches():
    # Item 0 is a sure thing, which tells nothing. Item 1 tells which of 2 and 3 the user would love.
    @dataclass(frozen=True)
    class Known(Model):
        def fit(self, ratings, seed=0):
            return matchbox([0, 9, 3, -3], [1, -1, 0, 0])

    keywords = {
        "dataset": ratings_of([(user, item, 5) for user in (1, 2) for item in range(4)]),
        "users": [1],
    }
    firsts = [
        items_of(icf_gym.compare([VOI(model=Known(), alpha=0.1)], horizon=2, questions=n, **keywords))[
            0, 0, 0
        ]
        for n in (0, 1)
    ]
    assert firsts == [0, 1]


@pytest.mark.slow
@pytest.mark.realdata
def test_asking_well_pays():
    agents = [
        "empirical-bayes",
        "active-learning:model=empirical",
        "interview:model=empirical",
        "voi:model=empirical",
    ]
    results = icf_gym.compare(agents, "ICF-MovieLens-Onboarding-v0", test_users=100)
    myopic, uncertain, interview, voi = results.summary(20, "hits")["mean"]
    assert voi > myopic + 0.8 and voi > max(uncertain, interview) and min(uncertain, interview) > myopic


@pytest.mark.slow
@pytest.mark.realdata
def test_planning_round_boredom_pays():
    results = icf_gym.compare(["empirical-bayes", "diverse"], "ICF-MovieLens-Boredom-v0")
    myopic, diverse = results.summary(120, "hits")["mean"]
    assert myopic == pytest.approx(1.6, abs=0.1) and diverse > 47
