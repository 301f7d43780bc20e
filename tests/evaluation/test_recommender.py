from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import icf_gym
from helpers import RATINGS, SMALL, InOrder
from icf_gym import Agent, InputError, Recommender

DETERMINISTIC = [
    "pop",
    "most-liked",
    "greedy",
    "linucb",
    "glm-linear",
    "glm-sigmoid",
    "active-learning",
    "interview",
    "empirical-bayes",
    "dqn:steps=2000",
]


@pytest.fixture(scope="module")
def shop():
    frame = RATINGS.to_frame().assign(item=lambda rows: "sku" + rows["item"].astype(str))
    return icf_gym.fit("linucb", frame, items=pd.DataFrame({"item": ["sku1"], "title": ["Tea"]}))


@pytest.mark.parametrize("name", DETERMINISTIC)
@pytest.mark.parametrize("k", [1, 3])
def test_it_returns_what_the_agent_chose_in_compare(name, k, tmp_path):
    keywords = SMALL | {"slate_size": k, "horizon": 7}
    icf_gym.fit(name, gym.make("ICF-Synthetic-v0", **keywords).unwrapped.task).save(tmp_path / "saved")
    recommender = Recommender.load(tmp_path / "saved")
    steps = icf_gym.compare([name], **keywords).steps()
    for _, episode in list(steps.groupby("user"))[:4]:
        answers = {}
        for _, slate in episode.groupby("step"):
            assert [item for item, _ in recommender.recommend(answers, k)] == slate["item"].tolist()
            answers |= {row.item: None if np.isnan(row.rating) else row.rating for row in slate.itertuples()}


def test_ids_titles_and_running_out(shop):
    others = set(shop.catalogue.ids) - {"sku1", "sku2"}
    assert shop.recommend({"sku2": None}, k=5, exclude=others) == [("sku1", "Tea")]
    assert shop.recommend({"sku2": 3, "sku1": 1}, exclude=others) == []
    assert len(shop.trained_on.users) == RATINGS.n_users


def test_threads_can_share_it(shop):
    questions = [{f"sku{item}": 1 + item % 5 for item in range(start, start + 9)} for start in range(1, 60)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(shop.recommend, questions)) == [
            shop.recommend(question) for question in questions
        ]


class OneAtATime(Agent):
    def act(self, allowed):
        return allowed.argmax(axis=1)[:, None]


@pytest.mark.parametrize("agent", [InOrder, OneAtATime])
def test_users_own_agents(agent, tmp_path):
    icf_gym.fit(agent, RATINGS).save(tmp_path / "saved")
    assert [item for item, _ in Recommender.load(tmp_path / "saved").recommend({2: 5}, k=3)] == [1, 3, 4]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"answers": {"sku0": 5}}, "Unknown item 'sku0'"),
        ({"exclude": ["nothing"]}, "Unknown item 'nothing'"),
        ({"answers": {"sku1": 6}}, "from 1 to 5, not 6"),
        ({"answers": {"sku1": "good"}}, "must be a number"),
        ({"answers": {"sku1": float("nan")}}, "unless None"),
        ({"answers": ["sku1"]}, "must map items to ratings"),
        ({"k": 0}, "k must be"),
    ],
)
def test_mistakes(question, cause, shop):
    with pytest.raises(InputError, match=cause):
        shop.recommend(**question)
