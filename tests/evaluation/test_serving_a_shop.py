"""Serving known customers, as the split by time scored them."""

import json
import zipfile

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import icf_gym
from helpers import items_of
from icf_gym import InputError, Recommender

VALUES = {"view": 1, "Purchase": 5, "ping": None}
CUT = "2023-12-01"


def event_log(n_events=3000):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "customer": rng.integers(80, size=n_events),
            "product": [f"sku{item}" for item in rng.zipf(1.3, n_events) % 60],
            "event": rng.choice(["view", "purchase"], n_events),
            "timestamp": pd.to_datetime(1_700_000_000 + 600 * np.arange(n_events), unit="s"),
        }
    )


LOG = event_log()
PAST = LOG[LOG["timestamp"] < CUT]


@pytest.fixture(scope="module")
def shop():
    return icf_gym.fit("blend", PAST, values=VALUES)


def ids(recommendations):
    return [item for item, _ in recommendations]


def scores(recommendations):
    return {one.item: one.score for one in recommendations}


def first_shown(agent, **keywords):
    results = icf_gym.compare([agent], **keywords)
    return results.evaluated[0].users.tolist(), results.catalogue.ids[items_of(results)[:, 0, 0]].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("offer_again", [None, False])
@pytest.mark.parametrize("agent", ["blend", "buy-again", "linucb", "empirical-bayes", "retraining"])
def test_a_customer_gets_what_compare_showed_first(agent, offer_again, tmp_path):
    keywords = {"values": VALUES, "offer_again": offer_again}
    users, shown = first_shown(agent, dataset=LOG, split="time", cut=CUT, **keywords)
    fitted = icf_gym.fit(agent, PAST, **keywords)
    fitted.save(tmp_path / "shop.agent")
    PAST.to_csv(tmp_path / "past.csv", index=False)
    loaded = Recommender.load(tmp_path / "shop.agent", history=tmp_path / "past.csv")
    for recommender in (fitted, loaded, icf_gym.fit(agent, LOG, cut=CUT, **keywords)):
        assert [ids(some)[0] for some in recommender.recommend_many(users=users, k=3)] == shown
        assert [recommender.recommend(user=str(user))[0].item for user in users[:9]] == shown[:9]


@pytest.mark.slow
@pytest.mark.realdata("online-retail")
def test_every_retail_customer_gets_what_compare_showed_first(tmp_path):
    users, shown = first_shown("blend", env="ICF-Retail-v0")
    orders = icf_gym.load_ratings("online-retail")
    events = orders.events.to_frame().drop(columns="rating")
    past = events[events["timestamp"] < pd.Timestamp("2011-11-01").timestamp()]
    fitted = icf_gym.fit("blend", past, items=orders.catalogue.to_frame()[["item", "title"]])
    fitted.save(tmp_path / "shop.agent")
    for recommender in (fitted, Recommender.load(tmp_path / "shop.agent", history=past)):
        assert [recommender.recommend(user=user, k=1)[0].item for user in users] == shown


def test_a_past_may_be_rows_of_the_log_or_a_list(shop):
    rows = PAST[PAST["customer"] == 7]
    expected = pytest.approx(scores(shop.recommend(user=7)), abs=1e-4)
    assert scores(shop.recommend(history=rows)) == expected != scores(shop.recommend())
    assert scores(shop.recommend(history=rows.drop(columns="customer"))) == expected
    assert scores(shop.recommend_many(histories=PAST)[7]) == expected
    habit = icf_gym.fit("buy-again", PAST, values=VALUES)
    taken = ["sku40", "sku41", "sku41"]
    for history in (taken, pd.Series(taken), pd.Series(taken, name="product")):
        assert ids(habit.recommend(history=history, k=2)) == ["sku41", "sku40"]
    assert ids(habit.recommend(history={"sku40": "view", "sku41": "purchase"}, k=2)) == ["sku41", "sku1"]
    assert ids(habit.recommend({"sku41": 5}, history=taken, k=1)) == ["sku40"]


def test_past_items_are_offered_again_only_where_the_task_would():
    once = icf_gym.fit("buy-again", PAST, values=VALUES, offer_again=False)
    assert set(ids(once.recommend(user=7, k=60))).isdisjoint(PAST[PAST["customer"] == 7]["product"])


def test_strangers_get_a_new_customers_list(shop):
    fresh = pytest.approx(scores(shop.recommend()), abs=1e-4)
    for stranger in ({"user": "nobody"}, {"history": ["gone"]}, {"history": PAST[:0]}):
        assert scores(shop.recommend(**stranger)) == fresh
    assert scores(shop.recommend_many(users=[7, 999])[1]) == fresh
    with pytest.raises(InputError, match="None of the items in answers is known"):
        shop.recommend({50: 5})


def test_a_saved_agent_holds_no_history(shop, tmp_path):
    shop.save(tmp_path / "shop.agent")
    with pytest.raises(InputError, match="history="):
        Recommender.load(tmp_path / "shop.agent").recommend(user=7)
    with zipfile.ZipFile(tmp_path / "shop.agent") as archive:
        shapes = [np.load(archive.open(name)).shape for name in archive.namelist() if name.endswith(".npy")]
    assert not {80, len(PAST), len(shop.log.ratings)} & {size for shape in shapes for size in shape}
    with pytest.raises(InputError, match="None of the items"):
        Recommender.load(tmp_path / "shop.agent", history=PAST.assign(product="other"))


