import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import SMALL, items_of, stars
from icf_agents import VOI, Blend, Greedy, Interview
from icf_agents.interview import NO_QUESTION
from icf_agents.skills.questions import AskingWell, question_values
from icf_gym.models.empirical import FittedEmpirical

APART = {"questions": 4, "question_share": 0.5, "one_list": True}


def task_with(**keywords):
    return gym.make("ICF-Synthetic-v0", **SMALL | keywords).unwrapped.task


def played(agent, **keywords):
    return items_of(icf_gym.compare([agent], "ICF-Synthetic-v0", **SMALL | keywords))


def started(agent, task, fitted=None):
    agent.fit(task)
    if fitted:
        getattr(agent, "agent", agent).fitted = fitted
    agent.reset(1, np.random.default_rng(0))
    return agent


def test_a_question_is_worth_the_variance_it_explains_at_the_edge_less_what_it_uses_up():
    now = np.array([0.8, 0.4])  # a blur of 0.1, and leads of 0 and -4 blurs
    moves = np.array([[0.1, 0], [0, 0.1], [0, 0.1]])
    after = np.array([now + moves, now - moves])[:, None]
    uses_up = np.array([[False, False], [False, False], [True, False]])
    values = question_values(np.full((2, 1, 3), 0.5), after, now, uses_up, list_length=1)
    far = 0.01 / 2 * np.exp(4) / (1 + np.exp(4)) ** 2 / 0.1
    assert values == pytest.approx([0.01 / 2 * 0.25 / 0.1, far, far - 0.1 * np.log(2)])


@pytest.mark.slow
@pytest.mark.parametrize("slate_size", [1, 2])
@pytest.mark.parametrize("agent", [AskingWell(Greedy(model="empirical")), VOI(model="empirical")])
def test_questions_are_about_what_will_be_recommended(agent, slate_size):
    task = task_with(**APART, slate_size=slate_size)
    questions, later = np.flatnonzero(task.question_items), np.flatnonzero(~task.question_items)
    loadings, means = np.zeros((2, task.n_items, 2), np.float32), np.full((2, task.n_items), 0.3, np.float32)
    loadings[0, questions[2:], 0] = 0.5  # these tell much, but only about each other
    means[0, questions[2:]] = 0.5
    loadings[0, questions[:2], 1] = 0.3
    loadings[0, later, 1] = np.resize([0.2, -0.2], len(later))
    means[0, later] = np.linspace(0.2, 0.4, len(later))
    started(agent, task, FittedEmpirical(loadings, means, np.full_like(means, 0.1)))
    assert set(agent.act(task.question_items[None].copy())[0]) <= set(questions[:2])


def test_without_questions_it_plays_as_its_agent():
    assert (played(AskingWell("greedy")) == played("greedy")).all()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["empirical", "matchbox"])
@pytest.mark.parametrize("rules", [APART, {"questions": 2, "slate_size": 3, "warm_start": 3}])
def test_it_asks_until_the_questions_end_and_repeats_nothing(model, rules):
    items = played(AskingWell(Greedy(model=model)), **rules)
    assert (items != played(Greedy(model=model), **rules)).any()
    assert all(len(np.unique(row)) == row.size for row in items)


def test_it_is_greedy_after_the_questions_and_keeps_to_a_narrow_mask():
    task = task_with(questions=1)
    agent = started(AskingWell("greedy"), task)
    allowed = np.isin(np.arange(task.n_items), [3, 7, 11])[None]
    question = agent.act(allowed)
    assert question.item() in (3, 7, 11)
    agent.update(question, stars([5]))
    assert agent.act(np.ones_like(allowed)).item() == agent.scores().argmax()


def test_an_agent_with_no_belief_saves_its_best_items_for_the_paid_steps():
    task = task_with(questions=4)
    agent = started(AskingWell(Blend()), task)
    scores = agent.scores()[0]
    assert scores[agent.act(np.ones((1, task.n_items), bool)).item()] == np.sort(scores)[-9]


def test_under_boredom_the_agent_inside_still_chooses():
    class Picky(Greedy):
        def act(self, allowed):
            return self.best(-self.scores(), allowed)

    task = icf_gym.Boredom(gym.make("ICF-Synthetic-v0", **SMALL, questions=4)).unwrapped.task
    agent = started(AskingWell(Picky()), task)
    assert agent.act(np.ones((1, task.n_items), bool)).item() == agent.scores().argmin()


def test_voi_is_greedy_once_answers_are_held_back():
    rules = {"one_list": True}
    assert (played(VOI(model="empirical"), **rules) == played(Greedy(model="empirical"), **rules)).all()


def test_the_interview_asks_only_what_may_be_asked():
    agent, task = Interview(), task_with(**APART)
    agent.fit(task_with(questions=4))
    usual = agent.tree
    agent.read_rules(task)
    assert agent.tree[0] != NO_QUESTION
    assert task.question_items[agent.tree[agent.tree != NO_QUESTION]].all()
    agent.read_rules(task_with(questions=4))
    assert (agent.tree == usual).all()
