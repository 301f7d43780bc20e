"""A subclass keeps its parent's fast paths, and no override is passed by."""

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, SMALL, items_of
from icf_agents import (
    EpsilonGreedy,
    ExposureGreedy,
    GLMLinear,
    Greedy,
    KnowingPeriods,
    LearningItems,
    LinUCB,
    NoticingChange,
    OrderingSlates,
    Thompson,
)
from icf_gym.models import PMF, Exposure, GaussianBelief, Matchbox
from icf_gym.models.ranking import top_items

TASK = gym.make("ICF-MovieLens-v0", **SMALL).unwrapped.task
ALLOWED = np.ones((8, TASK.n_items), bool)
PEOPLE = [{1: 5}, {2: 1, 3: 5, 4: None}, {}]


def subclassed(instance, **methods):
    instance.__class__ = type("Mine", (type(instance),), methods)
    return instance


@pytest.mark.parametrize("agent", [Greedy(), LinUCB(), EpsilonGreedy(), GLMLinear()])
def test_an_empty_subclass_searches(agent):
    subclassed(agent).fit(TASK)
    agent.reset(len(ALLOWED), np.random.default_rng(0))
    agent.act(ALLOWED)
    assert agent.belief._search is not None


@pytest.mark.parametrize("agent", [Greedy(), LinUCB(), EpsilonGreedy(), Thompson(), ExposureGreedy(sweeps=6)])
def test_an_empty_subclass_serves_people_of_any_length_together(agent):
    assert icf_gym.fit(subclassed(agent), RATINGS)._mixes_lengths


@pytest.mark.parametrize(
    "methods",
    [
        {"optimism": lambda self: 9.0 * self.n_answers},
        {"update": lambda self, items, feedback: None},
        {"act": lambda self, allowed: self.best(np.roll(self.popularity, self.n_answers), allowed)},
    ],
)
def test_recommend_many_heeds_an_override(methods):
    recommender = icf_gym.fit(subclassed(LinUCB(), **methods), RATINGS)
    assert recommender.recommend_many(PEOPLE) == [recommender.recommend(person) for person in PEOPLE]


@pytest.mark.parametrize("name", ["linucb", "thompson", "glm-sigmoid", "item-ucb", "diverse"])
def test_own_scores_are_used_beside_a_leftover_flag(name):
    def scores(self):
        return np.tile(np.arange(TASK.n_items, dtype=float), (len(self.belief.mean()), 1))

    agent = subclassed(icf_gym.make_agent(name), scores=scores, ranks_by_bound=True, skips_items=True)
    assert (items_of(icf_gym.compare([agent], **SMALL))[:, 0] == TASK.n_items - 1).all()


@pytest.mark.parametrize("model", [PMF(), Exposure(sweeps=6)])
@pytest.mark.parametrize("width", [0.0, 0.5])
@pytest.mark.parametrize("method", ["mean", "upper_bound"])
def test_a_beliefs_override_decides_its_top(model, width, method):
    wanted = np.tile(100.0 * np.arange(TASK.n_items), (len(ALLOWED), 1))
    belief = subclassed(TASK.fit(model).belief(len(ALLOWED)), **{method: lambda *_: wanted.copy()})
    assert (belief.top(width, ALLOWED, 1, TASK.popularity) == TASK.n_items - 1).all()


def test_a_belief_with_its_own_update_is_not_searched():
    belief = TASK.fit(PMF()).belief(len(ALLOWED))
    subclassed(belief, update=lambda *arguments: GaussianBelief.update(*arguments))
    slates = belief.top(0.5, ALLOWED, 3, TASK.popularity)
    assert belief._search is None
    assert (slates == top_items(belief.upper_bound(0.5), ALLOWED, 3, TASK.popularity)).all()


@pytest.mark.parametrize("thresholds", ["shared", "per-user"])
def test_own_previews_are_not_passed_by(thresholds):
    belief = subclassed(TASK.fit(Matchbox(iterations=3, thresholds=thresholds)).belief(1))
    pools = np.arange(5)[None]
    assert belief.preview_pools(pools, 2) is not None and belief.copies_to_preview(8) == 1
    subclassed(belief, preview=lambda *_: None)
    assert belief.preview_pools(pools, 2) is None and belief.copies_to_preview(8) == 8


@pytest.mark.parametrize("skill", [KnowingPeriods, NoticingChange, LearningItems, OrderingSlates])
def test_a_skills_own_scores_are_used_where_the_task_does_not_call_for_the_skill(skill):
    agent = subclassed(skill("greedy"), scores=lambda self: ALLOWED * np.arange(TASK.n_items, dtype=float))
    agent.fit(TASK)
    agent.reset(len(ALLOWED), np.random.default_rng(0))
    assert (agent.act(ALLOWED) == TASK.n_items - 1).all()


@pytest.mark.parametrize("skill", [KnowingPeriods, NoticingChange, LearningItems, OrderingSlates])
def test_an_empty_subclass_of_an_idle_skill_searches(skill):
    agent = subclassed(skill("greedy"))
    agent.fit(TASK)
    agent.reset(len(ALLOWED), np.random.default_rng(0))
    agent.act(ALLOWED)
    assert agent.agent.belief._search is not None
