"""What every registered agent must do."""

import numpy as np
import pandas as pd
import pytest

import icf_gym
from helpers import RATINGS, items_of
from icf_agents import ExposureGreedy
from icf_gym.models import Exposure
from icf_gym.packing import registered_agents

QUICK = {"ppo": {"steps": 1}, "dqn": {"steps": 300}, "nicf": {"steps": 300}, "voi": {"iterations": 5}}
QUICK["exposure"] = {"sweeps": 6}
GRUMP, LONER = 9001, 9002
_frame = RATINGS.to_frame()
_extra = [(GRUMP, item, 1, item) for item in range(1, 21)] + [(LONER, item, 5, item) for item in (1, 2, 777)]
FRAME = pd.concat([_frame, pd.DataFrame(_extra, columns=_frame.columns)])
USERS = [GRUMP, LONER, 1, 2, 3]
CASES = {
    "whole catalogue": {"horizon": RATINGS.n_items + 1},
    "slates": {"slate_size": 4, "horizon": 5},
    "drift": {"env": "ICF-MovieLens-Drift-v0", "split": "random", "horizon": 10},
}
every_agent = pytest.mark.parametrize("name", registered_agents())


@pytest.fixture(autouse=True)
def quick_auto(monkeypatch):
    monkeypatch.setattr(ExposureGreedy, "default_model", Exposure(sweeps=6))


def run(name, frame=FRAME, **keywords):
    agent = icf_gym.make_agent(name, **QUICK.get(name, {}))
    return icf_gym.compare([agent], dataset=frame, users=USERS, test_users=0, min_ratings=30, **keywords)


@pytest.mark.slow
@every_agent
@pytest.mark.parametrize("case", CASES)
def test_no_repeats_and_the_same_result_from_the_same_seed(name, case):
    results = run(name, **CASES[case])
    steps = results.steps()
    assert not steps.duplicated(["user", "item"]).any()
    assert not steps.query(f"user == {GRUMP}")["hit"].any()
    assert (items_of(results) == items_of(run(name, **CASES[case]))).all()
    if case == "whole catalogue":  # so it also had to show the item that no training user rated
        assert (steps["item"] == 777).sum() == len(USERS)


@pytest.mark.slow
@every_agent
def test_unshown_ratings_of_test_users_change_nothing(name):
    before = run(name, horizon=8)
    shown = pd.MultiIndex.from_frame(before.steps()[["user", "item"]])
    is_hidden = FRAME["user"].isin(USERS) & ~pd.MultiIndex.from_frame(FRAME[["user", "item"]]).isin(shown)
    changed = FRAME.assign(rating=np.where(is_hidden, 6 - FRAME["rating"], FRAME["rating"]))
    assert is_hidden.sum() > 50
    assert (items_of(before) == items_of(run(name, changed, horizon=8))).all()


@pytest.mark.slow
@every_agent
def test_live_recommendations_survive_saving(name, tmp_path):
    recommender = icf_gym.fit(icf_gym.make_agent(name, **QUICK.get(name, {})), RATINGS, horizon=20)
    recommender.save(tmp_path / "saved")
    question = {"answers": {5: 5, 9: None, 2: 1}, "k": 4, "exclude": [1, 3], "seed": 0}
    picks = recommender.recommend(**question)
    assert len({item for item, _ in picks} - {1, 2, 3, 5, 9}) == 4
    assert icf_gym.Recommender.load(tmp_path / "saved").recommend(**question) == picks


@pytest.mark.slow
@pytest.mark.parametrize("name", ["greedy", "epsilon-greedy", "linucb", "thompson", "active-learning", "voi"])
@pytest.mark.parametrize("model", ["pmf", "pmf-gibbs", "matchbox", "empirical", "exposure,sweeps=4"])
def test_policies_run_on_any_model(name, model):
    steps = run(f"{name}:model={model}", slate_size=2, horizon=3).steps()
    assert len(steps.drop_duplicates(["user", "item"])) == 6 * len(USERS)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in registered_agents() if name not in ("ppo", "dqn", "nicf")])
def test_data_without_ratings(name):
    steps = run(name, FRAME[["user", "item"]], horizon=5).steps()
    assert (steps["hit"] == steps["rating"].notna()).all() and steps["hit"].any()


@pytest.mark.slow
@every_agent
def test_all_that_is_learned_is_declared(name):
    agent = icf_gym.fit(icf_gym.make_agent(name, **QUICK.get(name, {})), RATINGS, horizon=20).agent
    declared = {part for base in type(agent).__mro__ for part in vars(base).get("learned", ())}
    forwarded = {"horizon", "slate_size", "popularity"} if isinstance(agent, icf_gym.AgentWrapper) else set()
    derived = {"env_needs", "_meets_boredom"}
    derived |= {"voi": {"question_items", "one_list"}, "interview": {"barred"}}.get(name, set())  # optional
    assert vars(agent).keys() - agent.settings().keys() - derived == declared - forwarded
