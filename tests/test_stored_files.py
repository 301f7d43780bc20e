"""What users stored with any release opens in this one. The files hold generated data, and never change."""

import shutil

import pytest

import icf_gym
from helpers import RATINGS, ROOT, SMALL, mean_of
from icf_gym.study import Study, StudyReport

STORED = ROOT / "tests/stored"
ANSWERS = {5: 5, 9: None, 2: 1}
PICKS = {
    "pop": [28, 71, 1],
    "linucb": [46, 66, 37],
    "thompson": [83, 37, 46],
    "glm-sigmoid": [46, 66, 37],
    "epsilon-greedy": [46, 66, 37],
    "interview": [36, 46, 66],
    "voi": [83, 37, 46],
    "empirical-bayes": [46, 83, 75],
    "ppo": [46, 13, 75],
    "dqn": [83, 46, 13],
    "nicf": [45, 25, 71],
}


def test_results():
    results = icf_gym.Results.load(STORED / "results-v1.icf")
    assert results.agents == ["pop", "linucb"]
    assert len(results.steps()) == 2 * 2 * 24 * 12
    assert mean_of(results, "linucb", "ndcg") == pytest.approx(2.2699, abs=1e-4)
    assert results.merge(icf_gym.compare(["random"], splits=2, **SMALL)).agents[-1] == "random"


@pytest.mark.parametrize("name", PICKS)
def test_agents(name):
    path = STORED / f"{name}-v1.agent"
    assert [item for item, _ in icf_gym.Recommender.load(path).recommend(ANSWERS, k=3, seed=0)] == PICKS[name]
    assert icf_gym.compare([path], **SMALL).runs


def test_study(tmp_path):
    path = shutil.copy(STORED / "study-v1.db", tmp_path)
    assert StudyReport.load(path).shares["answers"].sum() == 2
    study = Study.open(path, ["pop", "linucb"], RATINGS, rounds=2, slate_size=2, consent="Agreed.")
    with study.database:
        assert [row.round for row in study.offer(study.participant("token"))] == [2, 2]
