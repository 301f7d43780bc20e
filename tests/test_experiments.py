import pandas as pd
import pytest

import icf_gym
from helpers import RATINGS, SMALL, InOrder, mean_of, ratings_of
from icf_agents.rl.learner import Learner
from icf_gym import InputError, Results
from icf_gym.experiments import EXPERIMENTS, all_agents, bench, rl
from icf_gym.experiments.voi import slate_diversity
from icf_gym.models import Exposure
from icf_gym.packing import registered_agents

TINY = SMALL | {"test_users": 6, "horizon": 8, "n_jobs": 1}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_writes_its_outputs(name, tmp_path, monkeypatch):
    start = Learner.__init__
    monkeypatch.setattr(Learner, "__init__", lambda self, steps, *rest: start(self, 1, *rest))
    monkeypatch.setattr(Exposure, "fit", lambda self, *given, fit=Exposure.fit: fit(Exposure(2, 4), *given))
    monkeypatch.setattr(rl, "SEEDS", (0, 1))
    icf_gym.reproduce(name, tmp_path, **TINY)
    table = pd.read_csv(tmp_path / "table.csv")
    assert list(table)[:7] == ["agent", "metric", "step", "mean", "ci_low", "ci_high", "paper"]
    assert set(table["agent"].str.partition(":")[0]) <= {*registered_agents(), "(control)", "oracle"}
    assert table["mean"].notna().all() and table["paper"].isna().all()
    assert "|" in (tmp_path / "table.md").read_text() and "tabular" in (tmp_path / "table.tex").read_text()
    assert list(tmp_path.glob("*.png"))
    assert min(len(Results.load(path).runs) for path in tmp_path.glob("*.icf"))


def test_the_results_page_has_every_agent():
    assert set(all_agents.our_agents()) == set(registered_agents())


@pytest.mark.slow
def test_tuning_uses_what_it_found_on_the_papers_model(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "_SEARCH", {"greedy": {"rank": [3]}, "linucb": {"alpha": [0.1, 50.0]}})
    icf_gym.reproduce("case-studies", tmp_path, tune=True, user=7, **TINY)
    assert "linucb = { alpha = 0.1 }" in (tmp_path / "settings.toml").read_text()
    results = Results.load(tmp_path / "results-drift.icf")
    model = results.runs[0].description["settings"]["model"]
    assert (model["rank"], model["unrated_weight"], results.evaluated[0].users.tolist()) == (3, 0, [7])


@pytest.mark.slow
def test_a_folder_holds_one_experiment(tmp_path):
    icf_gym.reproduce("sweep", tmp_path, **TINY)
    icf_gym.reproduce("sweep", tmp_path, **TINY)
    for name, change in [("top-n", {}), ("sweep", {"dataset": RATINGS.with_hit_threshold(3)})]:
        with pytest.raises(InputError, match="another folder"):
            icf_gym.reproduce(name, tmp_path, **TINY | change)


def test_diversity_by_hand():
    items = pd.DataFrame({"item": [1, 2, 3], "genres": ["A", "A|B", "C"]})
    ratings = ratings_of([(user, item, item) for user in (1, 2) for item in (1, 2, 3)], items=items)
    results = icf_gym.compare([InOrder], dataset=ratings, users=[1], slate_size=3, horizon=1)
    assert slate_diversity(results)["mean"][0] == pytest.approx((1 - 0.5**0.5 + 1 + 1) / 3)


@pytest.mark.slow
@pytest.mark.realdata
def test_cold_start_on_movielens(tmp_path):
    table = icf_gym.reproduce("cold-start", tmp_path, n_jobs=1).table
    assert len(table) == table["paper"].count() == 10 * 2 * 4
    linucb = table.set_index(["agent", "metric", "step"]).loc["linucb", "hits", 120]
    assert linucb["mean"] >= linucb["paper"] == 46.455
    assert linucb["mean"] > mean_of(Results.load(tmp_path / "results.icf"), "greedy")
    assert f"{linucb['p_holm']:.2g}" in (tmp_path / "table.md").read_text()


@pytest.mark.slow
@pytest.mark.realdata
def test_case_studies_on_movielens():
    report = icf_gym.reproduce("case-studies", n_jobs=1)
    assert set(report.table["user"]) == {454, 833}
    assert "Star Wars (1977)" in str(report)


@pytest.mark.slow
@pytest.mark.realdata("ml-latest-small")
@pytest.mark.parametrize("name", ["cold-start", "drift", "top-n"])
def test_other_data_has_no_papers_column(name):
    table = icf_gym.reproduce(name, dataset="ml-latest-small", test_users=40, n_jobs=1).table
    assert table["mean"].notna().all() and table["paper"].isna().all()


@pytest.mark.slow
def test_a_users_own_file_in_the_folder_is_never_replaced(tmp_path):
    (tmp_path / "hits.png").write_text("mine")
    with pytest.raises(InputError, match=r"has hits\.png in it already"):
        icf_gym.reproduce("drift", tmp_path, n_jobs=1, **SMALL)
    assert (tmp_path / "hits.png").read_text() == "mine"
    (tmp_path / "hits.png").unlink()
    for _ in range(2):
        icf_gym.reproduce("drift", tmp_path, n_jobs=1, **SMALL)
    assert (tmp_path / "hits.png").read_bytes().startswith(b"\x89PNG")
