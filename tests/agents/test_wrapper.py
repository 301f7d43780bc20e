"""An agent inside an `AgentWrapper`."""

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, SMALL, InOrder, items_of
from icf_gym import AgentWrapper, InputError, make_agent

TASK = gym.make("ICF-MovieLens-v0", **SMALL).unwrapped.task


class NeverFirst(AgentWrapper):
    def act(self, allowed):
        return super().act(allowed & (np.arange(allowed.shape[1]) > 0))


class ReadsTurns(icf_gym.Agent):
    env_needs = icf_gym.EnvNeeds(observations=True)

    def act(self, allowed):
        raise NotImplementedError

    def on_turn(self, turn):
        assert len(turn.observations) == len(turn.allowed)
        return turn.allowed.argmax(axis=1)[:, None]


class InRounds(InOrder):
    def fit_in_rounds(self, task):
        yield from ({"steps": 1}, {"steps": 2})


@pytest.mark.parametrize("name", ["pop", "thompson", "active-learning"])
def test_a_bare_wrapper_changes_nothing(name):
    rules = SMALL | {"slate_size": 2, "questions": 2, "warm_start": 2}
    plain = icf_gym.compare({"it": name}, **rules)
    wrapped = icf_gym.compare({"it": AgentWrapper(make_agent(name))}, **rules)
    assert (items_of(plain) == items_of(wrapped)).all()


def test_its_act_and_the_agents_on_turn_both_count():
    items = items_of(icf_gym.compare([NeverFirst(ReadsTurns())], **SMALL))
    assert (items[:, :, 0] == np.arange(1, 13)).all()


def test_its_update_decides_what_the_agent_hears():
    class Deaf(AgentWrapper):
        def update(self, items, feedback):
            super().update(items, feedback._replace(signed=np.zeros_like(feedback.signed)))

    items = items_of(icf_gym.compare([Deaf(make_agent("greedy"))], **SMALL))
    assert (items == items[0]).all()


def test_rounds_are_the_agents_unless_fit_is_overridden():
    assert list(AgentWrapper(InRounds()).fit_in_rounds(TASK)) == [{"steps": 1}, {"steps": 2}]
    retraining = make_agent("retraining")
    list(retraining.fit_in_rounds(TASK))
    assert retraining._ratings is TASK.ratings


@pytest.mark.parametrize("inner", ["linucb", "active-learning"])
def test_retraining_serves_its_agents_scores(inner):
    plain = icf_gym.fit(inner, RATINGS).recommend({1: 5}, k=4)
    wrapped = icf_gym.fit(f"retraining:agent={inner}", RATINGS).recommend({1: 5}, k=4)
    assert wrapped == plain
    assert [pick.score for pick in wrapped] == [pick.score for pick in plain]


def test_a_wrapper_survives_saving(tmp_path):
    recommender = icf_gym.fit(NeverFirst(make_agent("linucb")), RATINGS)
    recommender.save(tmp_path / "saved")
    assert icf_gym.Recommender.load(tmp_path / "saved").recommend({1: 5}) == recommender.recommend({1: 5})


def test_a_wrapper_hides_nothing_of_what_the_agent_learned_from():
    trained = icf_gym.train("greedy", split_seed=1, **SMALL).policy
    with pytest.raises(InputError, match="among the users it was trained on"):
        icf_gym.compare([icf_gym.Policy(AgentWrapper(trained))], **SMALL)
