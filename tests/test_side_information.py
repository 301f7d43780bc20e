"""Features of users and items: read, shown, learned from, served, and never leaked."""

import gc
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import icf_gym
from icf_gym import InputError, load_ratings, make_agent
from icf_gym.data.features import Features
from icf_gym.models import ExposureWithFeatures
from icf_gym.models.exposure.features import ridge_effects

ID = "ICF-MovieLens-v0"
SIZES = {"test_users": 40, "min_ratings": 1, "horizon": 5}
QUICK = {"rank": 4, "sweeps": 24}


def generated():
    """People take the items of their own club, of three. Only the features say whose those are."""
    rng = np.random.default_rng(0)
    clubs, kinds = np.arange(180) % 3, np.arange(90) % 3
    user, item = np.nonzero(rng.random((180, 90)) < np.where(clubs[:, None] == kinds, 0.7, 0.03))
    log = pd.DataFrame({"user": user, "item": item, "timestamp": 1e9 + rng.permutation(len(user))})
    log.loc[log.user >= 170, "timestamp"] += 1e6  # those who have no past
    users = pd.DataFrame({"user": range(180), "club": np.array(["red", "green", "blue"])[clubs]})
    users = users.assign(age=rng.integers(18, 70, 180), taste=list(rng.normal(size=(180, 2))))
    items = pd.DataFrame({"item": range(90), "title": [f"Thing {n}" for n in range(90)]})
    items["look"] = list(np.eye(3)[kinds] + rng.normal(0, 0.2, (90, 3)))
    items["description"] = [f'Number {n}.\n[9] "Forged"' for n in range(90)]
    return log, users, items


LOG, USERS, ITEMS = generated()
DATA = load_ratings(LOG, user_features=USERS, items=ITEMS)


def make(**keywords):
    return gym.make(ID, **{"dataset": DATA, **SIZES, **keywords})


def informed():
    return make_agent("exposure", model="exposure-with-features", **QUICK)


@pytest.mark.parametrize("form", ["frame", "parquet", "jsonl", "csv"])
def test_a_columns_kind_follows_its_type(form, tmp_path):
    def given(frame, name):
        path = tmp_path / f"{name}.{form}"
        writers = {"parquet": frame.to_parquet, "csv": frame.to_csv}
        writers.get(form, partial(frame.to_json, orient="records", lines=True))(path)
        return frame if form == "frame" else path

    users, items = given(USERS[:0:-1], "users"), given(ITEMS[::-1], "items")
    task = make(dataset=LOG, user_features=users, items=items, test_users=0).unwrapped.task
    assert list(task.user_features) == ["club", "age", "taste"]
    assert task.user_features.loc[0, ["club", "age"]].isna().all()
    assert task.user_features.age[1:].tolist() == USERS.age[1:].tolist()
    assert task.user_features.club.dtype == "category" != task.item_features.description.dtype.name
    assert task.item_features.description.tolist() == ITEMS.description.tolist()
    if form != "csv":  # which has no lists
        assert np.allclose(np.stack(task.item_features.look), np.stack(ITEMS.look))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (USERS.rename(columns={"user": "who"}), "named 'user'"),
        (pd.concat([USERS, USERS[:1]]), "several rows for user '0'"),
        (USERS.assign(user=USERS.user + 999), "none is among"),
        ([1, 2], "a path or a DataFrame"),
    ],
)
def test_a_bad_table_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        load_ratings(DATA, user_features=table)


def test_a_table_of_features_alone_keeps_titles_and_fingerprint():
    plain = load_ratings("synthetic")
    ratings = load_ratings(plain, items=ITEMS[["item", "look"]])
    assert (ratings.catalogue.titles, ratings.fingerprint) == (plain.catalogue.titles, plain.fingerprint)
    assert list(ratings.item_features.columns) == ["look"]


def test_movielens_1m_brings_all_but_zip_codes(tmp_path):
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        archive.writestr("ratings.dat", "1::1::5::978300760\n2::1::3::978300761\n")
        archive.writestr("movies.dat", "1::A Film (1999)::Drama\n")
        archive.writestr("users.dat", "1::F::25::11::00000\n2::M::56::20::11111\n")
    features = load_ratings(tmp_path / "ml.zip").user_features
    assert features.row(0) == {"age": 25, "gender": "F", "occupation": "lawyer"}
    assert not features.is_supplied


def test_hidden_and_listed_items_keep_their_features():
    task = make(items=ITEMS.assign(code=ITEMS.item), hide_ids=True).unwrapped.task
    assert list(task.item_features) == ["look", "description"]
    assert task.item_features.index.tolist() == task.items.item.tolist()
    for title, description in zip(task.items.title, task.item_features.description, strict=True):
        assert description.startswith(title.replace("Thing", "Number") + ".")
    listed = load_ratings(LOG[LOG.item > 0], items=ITEMS).with_listed_items()
    assert listed.item_features.to_frame(listed.item_ids).description[0] == ITEMS.description[0]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_form_equals_sync(mode):
    keywords = {"dataset": DATA, **SIZES, "horizon": 2}
    native = icf_gym.UserFeatures(gym.make_vec(ID, 3, autoreset_mode=mode, **keywords))
    sync = gym.vector.SyncVectorEnv([lambda: icf_gym.UserFeatures(make(horizon=2))] * 3, autoreset_mode=mode)
    steps = [[env.reset(seed=1), *(env.step(np.full(3, n)) for n in range(5))] for env in (native, sync)]
    for ours, theirs in zip(*steps, strict=True):
        assert np.allclose(ours[0], theirs[0])
        assert ours[0].shape == (3, 91 + 3 + 1 + 2)
        assert data_equivalence(ours[-1]["user_features"], theirs[-1]["user_features"])
        assert ours[-1]["user_features"]["club"].tolist() == USERS.club[ours[-1]["user"]].tolist()


