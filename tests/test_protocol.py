"""The exact values that pin the -v0 environments on MovieLens 100K."""

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from data.rebuilt import kuairec_from_likes
from helpers import items_of, mean_of, scores_of

pytestmark = pytest.mark.realdata
DRIFT, BOREDOM = "ICF-MovieLens-Drift-v0", "ICF-MovieLens-Boredom-v0"


def assert_scores(results, metric, expected):
    measured = results.summary(list(expected), metric)["mean"]
    np.testing.assert_allclose(measured, list(expected.values()), atol=5.1e-5)


def test_cold_start_users():
    env = gym.make("ICF-MovieLens-v0", users="test").unwrapped
    assert env.user_ids[:5].tolist() == [664, 447, 671, 593, 194]
    assert len(env.user_ids) + len(env.task.eligible_users) == 302
    assert np.count_nonzero(env.task.popularity == 0) == 122


def test_pop_on_split_zero():
    results = icf_gym.compare(["pop"])
    assert results.catalogue.ids[items_of(results)[0, :5, 0]].tolist() == [50, 258, 286, 288, 294]
    assert_scores(results, "hits", {10: 4.63, 20: 8.85, 40: 15.725, 120: 41.29})
    assert_scores(results, "recall", {10: 0.0435, 20: 0.0821, 40: 0.1432, 120: 0.3675})


def test_pop_over_five_splits():
    assert_scores(icf_gym.compare(["pop"], splits=5), "hits", {120: 41.411})


@pytest.mark.parametrize(("size", "expected"), [(3, {20: 4.9927, 40: 8.5996}), (5, {10: 2.5497, 20: 4.6332})])
def test_pop_on_slates(size, expected):
    assert_scores(icf_gym.compare(["pop"], slate_size=size), "ndcg", expected)


def test_drift():
    assert gym.make(DRIFT, users="test").unwrapped.user_ids[:5].tolist() == [22, 87, 805, 442, 843]
    results = icf_gym.compare(["pop"], DRIFT)
    assert_scores(results, "hits", {60: 15.96, 80: 17.985, 100: 19.845, 120: 21.875})
    assert_scores(results, "recall", {60: 0.2737, 80: 0.3157, 100: 0.3557, 120: 0.3989})


@pytest.mark.slow
def test_simulated_users():
    results = icf_gym.compare(["pop"], "ICF-MovieLens-Simulated-v0")
    assert items_of(results).shape == (45, 20, 10)
    assert results.evaluated[0].users[:3].tolist() == [405, 655, 13]
    assert results.steps()["rating"].notna().all()
    assert mean_of(results, "pop", "rating") == pytest.approx(3.58, abs=5e-4)


def test_all_users_protocol():
    results = icf_gym.compare(["pop"], "ICF-MovieLens-AllUsers-v0", splits=5)
    assert items_of(results).shape == (94, 40, 1)
    assert mean_of(results, "pop") == pytest.approx(11, abs=1)
    assert gym.make("ICF-MovieLens-AllUsers-v0").unwrapped.task.ratings.n_users == 802


def test_onboarding():
    assert_scores(icf_gym.compare(["pop"], "ICF-MovieLens-Onboarding-v0"), "hits", {10: 0, 20: 4.22})


def test_new_items():
    env = gym.make("ICF-MovieLens-NewItems-v0").unwrapped
    new_ids = env.item_ids[env.task.new_items]
    assert len(new_ids) == 841 and {1019, 947, 598, 576, 517} <= set(new_ids)
    first = gym.make("ICF-MovieLens-NewItems-v0", new_items=5.5 / 1682).unwrapped.task.new_items
    assert set(env.item_ids[first]) == {1019, 947, 598, 576, 517}
    results = icf_gym.compare(["pop"], "ICF-MovieLens-NewItems-v0")
    assert results.catalogue.ids[items_of(results)[0, :3, 0]].tolist() == [258, 288, 294]
    assert_scores(results, "hits", {120: 32.035})


@pytest.mark.slow
def test_boredom():
    for rule, hits, length in (({}, 1.205, 2), ({"window": 9, "tolerance": 1}, 2.7, 6)):
        assert scores_of(icf_gym.compare(["pop"], BOREDOM, **rule)) == pytest.approx([hits, hits, length])

    task = gym.make(BOREDOM).unwrapped.task
    genres = task.ratings.catalogue.genre_flags()

    def most_rated_that_does_not_bore(observation, info):
        bores = genres[:, observation[-genres.shape[1] :] > 0].any(axis=1)
        return np.where(info["action_mask"] & ~bores, task.popularity, -1).argmax()

    results = icf_gym.compare([most_rated_that_does_not_bore], BOREDOM)
    assert results.catalogue.ids[items_of(results)[0, :5, 0]].tolist() == [50, 288, 294, 56, 71]
    assert scores_of(results) == pytest.approx([35.81, 35.81, 120])