@pytest.mark.parametrize("agent", ["blend", "exposure:sweeps=40,rank=4"])
def test_a_product_that_has_not_sold_is_ranked_by_its_genres(agent):
    names = [f"sku{number}" for number in range(60)]
    products = pd.DataFrame({"item": [*names, "new tea", "new oil"], "genres": ["tea", "oil"] * 31})
    number = PAST["product"].str[3:].astype(int) // 2 * 2 + PAST["customer"] % 2  # each keeps to one genre
    log = PAST.assign(product="sku" + number.astype(str))
    recommender = icf_gym.fit(agent, log, values=VALUES, items=products)
    for taken, expected in ((names[::2], "new tea"), (names[1::2], "new oil")):
        assert ids(recommender.recommend(history=taken, among=["new tea", "new oil"]))[0] == expected


def test_exclude_and_among_go_by_person(shop):
    first, second = (ids(shop.recommend(user=user, k=3)) for user in (7, 8))
    for exclude in ({7: first[:1]}, {"7": first[:1], 99: []}, [first[:1], []]):
        assert list(map(ids, shop.recommend_many(users=[7, 8], k=2, exclude=exclude))) == [
            first[1:],
            second[:2],
        ]
    served = shop.recommend_many({"a": {}, "b": {}}, among={"a": ["sku9"]}, exclude=["sku1"])
    assert ids(served["a"]) == ["sku9"]
    assert served["b"] == shop.recommend(exclude=["sku1"])
    for wrong in ({"exclude": {"a": "sku1"}}, {"among": [["sku1"]]}):
        with pytest.raises(InputError, match="each"):
            shop.recommend_many({"a": {}, "b": {}}, **wrong)
    assert shop.recommend(exclude={"sku1": 5}) == shop.recommend(exclude=["sku1"])


def test_answers_may_be_words_or_a_column(shop, tmp_path):
    shop.save(tmp_path / "shop.agent")
    expected = shop.recommend({"sku3": 5, "sku4": 1, "sku5": None})
    words = {"sku3": "PURCHASE", "sku4": "view", "sku5": "ping"}
    assert scores(Recommender.load(tmp_path / "shop.agent").recommend(words)) == scores(expected)
    with pytest.raises(InputError, match="Did you mean 'purchase'"):
        shop.recommend({"sku3": "purchased"})
    numbered = PAST[["customer", "product"]].assign(product=PAST["product"].str[3:].astype(int))
    plain = icf_gym.fit("greedy", numbered)
    expected = plain.recommend([1, 9])
    assert plain.recommend(pd.DataFrame({"product": [1, 9]})["product"]) == expected
    assert plain.recommend(pd.Series({1: True, 9: True})) == expected


@pytest.mark.parametrize("keyword", ["people", "users", "histories"])
def test_one_id_in_place_of_many_people_is_explained(shop, keyword):
    with pytest.raises(InputError, match=f"{keyword} must list an entry for each person"):
        shop.recommend_many(**{keyword: 7})


def test_many_peoples_lists_are_no_answers_of_one():
    recommender = icf_gym.fit("pop", PAST.drop(columns="event"))
    with pytest.raises(InputError, match="answers must map items to ratings"):
        recommender.recommend([["sku1"], ["sku2"]])


def test_the_score_survives_json(shop):
    best = shop.recommend()[0]
    assert json.loads(json.dumps(best._asdict())) == {
        "item": best.item,
        "title": best.title,
        "score": best.score,
    }
    unscored = icf_gym.fit("random", PAST, values=VALUES).recommend()[0]
    assert json.loads(json.dumps(unscored._asdict(), allow_nan=False))["score"] is None


def test_fit_takes_the_tasks_keywords_or_says_which_it_cannot():
    repeating = icf_gym.fit("pop", PAST, values=VALUES, allow_repeats=True)
    assert repeating.recommend({"sku1": 5})[0].item == "sku1"
    keywords = {"values": VALUES, "test_users": 5, "warm_start": 2}
    with pytest.raises(InputError, match="can't take test_users, warm_start") as error:
        icf_gym.fit("pop", PAST, **keywords)
    assert icf_gym.fit("pop", PAST, **keywords | error.value.remedies[0].keywords).recommend()
    with pytest.raises(InputError, match="Did you mean 'horizon'"):
        icf_gym.fit("pop", PAST, horzon=3)


def test_a_function_is_served_the_customers_own_past():
    def habit(observation, info):
        assert set(np.flatnonzero(observation[:-1])) == set(info["past"].items)
        counts = np.bincount(info["past"].items, minlength=60)
        return int(np.argmax((counts + 1) * info["action_mask"]))

    task = gym.make("ICF-Synthetic-v0", dataset=LOG, values=VALUES, split="time", cut=CUT).unwrapped.task
    recommender = icf_gym.fit(icf_gym.Policy(habit, trained_on=None), task)
    assert ids(recommender.recommend(history=["sku40", "sku41", "sku41"], k=2)) == ["sku41", "sku40"]
    assert ids(recommender.recommend(k=1)) == ["sku0"]
