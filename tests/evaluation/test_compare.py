import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import SMALL, InOrder, first_allowed, items_of, mean_of, ratings_of
from icf_gym import Agent, AgentError, InputError, Policy


class Broken(Agent):
    def act(self, allowed):
        return 1 / 0


def test_metrics_on_one_user_by_hand():
    rows = [(1, 1, 5), (1, 2, 1), (1, 4, 4), (1, 5, 5), (2, 3, 3), (2, 6, 3)]
    results = icf_gym.compare([InOrder], dataset=ratings_of(rows), users=[1], slate_size=2, horizon=2)
    second = 1 / np.log2(3)
    ndcg = (1 - 0.5 * second + (2**0.5 - 1) * second) / (1 + second)
    assert results.summary(2)["mean"].tolist() == pytest.approx([2, 2 / 3, ndcg, 10 / 3, 2, 2])
    # Four of six items are shown once each. One has a novelty of 0 bits, and the others of 1.
    table = results.diagnostics().iloc[:, :-1].round(6).to_numpy().tolist()
    assert table[0] == ["InOrder", 2, 0.25, 0, 0.666667, 0.333333, 0.75]
    assert table[1][:5] == ["oracle", 3, 0.25, 0, 0.666667]
    steps = results.steps()[["user", "step", "position", "item", "rating", "hit"]].fillna(0)
    assert steps.to_numpy().tolist() == [
        [1, 1, 1, 1, 5, 1],
        [1, 1, 2, 2, 1, 0],
        [1, 2, 1, 3, 0, 0],
        [1, 2, 2, 4, 4, 1],
    ]


@pytest.mark.parametrize("name", ["ICF-Synthetic-v0", "ICF-MovieLens-Drift-v0", "ICF-MovieLens-Simulated-v0"])
@pytest.mark.parametrize(("reward", "metric"), [("hit", "hits"), ("ndcg", "ndcg")])
def test_scores_equal_the_rewards_of_a_plain_loop(name, reward, metric):
    keywords = SMALL | {"slate_size": 2, "users": "test"}
    results, env = icf_gym.compare(["linucb"], name, **keywords), gym.make(name, reward=reward, **keywords)
    total = 0
    for user, slates in zip(env.unwrapped.user_ids, items_of(results), strict=True):
        env.reset(options={"user": user})
        total += sum(env.step(slate)[1] for slate in slates)
    assert mean_of(results, "linucb", metric) == pytest.approx(total / 24)


def test_functions_classes_and_module_names_play_alike():
    results = icf_gym.compare([first_allowed, InOrder(), "helpers:InOrder"], **SMALL)
    assert results.agents == ["first_allowed", "InOrder", "helpers:InOrder"]
    assert all((run.trace.items[..., 0] == np.arange(12)).all() for run in results.runs)


def test_twins_are_labelled_by_their_settings():
    twins = [icf_gym.make_agent("linucb", alpha=alpha) for alpha in (0.1, 2)]
    assert icf_gym.compare(twins, **SMALL).agents == ["linucb:alpha=0.1", "linucb:alpha=2"]


def test_seeds_and_repeats(results):
    assert not (results.traces("random")[0, 0].items == results.traces("random")[0, 1].items).all()
    assert not (items_of(icf_gym.compare(["random"], seed=1, **SMALL)) == items_of(results, "random")).all()
    spread = results.summary(12, "hits").set_index("agent")["repeat_sd"]
    assert spread["pop"] == 0 < spread["random"]
    assert results.timings()["decisions"].tolist() == [24 * 12] * 12


@pytest.mark.slow
@pytest.mark.parametrize("other", [{"split_seed": 1}, {"splits": 2}, {"env": "ICF-MovieLens-Drift-v0"}])
def test_what_was_trained_on_one_split_is_refused_on_another(other, task, tmp_path):
    icf_gym.train("greedy", out=tmp_path / "greedy", **SMALL)
    for trained in (first_allowed, Policy(first_allowed, trained_on=task), tmp_path / "greedy"):
        assert icf_gym.compare([trained], **SMALL).runs
        with pytest.raises(InputError, match="among the users it was trained on"):
            icf_gym.compare([trained], **SMALL, **other)
    assert icf_gym.compare([Policy(first_allowed, trained_on=None)], **SMALL, **other).runs


def test_a_failing_agent_keeps_the_others_results():
    with pytest.raises(AgentError, match="'Broken' failed: division by zero") as caught:
        icf_gym.compare([Broken(), "pop"], **SMALL)
    assert caught.value.results.agents == ["pop"]


@pytest.mark.parametrize(
    ("agents", "keywords", "cause"),
    [
        (["linubc"], {}, "Did you mean 'linucb'"),
        (["linucb:alfa=1"], {}, "Did you mean 'alpha'"),
        (["linucb:alpha=-1"], {}, "alpha must be a number of at least 0"),
        (["pop:rank=3"], {}, "Unknown pop setting"),
        (["no_such_module:Agent"], {}, "Can't load"),
        ([42], {}, "is not an agent"),
        ([], {}, "no agents"),
        (["pop", "pop"], {}, "is taken"),
        ([lambda observation, info: 10**6], {}, "out of range"),
        (["pop"], {"repeats": 10**9}, "repeats must be a whole number from 1 to 1000"),
        (["pop"], {"out": "."}, "is a folder"),
        (["pop"], {"users": "train"}, "all the users they learn from"),
        (["pop"], {"wrappers": gym.Wrapper}, "wrappers must list"),
        (["pop"], {"wrappers": [lambda env: None]}, "must return an environment"),
        (["pop"], {"env": "ICF-Movielens-v1"}, "Did you mean 'ICF-MovieLens-v0'"),
        (["pop"], {"env": "ICF-MovieLens-Drift-v0", "splits": 2}, "fixed"),
    ],
)
def test_mistakes(agents, keywords, cause):
    with pytest.raises(InputError, match=cause):
        icf_gym.compare(agents, **SMALL, **keywords)


class Counting(icf_gym.BeliefAgent):
    """Written for the first release, with attributes that a base class might want for itself."""

    def __init__(self, n_questions=3, **model):
        super().__init__(**model)
        self.n_questions, self.n_steps, self.observations, self._given = n_questions, 0, [], {}

    def scores(self):
        assert (self.n_questions, self.observations, self._given) == (3, [], {})
        self.n_steps += 1
        return self.belief.mean()


def test_an_agents_own_attributes_stay_its_own():
    results = icf_gym.compare([Counting, "greedy"], **SMALL)
    assert (items_of(results, "Counting") == items_of(results, "greedy")).all()
