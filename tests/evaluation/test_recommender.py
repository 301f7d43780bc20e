import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import icf_gym
from helpers import RATINGS, SMALL, InOrder, stars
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


@pytest.mark.slow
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
        ({"answers": {"sku0": 5}}, "None of the items in answers is known: 'sku0'"),
        ({"among": ["nothing"]}, "None of the items in among"),
        ({"answers": {"sku1": True}}, "must be a number"),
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


def test_unknown_ids_are_skipped(shop):
    with pytest.warns(UserWarning, match="unknown items: 'gone'"):
        assert shop.recommend({"gone": 1, "sku2": 5}, exclude=["nothing"]) == shop.recommend({"sku2": 5})


def test_among_and_scores(shop):
    ranking = shop.recommend({"sku2": 5}, k=89)
    some = shop.recommend({"sku2": 5}, among=["sku2", "gone", *(item for item, _ in ranking[40::20])])
    assert some == ranking[40::20]
    assert [one.score for one in some] == pytest.approx([one.score for one in ranking[40::20]])
    belief = shop.agent.fitted.belief(1)
    belief.update(np.array([[shop.catalogue.index["sku2"]]]), stars([5]))
    bounds = belief.upper_bound(shop.agent.alpha)[0]
    assert [one.score for one in ranking] == pytest.approx(
        [bounds[shop.catalogue.index[i]] for i, _ in ranking]
    )
    assert pickle.loads(pickle.dumps(some[0])).score == some[0].score


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    shown = (rng.permutation(RATINGS.item_ids)[: rng.integers(8)] for _ in range(n))
    return [{item: rng.choice([None, 1, 3, 5]) for item in items} for items in shown]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*DETERMINISTIC, "glm-linear:c=0.8", "glm-sigmoid:c=0.8", "exposure:sweeps=6"]
)
def test_the_first_item_depends_neither_on_k_nor_on_the_batch(name):
    recommender, asking = icf_gym.fit(name, RATINGS, horizon=20), people(30)
    slates = recommender.recommend_many(asking, k=6)
    assert slates == [recommender.recommend(answers, k=6) for answers in asking]
    assert [slate[:1] for slate in slates] == recommender.recommend_many(asking, k=1)
    for slate in slates:
        assert [one.score for one in slate] == pytest.approx(
            sorted((one.score for one in slate), reverse=True), abs=1e-3
        )


def test_a_dict_of_people_gives_a_dict(shop):
    served = shop.recommend_many({"ann": {"sku1": 5}, "bo": None}, among=["sku1", "sku2"])
    assert {name: len(slate) for name, slate in served.items()} == {"ann": 1, "bo": 2}
    assert shop.recommend_many([]) == []


def test_data_without_ratings_takes_lists_and_booleans():
    clicks = icf_gym.fit("empirical-bayes", RATINGS.to_frame()[["user", "item"]])
    assert (
        clicks.recommend([3, 9]) == clicks.recommend({3: True, 9: np.True_}) == clicks.recommend({3: 1, 9: 1})
    )
    assert clicks.recommend({3: False}) == clicks.recommend({3: None}) != clicks.recommend([3])
