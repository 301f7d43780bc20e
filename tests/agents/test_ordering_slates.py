import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import norm

import icf_gym
from helpers import SMALL, items_of, stars
from icf_agents import Greedy
from icf_agents.skills.questions import AskingWell
from icf_agents.skills.slates import OrderingSlates
from icf_gym.models import Exposure

QUICK = Exposure(rank=4, sweeps=8)
SLATES = {"reward": "ndcg", "slate_size": 3, "horizon": 4}


def started(agent, **keywords):
    task = gym.make("ICF-Synthetic-v0", **SMALL | keywords).unwrapped.task
    agent.fit(task)
    agent.reset(1, np.random.default_rng(0))
    return agent, np.ones((1, task.n_items), bool)


def ranks_shown(agent, allowed):
    order = np.argsort(-np.where(allowed, agent.scores(), -np.inf)[0]).tolist()
    return [order.index(item) for item in agent.act(allowed)[0]]


@pytest.mark.parametrize(
    ("reward", "pays"), [("rating", [-1, -0.5, 0, 0.5, 1]), ("ndcg", [-0.5, -0.2929, 0, 0.4142, 1])]
)
def test_items_are_ranked_by_their_expected_pay(reward, pays):
    agent, allowed = started(OrderingSlates(Greedy(model=QUICK)), reward=reward)
    fitted = agent.agent.fitted
    spreads = np.sqrt(np.square(fitted.loadings).sum(axis=-1) + fitted.noise)
    edges = np.array([-np.inf, 1.5, 2.5, 3.5, 4.5, np.inf])[:, None]
    chances = np.diff(norm.cdf(edges, fitted.offsets[1] + 3.5, spreads[1]), axis=0)
    expected = norm.cdf(fitted.offsets[0] / spreads[0]) * (pays @ chances)
    assert agent.scores()[0] == pytest.approx(expected, abs=1e-3)
    assert agent.act(allowed).item() == expected.argmax()


@pytest.mark.parametrize("model", [QUICK, "empirical"])
def test_the_best_items_are_saved_for_the_first_places_that_are_left(model):
    agent, allowed = started(OrderingSlates(Greedy(model=model)), **SLATES)
    for expected in ([0, 4, 8], [0, 3, 6], [0, 2, 4], [0, 1, 2], [0, 1, 2]):
        assert ranks_shown(agent, allowed) == expected
        agent.update(agent.act(allowed), stars([5, 0, 2]))


def test_what_the_agent_adds_to_the_chance_of_a_hit_is_kept():
    class Fond(Greedy):
        def scores(self):
            return self.belief.mean() + 0.2

    fond, plain = (started(OrderingSlates(kind(model=QUICK)), reward="rating")[0] for kind in (Fond, Greedy))
    assert fond.scores() - plain.scores() == pytest.approx(0.2 * 0.75, abs=1e-6)


def test_a_narrow_mask_shortens_the_stride():
    agent, allowed = started(OrderingSlates("greedy"), **SLATES)
    allowed[:, 7:] = False
    assert ranks_shown(agent, allowed) == [0, 2, 4]


@pytest.mark.parametrize("rules", [{"reward": "rating"}, {"allow_repeats": True}])
def test_nothing_is_saved_where_that_gains_nothing(rules):
    assert ranks_shown(*started(OrderingSlates("greedy"), **SLATES | rules)) == [0, 1, 2]


def test_steps_count_though_their_answers_are_held_back():
    keywords = SMALL | SLATES | {"one_list": True}
    spread, plain = (
        items_of(icf_gym.compare([agent], "ICF-Synthetic-v0", **keywords))
        for agent in (OrderingSlates("greedy"), "greedy")
    )
    assert (spread.transpose(0, 2, 1).reshape(plain.shape) == plain).all()


def test_under_hits_it_plays_as_its_agent():
    wrapped, plain = (
        items_of(icf_gym.compare([agent], "ICF-Synthetic-v0", **SMALL, slate_size=3))
        for agent in (OrderingSlates(Greedy(model=QUICK)), Greedy(model=QUICK))
    )
    assert (wrapped == plain).all()


@pytest.mark.parametrize("questions", [0, 1])
def test_both_skills_are_saved_and_served(questions, tmp_path):
    agent = AskingWell(OrderingSlates(Greedy(model=QUICK)))
    recommender = icf_gym.fit(agent, SMALL["dataset"], questions=questions, **SLATES)
    recommender.save(tmp_path / "agent.icf")
    loaded = icf_gym.Recommender.load(tmp_path / "agent.icf")
    items = recommender.recommend({}, k=5, seed=0)
    assert len({each.item for each in items}) == 5
    assert loaded.recommend({}, k=5, seed=0) == items
