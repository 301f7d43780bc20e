"""The rules of an episode, on ratings small enough to score by hand."""

import gymnasium as gym
import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, SMALL, ratings_of
from icf_gym import InputError, TasteDrift

# Ann rated a, b, c and d in that order, and never e or f.
TINY = ratings_of(
    [
        *[("ann", "a", 5, 1), ("ann", "b", 1, 2), ("ann", "c", 4, 3), ("ann", "d", 3, 4)],
        *[("bob", "e", 2, 1), ("bob", "f", 5, 2)],
    ]
)


def ann(**keywords):
    env = gym.make("ICF-MovieLens-v0", dataset=TINY, users=["ann"], **{"horizon": 6, **keywords})
    env.reset()
    return env


def rewards(env, actions):
    return [env.step(action)[1] for action in actions]


def test_hits_and_signed_ratings():
    assert rewards(ann(), range(5)) == [1, 0, 1, 0, 0]
    assert rewards(ann(reward="rating"), range(5)) == [1, -1, 0.5, 0, 0]
    assert rewards(ann(hit_threshold=3), range(5)) == [1, 0, 1, 1, 0]


def test_ndcg_gives_a_dislike_negative_gain():
    best = 1 + (2**0.5 - 1) / np.log2(3)
    measured = rewards(ann(reward="ndcg", slate_size=2, horizon=2), [[1, 0], [2, 4]])
    assert measured == pytest.approx([(-0.5 + 1 / np.log2(3)) / best, (2**0.5 - 1) / best])


def test_a_repeat_pays_and_reveals_nothing():
    env = ann()
    before = env.step(0)[0]
    after, reward, _, _, info = env.step(0)
    assert (reward, info["repeated"], info["rated"], info["rating"]) == (0, True, False, 0)
    assert (before[:-1] == after[:-1]).all()
    _, reward, _, _, info = ann(slate_size=2, horizon=2).step([0, 0])
    assert (reward, info["repeated"].tolist()) == (1, [False, True])


def test_observations_tell_unshown_unrated_and_each_rating_apart():
    feedback, history = ann(), ann(observation="history", horizon=3)
    for action in (1, 4, 3):
        by_item, by_step = feedback.step(action)[0], history.step(action)[0]
    np.testing.assert_allclose(by_item, [0, 0.2, 0, 0.6, -1, 0, 0.5], atol=1e-6)
    np.testing.assert_allclose(by_step, [2 / 6, 0.2, 5 / 6, -1, 4 / 6, 0.6, 1], atol=1e-6)
    assert feedback.unwrapped.action_masks().tolist() == [True, False, True, False, False, True]


def test_a_stored_zero_is_a_rating():
    ratings = ratings_of([(1, 1, 0.0), (1, 2, 0.8), (2, 3, 1.0)])
    env = gym.make("ICF-MovieLens-v0", dataset=ratings, users=[1], horizon=2, reward="rating")
    env.reset()
    _, reward, _, _, info = env.step(0)
    assert (reward, info["rated"]) == (-1, True)


def test_the_last_step_terminates_and_the_next_is_an_error():
    env = ann(horizon=2)
    assert [env.step(action)[2:4] for action in (0, 1)] == [(False, False), (True, False)]
    with pytest.raises(InputError, match="is over"):
        env.step(2)


def test_drift_answers_from_one_period_at_a_time():
    env = TasteDrift(ann(horizon=4, reward="rating"))
    env.reset()
    # c belongs to the later period, and is used up before it. b belongs to the earlier one.
    assert rewards(env, [0, 2, 1, 2]) == [1, 0, 0, 0]
    env.reset()
    assert rewards(env, [1, 4, 2, 0]) == [-1, 0, 0.5, 0]


def test_resets_meet_each_user_once():
    env = gym.make("ICF-Synthetic-v0", users="test", **SMALL)
    met = [env.reset(seed=3)[1]["user"], *(env.reset()[1]["user"] for _ in range(23))]
    assert sorted(met) == sorted(env.unwrapped.user_ids.tolist())


