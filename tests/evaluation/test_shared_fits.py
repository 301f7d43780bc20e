from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, SMALL, items_of
from icf_agents.bandits import Greedy
from icf_gym.data.features import Features
from icf_gym.evaluation.shared_fits import fit_key
from icf_gym.models import Empirical, Exposure

TASKS = {
    "plain": {},
    "short": {"horizon": 5},
    "boredom": "boredom",
    "other users": {"split_seed": 1},
    "other likes": {"hit_threshold": 3},
}


@pytest.fixture
def fitted(monkeypatch):
    """The ratings of each fit of the empirical model."""
    calls, fit = [], Empirical.fit

    def noting(model, ratings, seed=0):
        calls.append(ratings)
        return fit(model, ratings, seed)

    monkeypatch.setattr(Empirical, "fit", noting)
    return calls


def test_a_scorecard_fits_once_for_the_same_training_data_and_gets_the_same_results(fitted):
    agents = ["empirical-bayes", "greedy:model=empirical"]
    card = icf_gym.scorecard(agents, tasks=TASKS, controls=False, repeats=2, **SMALL)
    assert len(fitted) == 3 * 2
    for label, task in TASKS.items():
        alone = icf_gym.scorecard(agents, tasks={label: task}, controls=False, repeats=2, **SMALL)
        for shared, own in zip(card.results[label].runs, alone.results[label].runs, strict=True):
            np.testing.assert_array_equal(shared.trace.items, own.trace.items)
    assert len(fitted) == 3 * 2 + 5 * 2  # nothing is kept from one scorecard to the next


class Spoiling(Greedy):
    def reset(self, n_users, rng):
        self.fitted.means[:] = np.roll(self.fitted.means, 1, axis=1)
        super().reset(n_users, rng)


def test_what_an_agent_does_to_a_fit_stays_within_its_task(fitted):
    agents = {"spoiling": Spoiling(model="empirical")}
    card = icf_gym.scorecard(agents, tasks={"first": {}, "second": {}}, controls=False, **SMALL)
    assert len(fitted) == 1
    np.testing.assert_array_equal(*(items_of(results, "spoiling") for results in card.results.values()))


def test_all_that_a_fit_reads_is_in_its_key():
    task = gym.make("ICF-MovieLens-v0", **SMALL).unwrapped.task
    ratings = task.ratings
    features = Features(("1",), {"age": np.ones(1)})
    changes = [
        {"values": ratings.values[::-1].copy()},
        {"catalogue": replace(ratings.catalogue, titles=("Film (1999)",) * RATINGS.n_items)},
        {"repeats": ratings.arrays() | {"values": ratings.values[::-1].copy()}},
        {"user_features": features},
        {"item_features": features},
    ]
    tasks = [task, replace(task, seed=1), replace(task, min_ratings=31)]
    tasks += [replace(task, ratings=replace(ratings, **change)) for change in changes]
    keys = [fit_key(one, Exposure()) for one in tasks] + [fit_key(task, Exposure(rank=2))]
    assert len(set(keys)) == len(keys)
    assert fit_key(replace(task, ratings=replace(ratings)), Exposure()) == keys[0]