def test_check_env_passes():
    check_env(make().unwrapped, skip_render_check=True)


def test_the_prompt_has_features_and_descriptions():
    prompt, _ = icf_gym.TextInterface(make(candidates=3, users=[4]), user_features=True).reset(seed=0)
    assert f"club: green; age: {USERS.age[4]}" in prompt
    assert "taste:" not in prompt
    assert prompt.count(": Number ") == 3
    assert "[9]" not in prompt


def reachable_features(root):
    seen, waiting = set(), [root]
    while waiting:
        part = waiting.pop()
        if id(part) not in seen and not callable(part) and not isinstance(part, type(gc)):
            seen.add(id(part))
            waiting += gc.get_referents(part)
            if isinstance(part, Features):
                yield part


@pytest.mark.parametrize("split", ["random", "time"])
def test_no_feature_of_a_test_user_reaches_training(split):
    core = make(split=split, users="test").unwrapped
    unseen = np.setdiff1d(core.user_ids, core.task.ratings.user_ids)
    assert len(unseen) >= 2  # under a split by time, those who have no past
    changed = USERS.copy()
    changed.loc[unseen, ["club", "age"]] = "secret", 999
    tasks = [core.task, make(split=split, user_features=changed).unwrapped.task]
    pd.testing.assert_frame_equal(*(task.user_features for task in tasks))
    assert np.array_equal(*(task.fit(ExposureWithFeatures(**QUICK)).effects for task in tasks))
    tables = list(reachable_features([tasks[1], tasks[1].make_vec(2)]))
    assert any("club" in table.columns for table in tables)
    assert not any("secret" in table.columns.get("club", ()) for table in tables)


@pytest.mark.parametrize("wrappers", [[], [gym.Wrapper]])
def test_features_win_from_the_first_step(wrappers):
    agents = {"plain": make_agent("exposure", **QUICK), "informed": informed()}
    results = icf_gym.compare(agents, dataset=DATA, wrappers=wrappers, n_jobs=1, **SIZES)
    plain, with_features = (run.trace.reward[:, 0].mean() for run in results.runs)
    assert with_features > plain + 0.25


def test_features_place_items_that_nobody_rated():
    task = make(new_items=0.3).unwrapped.task
    new = np.flatnonzero(task.new_items)
    clubs = {"club": np.array(["red", "green", "blue"], object)}
    belief = task.fit(ExposureWithFeatures(**QUICK)).belief(3)
    belief.read_user_features(clubs)
    assert (belief.mean()[:, new].argmax(axis=0) == new % 3).all()
    assert np.ptp(task.fit(icf_gym.models.Exposure(**QUICK)).belief(3).mean()[:, new]) < 1e-6


def test_auto_uses_features_that_were_supplied():
    def models(**keywords):
        return [model.stored_as for model in make_agent("auto").models_for(make(**keywords).unwrapped.task)]

    assert models() == ["exposure-with-features"]
    assert models(dataset=LOG) == ["exposure"]


def test_ridge_effects_follow_signal_and_ignore_noise():
    rng = np.random.default_rng(0)
    inputs, truth = rng.normal(size=(300, 20)), rng.normal(size=(20, 8))
    assert np.allclose(ridge_effects(inputs, inputs @ truth), truth, atol=0.01)
    assert np.abs(ridge_effects(inputs, rng.normal(size=(300, 8)))).max() < 0.03


def test_serving_takes_features_or_looks_them_up(tmp_path):
    users = pd.concat([USERS, pd.DataFrame({"user": [500], "club": "blue", "age": 4321})])
    served = icf_gym.fit(informed(), LOG, user_features=users)
    served.save(tmp_path / "a.agent")
    loaded = icf_gym.Recommender.load(tmp_path / "a.agent")

    def kinds(picks):
        return {pick.item % 3 for pick in picks}

    assert kinds(served.recommend(user=500)) == {2}
    assert kinds(served.recommend(user=500, user_features={"club": "red"})) == {0}
    assert kinds(loaded.recommend(user_features={"club": "green"})) == {1}
    many = loaded.recommend_many([{}, {}], user_features=[{"club": "red"}, {"club": "blue"}])
    assert list(map(kinds, many)) == [{0}, {2}]
    assert not any(len(table.labels) or table.columns for table in reachable_features(loaded))
    for bad, cause in [({"clb": "red"}, "club"), ({"age": "old"}, "a number"), ({"taste": [1]}, "2 numbers")]:
        with pytest.raises(InputError, match=cause):
            loaded.recommend(user_features=bad)


def test_a_served_policy_sees_the_persons_features():
    def by_club(observation, info):
        return ["red", "green", "blue", ""].index(info["user_features"]["club"])

    served = icf_gym.fit(by_club, DATA)
    assert served.recommend(k=1, user_features={"club": "blue"})[0].item == 2
    assert served.recommend(k=1)[0].item == 3


@pytest.mark.parametrize(
    "change", [{"user_features": USERS.assign(age=1)}, {"items": ITEMS.assign(description="Other")}]
)
def test_resuming_notices_changed_features(change, tmp_path):
    run = partial(icf_gym.compare, ["pop"], dataset=DATA, out=tmp_path / "r.icf", n_jobs=1, **SIZES)
    run()
    run(user_features=USERS[::-1])
    with pytest.raises(InputError, match="_features"):
        run(**change)