def test_the_task_holds_nothing_of_held_out_users():
    made = {
        group: gym.make("ICF-Synthetic-v0", users=group, validation_users=5, **SMALL).unwrapped
        for group in ("train", "validation", "test")
    }
    train, validation, test = (set(env.user_ids.tolist()) for env in made.values())
    assert len(train | validation | test) == len(train) + 5 + 24 == RATINGS.n_users
    task = made["test"].task
    assert set(task.ratings.user_ids.tolist()) == set(task.make_vec(2).user_ids.tolist()) == train
    smaller = task.holdout(7)
    assert set(smaller.validation_users.tolist()) == train - set(smaller.ratings.user_ids.tolist())
    assert task.train.shape == (len(train), RATINGS.n_items) == (len(train), len(task.items))


def test_simulated_training_users_owe_nothing_to_test_users():
    keywords = {"test_users": 5, "min_ratings": 1, "horizon": 3}
    heaviest = gym.make(
        "ICF-MovieLens-Simulated-v0", dataset=RATINGS, users="test", **keywords
    ).unwrapped.user_ids
    frame = RATINGS.to_frame()
    flipped = frame.assign(rating=frame["rating"].where(~frame["user"].isin(heaviest), 6 - frame["rating"]))

    def answers(dataset, users):
        env = gym.make("ICF-MovieLens-Simulated-v0", dataset=dataset, users=users, **keywords)
        env.reset(seed=0)
        return env.step(np.arange(10))[4]["rating"].tolist()

    assert answers(frame, "train") == answers(flipped, "train")
    assert answers(frame, "test") != answers(flipped, "test")


def test_rendering():
    env = ann(render_mode="ansi")
    rewards(env, [0, 4])
    assert [line.split()[1] for line in env.render().splitlines()[1:]] == ["hit", "unrated"]
    env = ann(render_mode="rgb_array")
    blank = env.render()
    env.step(0)
    assert blank.dtype == np.uint8 and (env.render() != blank).any()


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (6, "out of range"),
        (-1, "out of range"),
        (1.0, "integers"),
        ("a", "integers"),
        (True, "integers"),
        ([1, 2], "shape"),
    ],
)
def test_bad_actions(action, cause):
    env = ann()
    with pytest.raises(InputError, match=cause):
        env.step(action)
    assert env.step(0)[1] == 1


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"horzon": 3}, "Did you mean 'horizon'"),
        ({"reward": "hits"}, "Did you mean 'hit'"),
        ({"users": "tset"}, "Did you mean 'test'"),
        ({"users": [10**6]}, "Unknown user"),
        ({"users": "validation"}, "validation_users"),
        ({"horizon": 1000}, "catalogue has"),
        ({"slate_size": 0}, "whole number"),
        ({"hit_threshold": 9}, "from 1 to 5"),
        ({"switch_step": 12}, "past the horizon"),
        ({"dataset": RATINGS.to_frame()}, "needs genres"),
        ({"dataset": RATINGS.to_frame().drop(columns="timestamp")}, "needs timestamps"),
    ],
)
def test_bad_keywords(keywords, cause):
    with pytest.raises(InputError, match=cause):
        gym.make("ICF-MovieLens-Drift-v0", **(SMALL | keywords))


def test_an_impossible_split_names_settings_that_work():
    with pytest.raises(InputError, match="These settings work") as caught:
        gym.make("ICF-MovieLens-v0", dataset=RATINGS, slate_size=5)
    assert icf_gym.compare(["pop"], dataset=RATINGS, slate_size=5, **caught.value.working).runs


@pytest.mark.parametrize("changes", [{}, {"one_list": True}])
def test_a_hidden_rating_does_not_show_in_the_sign_of_zero(changes):
    frame = RATINGS.to_frame()
    env = gym.make(
        "ICF-MovieLens-v0", **SMALL | changes | {"dataset": frame.assign(rating=frame["rating"] - 9)}
    )
    for _ in range(3):
        env.reset()
        infos = [env.step(item)[-1] for item in range(SMALL["horizon"])]
        hidden = [info["rating"] for info in infos if not info["rated"]]
        assert hidden
        assert not np.signbit(hidden).any()
