"""What users stored with any release opens in this one. The files hold generated data, and never change."""

import json
import pickle
import shutil
import sys
import zipfile
from dataclasses import dataclass

import gymnasium as gym
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

import icf_gym
import own_agents
from helpers import RATINGS, ROOT, SMALL, mean_of
from icf_gym import InputError
from icf_gym.identity import describe
from icf_gym.migrations import upgraded_description
from icf_gym.models import PMF, GibbsPMF, Matchbox
from icf_gym.study import Study, StudyReport

STORED = ROOT / "tests/stored"
ANSWERS = {5: 5, 9: None, 2: 1}
EXPECTED = json.loads((STORED / "expected.json").read_text())  # from the release that wrote each file
AGENT_FILES = [name for name in EXPECTED if name.endswith(".agent")]


def played(agent):
    steps = icf_gym.compare([agent], **SMALL).steps()
    return {"hits": steps["hit"].sum(), "item_sum": steps["item"].sum()}


def outcome(path):
    k = 1 if path.name.startswith("glm") else 8  # for a larger k, the first release got their width wrong
    picks = icf_gym.Recommender.load(path).recommend(ANSWERS, k=k, seed=0)
    return {"picks": [item for item, _ in picks], **played(path)}


def edited(path, target, change):
    """A copy of a stored file, with each member's bytes passed through `change`."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(target, "w") as copy:
        for name in source.namelist():
            if (content := change(name, source.read(name))) is not None:
                copy.writestr(name, content)
    return target


def test_every_stored_agent_plays_in_its_own_way():
    assert {path.name for path in STORED.glob("*.agent")} == set(AGENT_FILES)
    first = [EXPECTED[name]["item_sum"] for name in EXPECTED if "-v1." in name]
    assert len(set(first)) == len(first) > 20


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENT_FILES)
def test_agents(name, tmp_path):
    assert outcome(STORED / name) == EXPECTED[name]
    icf_gym.Recommender.load(STORED / name).save(tmp_path / name)
    assert outcome(tmp_path / name) == EXPECTED[name]


def test_a_lost_setting_would_show(tmp_path):
    change = lambda _, content: content.replace(b'"alpha": 0.4', b'"alpha": 0')  # noqa: E731
    assert outcome(edited(STORED / "linucb-v1.agent", tmp_path / "a", change)) != EXPECTED["linucb-v1.agent"]


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".zip")])
def test_stable_baselines3_models(name):
    model = (MaskablePPO if "features" in name else PPO).load(STORED / name)
    assert played(model) == EXPECTED[name]


@pytest.mark.parametrize("version", [1, 2])
def test_results(version):
    results = icf_gym.Results.load(STORED / f"results-v{version}.icf")
    assert results.agents == ["pop", "linucb"]
    assert len(results.steps()) == 2 * 2 * 24 * 12
    assert mean_of(results, "linucb", "ndcg") == pytest.approx(2.2699, abs=1e-4)
    assert mean_of(results, "linucb") == 4.375
    assert results.merge(icf_gym.compare(["random"], splits=2, **SMALL)).agents[-1] == "random"


def test_results_under_drift_merge_only_with_the_same_switch():
    results = icf_gym.Results.load(STORED / "results-drift-v1.icf")
    row = results.summary(12, "hits").iloc[1]
    assert row[["mean", "ci_low"]].tolist() == pytest.approx([3.416667, 2.629963])
    keywords = SMALL | {"env": "ICF-MovieLens-Drift-v0", "slate_size": 2}
    assert len(results.merge(icf_gym.compare(["random"], switch_step=3, **keywords)).runs) == 3
    with pytest.raises(InputError, match="truth"):
        results.merge(icf_gym.compare(["random"], **keywords))


def test_a_rerun_into_an_old_file_keeps_its_other_agents(tmp_path):
    path = shutil.copy(STORED / "results-v1.icf", tmp_path)
    results = icf_gym.compare(["pop"], splits=2, out=path, **SMALL)
    assert mean_of(results, "pop", "return") == 2.5625
    assert mean_of(icf_gym.Results.load(path), "linucb") == 4.375


def test_files_name_no_module_of_ours(tmp_path):
    icf_gym.train("voi:iterations=2", out=tmp_path / "voi", **SMALL)
    assert b"icf_gym." not in zipfile.ZipFile(tmp_path / "voi").read("manifest.json")
    env = icf_gym.BeliefFeatures(gym.make("ICF-Synthetic-v0", slate_size=2, **SMALL))
    assert b"icf_gym." not in pickle.dumps((env.observation_space, env.action_space))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"ridge"', b'"penalty"', "penalty"),
        (b'"iterations": 15', b'"noise": 0.5', "iterations"),
        (b'"fitted": {', b'"learnt": {', "fitted"),
        (b'"catalogue"', b'"items"', "damaged. It lacks 'catalogue'"),
        (b'"arrays/1"', b'"arrays/99"', "damaged. It lacks 'arrays/99'"),
    ],
)
def test_a_renamed_or_missing_part_is_refused(old, new, cause, tmp_path):
    icf_gym.train("linucb", out=tmp_path / "whole", **SMALL)
    path = edited(tmp_path / "whole", tmp_path / "changed", lambda _, content: content.replace(old, new))
    with pytest.raises(InputError, match=cause):
        icf_gym.load_agent(path)


@pytest.mark.parametrize("part", ["runs/0/rated.npy", "splits/1/likes.npy", "headline", "runs"])
def test_results_with_a_part_missing_are_refused(part, tmp_path):
    def without(name, content):
        return None if name == part else content.replace(f'"{part}":'.encode(), b'"other":')

    with pytest.raises(InputError, match="damaged"):
        icf_gym.Results.load(edited(STORED / "results-v1.icf", tmp_path / "cut", without))


def test_a_users_class_may_move_but_not_change_its_fields(monkeypatch):
    @dataclass(frozen=True)
    class Shrunk(PMF):
        scale: float = 1.0

    monkeypatch.setattr(own_agents.Contrary, "__module__", __name__)
    monkeypatch.setattr(sys.modules[__name__], "Contrary", own_agents.Contrary, raising=False)
    assert outcome(STORED / "own-v1.agent") == EXPECTED["own-v1.agent"]
    Shrunk.__qualname__, Shrunk.__module__ = "Shrunk", "own_agents"
    monkeypatch.setattr(own_agents, "Shrunk", Shrunk)
    with pytest.raises(InputError, match="Shrunk doesn't match the class as it is now, in: scale"):
        icf_gym.load_agent(STORED / "own-v1.agent")


@pytest.mark.parametrize(
    ("kind", "added"),
    [
        (PMF, {"prior": "zero"}),
        (own_agents.Shrunk, {"prior": "zero"}),
        (GibbsPMF, {"prior": "zero", "start": "raw"}),
        (Matchbox, {"thresholds": "shared"}),
    ],
)
def test_descriptions_gain_the_settings_added_since(kind, added):
    today = describe(kind(**added))
    then = {name: value for name, value in today.items() if name not in added}
    assert upgraded_description({"settings": {"models": [then]}}) == {"settings": {"models": [today]}}
    assert upgraded_description(describe(kind())) == describe(kind())


@pytest.mark.parametrize("version", [1, 2])
def test_study(version, tmp_path):
    path = shutil.copy(STORED / f"study-v{version}.db", tmp_path)
    assert StudyReport.load(path).shares["answers"].sum() == 2
    study = Study.open(path, ["pop", "linucb"], RATINGS, rounds=2, slate_size=2, consent="Agreed.")
    with study.database:
        assert [row.round for row in study.offer(study.participant("token"))] == [2, 2]