HITS = {
    "random": 8.84,
    "most-liked": 44.92,
    "greedy": 55.79,
    "epsilon-greedy": 55.64,
    "thompson": 55.97,
    "linucb": 55.81,
    "glm-linear": 55.75,
    "glm-sigmoid": 55.88,
    "active-learning": 44.18,
    "interview": 55.6,
    "empirical-bayes": 58.34,
}
FIRST_RELEASE = {
    "greedy:prior=zero": 55.01,
    "epsilon-greedy:prior=zero": 54.84,
    "thompson:prior=zero,start=raw,rank=10,noise=0.1": 55.28,
    "linucb:prior=zero": 55.42,
    "glm-linear:prior=zero": 55.53,
    "glm-sigmoid:prior=zero": 55.53,
    "active-learning:prior=zero": 43.87,
    "interview:prior=zero": 55.16,
}
BANDITS = ["greedy", "epsilon-greedy", "thompson", "linucb", "glm-linear", "glm-sigmoid"]
EACHMOVIE = "samples/eachmovie-heavy-users.csv.gz"


@pytest.mark.slow
@pytest.mark.parametrize("agent", HITS)
def test_each_agent_keeps_its_own_score(agent):
    """If one moves, raise its `version`. The tolerance is for other processors' rounding."""
    assert mean_of(icf_gym.compare([agent]), agent) == pytest.approx(HITS[agent], abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("old", "hits"), FIRST_RELEASE.items())
def test_the_old_settings_give_the_old_scores_and_the_defaults_no_less(old, hits):
    results = icf_gym.compare({"old": old, "default": old.partition(":")[0]})
    assert mean_of(results, "old") == pytest.approx(hits, abs=0.1)
    assert mean_of(results, "default") >= hits - 0.3


def assert_bandits_beat_most_liked(*env, **keywords):
    results = icf_gym.compare(["most-liked", *BANDITS], *env, **keywords)
    assert [agent for agent in BANDITS if mean_of(results, agent) < mean_of(results, "most-liked")] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        pytest.param(name, marks=pytest.mark.realdata(name))
        for name in ("ml-100k", "ml-latest-small", EACHMOVIE)
    ],
)
def test_defaults_beat_most_liked_on_films(source, data_folder):
    assert_bandits_beat_most_liked(dataset=data_folder / source)


@pytest.mark.slow
@pytest.mark.realdata("jester")
def test_defaults_beat_most_liked_on_jester():
    assert_bandits_beat_most_liked("ICF-Jester-v0")


@pytest.mark.slow
@pytest.mark.realdata("samples")
def test_defaults_beat_most_liked_on_kuairec(data_folder, tmp_path, monkeypatch):
    (tmp_path / "KuaiRec.zip").write_bytes(kuairec_from_likes(data_folder / "samples"))
    monkeypatch.setenv("ICF_GYM_DATA", str(tmp_path))
    assert_bandits_beat_most_liked("ICF-KuaiRec-v0")


def test_training_users_who_are_evaluated_are_held_out():
    results = icf_gym.compare(["greedy:rank=100,ridge=0.5,prior=zero"], users="train-eligible")
    assert mean_of(results, results.agents[0]) == pytest.approx(46.2, abs=0.3)


@pytest.mark.slow
def test_defaults_reach_their_marks():
    results = icf_gym.compare(["linucb", "empirical-bayes"], splits=5)
    assert mean_of(results, "linucb") >= 53
    for step, mark in {10: 6.9, 20: 13.1, 40: 24.6, 120: 57.5}.items():
        assert mean_of(results, "empirical-bayes", step=step) >= mark
    assert mean_of(icf_gym.compare(["empirical-bayes"], DRIFT), "empirical-bayes") >= 33


@pytest.mark.slow
@pytest.mark.realdata("ml-latest-small", "samples/eachmovie-heavy-users.csv.gz")
@pytest.mark.parametrize("source", ["ml-latest-small", "samples/eachmovie-heavy-users.csv.gz"])
def test_empirical_bayes_leads_elsewhere(source, data_folder):
    results = icf_gym.compare(
        ["most-liked", "greedy", "linucb", "empirical-bayes"], dataset=data_folder / source
    )
    assert max(results.agents, key=lambda agent: mean_of(results, agent)) == "empirical-bayes"
