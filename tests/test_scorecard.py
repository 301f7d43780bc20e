import gzip
import json
import shutil

import gymnasium as gym
import pandas as pd
import pytest
from typer.testing import CliRunner

import icf_gym
from helpers import RATINGS, SMALL, InOrder, first_allowed, mean_of, run_command, write_ratings
from icf_gym import InputError
from icf_gym.cli import app
from icf_gym.experiments import all_agents, published_scores
from icf_gym.experiments.columns import COLUMNS


@pytest.mark.slow
def test_scores_run_from_most_liked_to_the_oracle(tmp_path):
    card = icf_gym.scorecard(["greedy"], controls=False, out=tmp_path, **SMALL)
    assert list(card.results) == list(COLUMNS)[:7]
    drift = icf_gym.compare(["greedy", "most-liked"], "ICF-MovieLens-Drift-v0", **SMALL)
    ours, low, high = (mean_of(drift, agent) for agent in ("greedy", "most-liked", "oracle"))
    row = card.table.set_index(["task", "agent"]).loc["drift", "greedy"]
    assert (row["mean"], row["score"]) == pytest.approx((ours, 100 * (ours - low) / (high - low)))
    assert row["score_low"] < row["score"] < row["score_high"]
    assert "onboarding tests asking well" in str(card) and "No jester" in card._repr_html_()
    assert (tmp_path / "scorecard.png").exists()

    again = icf_gym.scorecard(["greedy", "pop"], controls=False, out=tmp_path, n_jobs=2, **SMALL)
    before, after = (some.results["boredom"].timings().query("agent == 'greedy'") for some in (card, again))
    pd.testing.assert_frame_equal(before, after)


@pytest.mark.slow
def test_what_an_agent_or_the_data_rules_out_is_left_out_with_a_note():
    card = icf_gym.scorecard([first_allowed], controls=False, **SMALL)
    cells = card.layout().loc["first_allowed"]
    assert list(cells.index[cells == ""]) == ["drift", "slates", "new-items"]
    assert "No drift for first_allowed" in str(card)
    card = icf_gym.scorecard(["pop"], controls=False, **SMALL | {"dataset": RATINGS.to_frame()})
    assert "boredom" not in card.results and "No boredom: Boredom needs genres" in str(card)
    with pytest.raises(InputError, match="horizon"):
        icf_gym.scorecard(["pop"], **SMALL | {"horzon": 3})


@pytest.mark.slow
def test_a_task_of_ones_own_has_its_wrappers_keywords_and_control(tmp_path):
    def doubled(env):
        return gym.wrappers.TransformReward(env, lambda reward: 2 * reward)

    tasks = {
        "v0": "ICF-MovieLens-NewItems-v0",
        "a/b_c": {"wrappers": [doubled], "horizon": 10, "control": "random"},
    }
    card = icf_gym.scorecard({"50%": "greedy", "same": "random"}, tasks=tasks, out=tmp_path, **SMALL)
    plain = icf_gym.compare(["greedy", "random"], **SMALL | {"horizon": 10})
    rows = card.table.set_index(["task", "agent"]).loc["a/b_c"]
    assert rows.loc["50%", "mean"] == pytest.approx(2 * mean_of(plain, "greedy"))
    assert rows.loc[["50%", "same", "oracle"], "beats_control"].tolist() == [True, False, False]
    assert card.layout().loc["50%", "a/b_c"].endswith("*") and card.layout().loc["(control)", "v0"] == ""
    latex = card.to_latex()
    assert r"a/b\_c" in latex and r"50\%" in latex and r"\textbf" in latex and r"\dagger$ \\" in latex
    assert latex in (tmp_path / "table.tex").read_text()
    with pytest.raises(InputError, match=r"Can't run the task 'mine'.*horzon"):
        icf_gym.scorecard(["pop"], tasks={"mine": {"horzon": 3}}, **SMALL)


@pytest.mark.slow
def test_the_command_takes_an_id_with_settings(tmp_path):
    task = "ICF-MovieLens-v0:min_ratings=30,test_users=24,wrappers=gymnasium:Wrapper,control=random,label=own"
    data = ["--dataset", str(write_ratings(tmp_path / "ratings.csv")), "--horizon", "5"]
    printed = CliRunner().invoke(app, ["scorecard", "pop", "--task", task, *data]).output
    assert "own is a task of yours. In return" in printed and "(control)" in printed


