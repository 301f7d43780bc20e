"""`auto`, its controls, and the skills of new items and boredom."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, SMALL, items_of, mean_of, ratings_of, stars
from icf_agents import Auto, AvoidingBoredom, Blend, Diverse, ExposureGreedy, LearningItems
from icf_gym import Boredom
from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.models import Exposure

FRAME = RATINGS.to_frame()
DRIFT = {"env": "ICF-MovieLens-Drift-v0", "split": "random"}
ONBOARDING = {"env": "ICF-MovieLens-Onboarding-v1", "questions": 4}
BORED = {"wrappers": [lambda env: Boredom(env, window=1, tolerance=0)]}


@pytest.fixture(autouse=True)
def quick_model(monkeypatch):
    monkeypatch.setattr(ExposureGreedy, "default_model", Exposure(rank=8, sweeps=12))


def run(*agents, **keywords):
    return icf_gym.compare(dict(zip("abcdef", agents, strict=False)), n_jobs=1, **SMALL | keywords)


def play_alike(*agents, **keywords):
    results = run(*agents, **keywords)
    return np.array_equal(items_of(results, "a"), items_of(results, "b"))


def fitted(agent, env="ICF-MovieLens-v0", **keywords):
    agent.fit(gym.make(env, **SMALL | keywords).unwrapped.task)
    return agent


@pytest.mark.slow
def test_where_no_skill_is_called_for_it_is_its_belief():
    assert play_alike("auto", "exposure")
    assert play_alike("auto", "blend", split="time", cut=0.7, min_ratings=1)
    assert play_alike("auto", "greedy:model=matchbox", truth="simulated")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("piece", "task"),
    [
        ("periods", DRIFT),
        ("change", {"env": "ICF-MovieLens-Handover-v0", "horizon": 24}),
        ("new-items", {"new_items": 0.5}),
        ("slates", {"slate_size": 3, "horizon": 4, "reward": "ndcg"}),
        ("boredom", BORED),
        ("questions", ONBOARDING),
    ],
)
def test_a_piece_matters_only_where_the_task_calls_for_it(piece, task):
    assert not play_alike("auto", f"auto:without={piece}", **task)
    assert play_alike("auto", f"auto:without={piece}")


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", [{}, {"new_items": 0.5}, DRIFT, {"env": "ICF-MovieLens-Handover-v0"}, {"questions": 3}]
)
def test_without_learning_everyone_gets_the_same(task):
    items = items_of(run("auto:without=learning", **task))
    assert (items == items[0]).all()


def test_without_learning_a_past_changes_no_score():
    recommender = icf_gym.fit("auto:without=learning", RATINGS)
    among = np.setdiff1d(FRAME["item"], FRAME.query("user == 1")["item"])
    assert recommender.recommend(user=1, among=among) == recommender.recommend(among=among)


def test_without_questions_it_asks_at_random_and_still_learns():
    results = run("auto:without=questions", questions=4)
    items = items_of(results)
    assert len(np.unique(items[:, 0])) > len(items) / 2
    assert len(np.unique(items[:, 4])) > 1


def test_without_boredom_it_keeps_to_a_shorter_window():
    def rule_of(window):
        task = Boredom(gym.make("ICF-MovieLens-v0", **SMALL), window=window).unwrapped.task
        agent = Auto("boredom")
        agent.fit(task)
        return agent.agent.rule

    assert rule_of(3).window == 2
    assert rule_of(1) is None


def test_several_pieces_can_be_left_out_by_name():
    assert icf_gym.make_agent("auto:without=boredom,change").without == ("change", "boredom")
    assert Auto(["boredom", "change"]).settings() == Auto("change, boredom").settings()
    for wrong in ("bordom", 3, None):
        with pytest.raises(icf_gym.InputError, match="piece"):
            Auto(wrong)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME[["user", "item"]],
        FRAME[["user", "item", "rating"]],
        FRAME,
        ratings_of([(1, 1, 5), (1, 2, 1), (2, 2, 4), (2, 3, 5)]),
        ratings_of([(user, item, 1 + user * item % 5) for user in range(9) for item in range(1, 7)]),
    ],
    ids=["no ratings", "no times", "no genres", "tiny", "complete"],
)
def test_it_is_the_default_of_fit_on_any_data(frame):
    recommender = icf_gym.fit(dataset=frame)
    picks = recommender.recommend({1: recommender.scale.high}, k=2)
    assert isinstance(recommender.agent, Auto)
    assert len({pick.item for pick in picks} - {1}) == 2
    assert np.isfinite([pick.score for pick in picks]).all()


@pytest.mark.slow
def test_a_new_process_can_load_it(tmp_path):
    recommender = icf_gym.fit(dataset=gym.make(DRIFT["env"], split="random", **SMALL).unwrapped.task)
    recommender.save(tmp_path / "saved")
    code = "import icf_gym; print(icf_gym.Recommender.load('saved').recommend({3: 5}))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == str(recommender.recommend({3: 5}))


@pytest.mark.slow
@pytest.mark.parametrize("task", [BORED, ONBOARDING, {"env": "ICF-MovieLens-Handover-v0"}])
def test_a_saved_one_follows_the_task_that_it_plays(task, tmp_path):
    icf_gym.fit(dataset=gym.make("ICF-MovieLens-v0", **SMALL).unwrapped.task).save(tmp_path / "saved.agent")
    assert play_alike(tmp_path / "saved.agent", "auto", **task)


def test_a_fitted_one_refuses_a_task_that_takes_another_model():
    with pytest.raises(icf_gym.InputError, match="Fit it to this task"):
        run(fitted(Auto()), **DRIFT)


@pytest.mark.slow
def test_the_skill_of_boredom_plays_as_diverse_does():
    assert play_alike(AvoidingBoredom("empirical-bayes"), Diverse(), warm_start=2, **BORED)


@pytest.mark.slow
@pytest.mark.parametrize("task", [ONBOARDING, {"questions": 2, "slate_size": 2, "horizon": 4}])
def test_neither_questions_nor_a_list_bore(task):
    steps = run("auto", **BORED, **task).steps()
    assert (steps.groupby("user")["step"].max() == (SMALL | task)["horizon"]).all()


@pytest.mark.parametrize("inner", ["exposure", "empirical-bayes", Blend()])
def test_a_new_item_that_pleased_others_rises(inner):
    agent, rng = fitted(LearningItems(inner), new_items=0.5), np.random.default_rng(0)
    liked, missed = agent.new_items[:2]
    agent.reset(6, rng)
    before = agent.scores()[0]
    agent.update(np.full((6, 1), liked), stars(*[[5]] * 6))
    agent.update(np.full((6, 1), missed), stars(*[[0]] * 6))
    agent.reset(6, rng)
    change = agent.scores()[0] - before
    assert change[liked] > 0 > change[missed]
    assert np.count_nonzero(change) == 2


@pytest.mark.slow
def test_with_three_needs_at_once_it_beats_each_piece_alone():
    pieces = ["change", "new-items", "boredom"]
    alone = [Auto([other for other in pieces if other != piece]) for piece in pieces]
    task = {"dataset": synthetic_ratings(n_users=400, n_items=300, seed=1), "test_users": 60, "horizon": 40}
    results = run(
        "auto",
        *alone,
        env="ICF-MovieLens-Handover-v0",
        new_items=0.5,
        users_at_once=10,
        hide_ids=True,
        **task,
        **BORED,
    )
    assert mean_of(results, "a") > max(mean_of(results, name) for name in "bcd")
