import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution
from scipy import stats

import icf_gym
from helpers import RATINGS, SMALL, items_of, run_command
from icf_gym import Agent, InputError
from icf_gym.evaluation.search_space import Range, explore
from icf_gym.models import PMF


class Signed(Agent):
    """Popular items first, or last."""

    def __init__(self, sign=-1):
        self.sign = sign

    def act(self, allowed):
        return self.best(self.sign * self.popularity, allowed)


@pytest.mark.slow
def test_a_users_own_agent_is_tuned_and_compared():
    tuning = icf_gym.tune(Signed(), {"sign": [-1, 1]}, n_jobs=1, **SMALL)
    assert tuning.best_settings == {"sign": 1}
    results = icf_gym.compare([tuning, "pop"], **SMALL)
    assert (items_of(results, "Signed (tuned)") == items_of(results, "pop")).all()
    assert icf_gym.fit(tuning, RATINGS).agent.sign == 1


def test_test_users_and_processes_play_no_part():
    test_users = gym.make("ICF-Synthetic-v0", users="test", **SMALL).unwrapped.user_ids
    frame = RATINGS.to_frame()
    frame.loc[frame["user"].isin(test_users), "rating"] = 1
    search = {"alpha": [0, 1], "rank": [2, 4]}
    before = icf_gym.tune("linucb", search, metric="ndcg", n_jobs=1, **SMALL)
    after = icf_gym.tune("linucb", search, metric="ndcg", n_jobs=2, **SMALL | {"dataset": frame})
    pd.testing.assert_frame_equal(before.table, after.table)


def test_each_distinct_model_is_fitted_once_per_fold(monkeypatch):
    ranks, fit = [], PMF.fit
    monkeypatch.setattr(PMF, "fit", lambda self, *given: ranks.append(self.rank) or fit(self, *given))
    icf_gym.tune("linucb", {"alpha": [0, 0.5, 1], "rank": [2, 4]}, folds=3, n_jobs=1, **SMALL)
    assert sorted(ranks) == [2, 2, 2, 4, 4, 4]


def test_on_another_split_it_searches_again(monkeypatch):
    tuning = icf_gym.tune("linucb", {"alpha": [0, 1]}, n_jobs=1, **SMALL)
    searched, run = [], type(tuning.search).run
    monkeypatch.setattr(
        type(tuning.search), "run", lambda *given, **named: searched.append(1) or run(*given, **named)
    )
    icf_gym.compare([tuning], splits=3, **SMALL)
    assert len(searched) == 2


@pytest.mark.parametrize(
    ("agent", "search", "cause"), [("pop", None, "which settings"), ("linucb", {"alfa": [1]}, "'alpha'")]
)
def test_mistakes(agent, search, cause):
    with pytest.raises(InputError, match=cause):
        icf_gym.tune(agent, search, **SMALL)


class Private(Agent):
    def __init__(self, sign=-1, unused=0):
        self._sign = sign

    def act(self, allowed):
        return self.best(self._sign * self.popularity, allowed)


class Doubling(Signed):
    def __init__(self, sign=1, unused=0):
        self.sign = 2 * sign


@pytest.mark.slow
def test_an_argument_kept_under_another_name_survives():
    tuning = icf_gym.tune(Private(1), {"unused": [0, 1]}, n_jobs=1, **SMALL)
    assert (items_of(icf_gym.compare([tuning], **SMALL)) == items_of(icf_gym.compare(["pop"], **SMALL))).all()
    with pytest.raises(InputError, match="changes its argument sign"):
        icf_gym.tune(Doubling(), {"unused": [0, 1]}, n_jobs=1, **SMALL)


class Peaked(Agent):
    """The further `x` is from 3, the more of its picks are the least popular."""

    def __init__(self, x=0.0, n=1, word="a"):
        self.x, self.n, self.word = x, n, word

    def act(self, allowed):
        worst = self.rng.random(len(allowed)) < abs(self.x - 3) / 7
        return self.best(np.where(worst, -1, 1)[:, None] * self.popularity, allowed)


@pytest.mark.slow
@pytest.mark.parametrize("x", [(0.0, 10.0), (0.1, 10, "log"), stats.uniform(0, 10), FloatDistribution(0, 10)])
def test_ranges_and_distributions(x):
    search = {"x": x, "n": (1, 4), "word": ["a", None]}
    tuning = icf_gym.tune(Peaked, search, trials=22, folds=2, n_jobs=1, **SMALL)
    assert tuning.table["x"].nunique() == 22 and abs(tuning.best_settings["x"] - 3) < 1
    assert set(tuning.table["n"]) <= {1, 2, 3, 4} and type(tuning.best_settings["n"]) is int


@pytest.mark.slow
def test_the_command_takes_ranges_and_a_falling_one_is_refused():
    done = run_command(
        *[
            "tune",
            "linucb",
            "--dataset",
            "synthetic",
            "--horizon",
            "3",
            "--trials",
            "3",
            "-j",
            "1",
            "--search",
            "alpha=0.01..2:log",
        ]
    )
    assert done.returncode == 0 and "linucb:alpha=" in done.stdout and "alpha=0.01" not in done.stdout
    with pytest.raises(InputError, match="no range"):
        icf_gym.tune(Peaked, {"x": (2, 1)}, **SMALL)


def test_regret_is_minimised():
    assert icf_gym.tune(Signed, {"sign": [-1, 1]}, metric="regret", n_jobs=1, **SMALL).best_settings == {
        "sign": 1
    }


def test_whole_bounds_on_a_fractional_setting_still_give_a_range():
    table = icf_gym.tune("epsilon-greedy", {"epsilon": (0, 1)}, trials=4, folds=2, n_jobs=1, **SMALL).table
    assert table["epsilon"].between(0, 1, "neither").all()


def test_a_seed_gives_the_trials_that_optuna_4_gave():
    tried = []

    def judge(batch):
        tried.extend(batch)
        return np.array([0.1 * (s["c"] == "y") - (s["a"] - 0.3) ** 2 - abs(s["n"] - 7) / 20 for s in batch])

    explore({"a": Range(0.01, 2.0, True), "n": Range(1, 20, False), "c": ["x", "y", "z"]}, 30, 0, judge)
    assert tried[-1] == {"a": pytest.approx(0.0445095665), "n": 3, "c": "x"}  # under Optuna 4.9