def test_results_from_an_earlier_id_are_kept_apart(tmp_path):
    earlier = tmp_path / "results-new-items.icf"
    icf_gym.compare(["pop"], "ICF-MovieLens-NewItems-v0", out=earlier, **SMALL)
    before = earlier.read_bytes()
    card = icf_gym.scorecard(["pop"], tasks="new-items", controls=False, out=tmp_path, **SMALL)
    assert card.results["new-items"].setup["env"].endswith("v1") and earlier.read_bytes() == before


@pytest.mark.slow
def test_published_scores_stand_in_for_running_our_agents(tmp_path, monkeypatch):
    shipped = tmp_path / published_scores.FILE.name
    monkeypatch.setattr(published_scores, "FILE", shipped)
    with pytest.raises(InputError, match="no published scores"):
        icf_gym.scorecard(["pop"], published=True, **SMALL)

    tasks = ["cold-start", "slates"]
    monkeypatch.setattr(all_agents, "COLUMNS", {task: COLUMNS[task] for task in tasks})
    monkeypatch.setattr(all_agents, "our_agents", lambda: ["random", "greedy"])
    monkeypatch.setattr(all_agents, "_BEST_AT_ASKING", "pop")
    report = icf_gym.reproduce("all-agents", tmp_path / "all", leave_out=["pop@slates"], n_jobs=1, **SMALL)
    assert "No slates for pop: it was left out" in report.note
    shutil.copy(tmp_path / "all" / shipped.name, shipped)
    column = json.loads(gzip.decompress(shipped.read_bytes()))["columns"]["slates"]
    assert set(column) == {"specification", "control", "episodes", "scores"}
    assert set(column["scores"]) == {"random", "greedy", "most-liked", "(control)", "oracle"}

    card = icf_gym.scorecard({"mine": InOrder()}, tasks=tasks, published=True, out=tmp_path / "my", **SMALL)
    assert icf_gym.Results.load(tmp_path / "my/results-slates.icf").agents == ["mine", "most-liked"]
    rows, ours = (table.set_index(["task", "agent"]) for table in (card.table, report.table))
    pd.testing.assert_series_equal(rows.loc[ours.index, "score_high"], ours["score_high"])
    mine = rows.loc["cold-start", "mine"]
    direct = icf_gym.compare({"mine": InOrder(), "best": mine["best_published"]}, **SMALL)
    lead = direct.significance("best", 12, "hits").iloc[0]
    assert (mine["lead"], mine["lead_low"]) == pytest.approx((lead["difference"], lead["ci_low"]))
    assert mean_of(direct, "best") == ours.loc["cold-start"].drop(["oracle", "(control)"])["mean"].max()
    assert f"over {mine['best_published']}" in str(card)

    alone = icf_gym.scorecard(["pop"], tasks="slates", out=tmp_path / "alone", **SMALL)
    assert list(alone.layout().index[:-2]) == ["pop", "(control)"]
    assert "(control)" not in icf_gym.Results.load(tmp_path / "alone/results-slates.icf").agents
    for change in ({"horizon": 10}, {"splits": 2}, {"test_users": 20}, {"warm_start": 2}):
        with pytest.raises(InputError, match="published scores for cold-start come from other settings"):
            icf_gym.scorecard(["pop"], tasks=tasks, published=True, **SMALL | change)
    with pytest.raises(InputError, match="'greedy' is a published agent's"):
        icf_gym.scorecard({"greedy": InOrder()}, tasks=tasks, published=True, **SMALL)


@pytest.mark.slow
@pytest.mark.realdata("ml-100k", "jester")
def test_the_command_leaves_a_large_download_to_the_user():
    done = run_command("scorecard", "pop", "--no-controls")
    assert "jester tests" in done.stdout and "icf-gym data fetch kuairec" in done.stdout


@pytest.mark.slow
@pytest.mark.realdata("ml-latest-small")
def test_a_task_split_by_time_brings_its_baselines_to_the_verdict():
    card = icf_gym.scorecard(["random"], tasks="timeline", controls=False)
    assert mean_of(card.results["timeline"], "trending") == pytest.approx(6.5989, abs=1e-4)
    assert "In hits: Nothing beats `trending`" in str(card)
