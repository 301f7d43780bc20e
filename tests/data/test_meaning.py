"""What a source means is certain, declared or asked; and the options in a question answer it."""

import re
import shlex
from itertools import product

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import icf_gym
from data.asking import bare, command, question, refusal, rows_of, save
from helpers import RATINGS, ratings_of
from icf_gym import InputError, load_ratings
from icf_gym.cli.options import option_text

NAMES = ["user", "item", "rating", "timestamp"]
PAIRS = list(product(range(1, 11), range(1, 7)))


def table(cycle, name="rating", **others):
    """Sixty pairs, with `cycle` over and over as their ratings."""
    columns = {name: cycle, **others}
    return pd.DataFrame(PAIRS, columns=NAMES[:2]).assign(**{k: (60 * v)[:60] for k, v in columns.items()})


def summary(ratings):
    return len(ratings), ratings.n_users, ratings.n_items, ratings.scale.low, ratings.scale.high


STARS, TEN = [1, 2, 3, 4, 5], list(range(1, 11))
ITEM_FIRST = bare([(f"p{user % 3}", f"u{user}", 1 + user % 5) for user in range(40)])
EVENTS = table(["view", "view", "view", "cart", "cart", "purchase"], "event")
# A source, an option that its question must offer, and the ratings, users, items and scale which that gives.
DOUBTS = {
    "99": (table([*STARS, 99]), "unrated=99", (50, 10, 5, 1, 5)),
    "99, by the scale": (table([*STARS, 99]), "rating_scale=(1, 5)", (50, 10, 5, 1, 5)),
    "99 for most": (table([-10, 0.5, 10, *[99] * 7]), "unrated=99", (18, 8, 6, -10, 10)),
    "-1": (table([*TEN, -1, -1]), "unrated=-1", (50, 10, 6, 1, 10)),
    "-99": (table([-2, -1, 0, 1, 2, -99]), "unrated=-99", (50, 10, 5, -2, 2)),
    "0": (table([*TEN, *[0] * 20]), "unrated=0", (20, 4, 6, 1, 10)),
    "0 is real": (table([*TEN, *[0] * 20]), "rating_scale=(0, 10)", (60, 10, 6, 0, 10)),
    "a word for unrated": (table([*STARS, "?"]), "unrated=['?']", (50, 10, 5, 1, 5)),
    "likes cut from stars": (table([4, 5]), "rating_scale=(1, 5)", (60, 10, 6, 1, 5)),
    "likes cut from ten": (table([6, 7, 8, 9, 10]), "rating_scale=(1, 10)", (60, 10, 6, 1, 10)),
    "a price": (table([9.99, 25, 40], "value"), "columns={'rating': None}", (60, 10, 6, 1, 1)),
    "a score and a click": (
        table([0.1, 0.7], "score", clicked=[0, 0, 1]),
        "columns={'rating': 'clicked'}",
        (60, 10, 6, 0, 1),
    ),
    "a model's score": (table([n / 61 for n in range(60)], "score"), "'rating': None}", (60, 10, 6, 1, 1)),
    "events": (EVENTS, "values={'view': 1, 'cart': 2, 'purchase': 3}", (60, 10, 6, 1, 3)),
    "words as ratings": (table(["bad", "bad", "good"]), "values={'bad': 1, 'good': 2}", (60, 10, 6, 1, 2)),
    "two ids": (
        table(STARS, asin=list("abcdef"), parent_asin=list("xy"))
        .drop(columns="item")
        .drop_duplicates(["user", "parent_asin"]),
        "columns={'item': 'parent_asin'}",
        (20, 10, 2, 1, 5),
    ),
    "clicks with times": (
        bare([(*pair, 1_600_000_000 + 999 * n) for n, pair in enumerate(PAIRS)]),
        "'rating': None, 'timestamp': 2}",
        (60, 10, 6, 1, 1),
    ),
    "clicks with dates": (
        bare([(*pair, "2021-05-06") for pair in PAIRS]),
        "'rating': None, 'timestamp': 2}",
        (60, 10, 6, 1, 1),
    ),
    "item first": (ITEM_FIRST, "columns={'user': 1, 'item': 0, 'rating': 2", (40, 40, 3, 1, 5)),
    "row numbers": (
        bare([(n, *pair, 1 + n % 5) for n, pair in enumerate(PAIRS)]),
        "columns={'user': 1, 'item': 2, 'rating': 3",
        (60, 10, 6, 1, 5),
    ),
    "a matrix": (bare(np.resize(STARS, (7, 9))), "layout='matrix'", (63, 7, 9, 1, 5)),
    "a repeat with no time": (pd.concat([table(STARS), table([3])]), "keep='highest'", (60, 10, 6, 1, 5)),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", DOUBTS)
def test_a_question_offers_the_option_that_answers_it(case, source):
    frame, wanted, expected = DOUBTS[case]
    given = source(frame)
    offered = next(remedy for remedy in refusal(given).remedies if wanted in str(remedy))
    assert summary(load_ratings(given, **offered.keywords)) == expected


@pytest.mark.parametrize("names", [None, ["Buyer, by name", "Item No", "it's"]])
def test_describe_prints_columns_as_the_option_takes_them(names, tmp_path):
    frame = table(STARS)
    path = save(frame.set_axis(names, axis=1) if names else bare(frame), tmp_path / "shop.csv")
    columns = dict(zip(NAMES, names or range(3), strict=False))
    shown = command("data", "describe", path, "--columns", option_text(columns))
    assert shlex.split(re.search(r"columns +(.*)", shown)[1]) == [option_text(columns)]


ORDINARY = {
    "stars": STARS,
    "no ones": [2, 3, 4, 5],
    "clicks": [0] * 19 + [1],
    "thumbs": [-1, 1],
    "thumbs and shrugs": [-1, 0, 1],
    "from 0, with more zeros than ones": [0, 0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 5],
    "fifths": [0, 0, 0.2, 0.4, 0.4, 0.6, 0.6, 0.8, 0.8, 1],
    "signed": [-10, -6.5, -2, 0, 3.25, 7, 10],
    "percent": list(range(0, 101, 10)),
}


@pytest.mark.parametrize("case", ORDINARY)
@pytest.mark.parametrize("name", ["rating", "score"])
def test_ordinary_ratings_load_unasked(case, name, source):
    cycle = ORDINARY[case]
    assert summary(load_ratings(source(table(cycle, name)))) == (60, 10, 6, min(cycle), max(cycle))


def test_a_sorted_export_keeps_its_users(source):
    rows = [(user, item, 1 + user % 5, 10**9 + user) for item in (7, 8) for user in range(1, 251)]
    assert rows_of(load_ratings(source(bare(rows)))) == sorted(rows)


def test_values_find_their_column_and_keep_the_highest(source):
    log = [(1, "a", "web", "View", 1), (1, "a", "app", "buy", 2), (1, "a", "web", "view", 3)]
    log += [(1, "b", "web", "view", 4), (2, "a", "app", "cart", 5), (2, "b", "web", "return", 6)]
    named = pd.DataFrame(log, columns=["user", "item", "channel", "what", "time"])
    values = {"view": 1, "cart": 3, "buy": 5, "return": None}
    expected = [(1, "a", 5, 2), (1, "b", 1, 4), (2, "a", 3, 5)]
    assert rows_of(load_ratings(source(named), values=values)) == expected
    time_first = bare(named[["user", "item", "time", "what"]])
    assert rows_of(load_ratings(source(time_first), values=values)) == expected
    assert load_ratings(source(named), values=values, keep="latest").values.tolist() == [1, 1, 3]
    assert load_ratings(source(named), values=values, keep="mean").values.tolist() == [7 / 3, 1, 3]
    assert "'return' is not in values" in question(source(named), values={"view": 1, "cart": 3, "buy": 5})


@pytest.mark.parametrize("write", ["to_parquet", "to_excel", "to_json"])
def test_values_find_their_column_in_every_format(write, tmp_path):
    options = {"orient": "records", "lines": True} if write == "to_json" else {}
    getattr(EVENTS, write)(tmp_path / "log.xlsx", **options)
    ratings = load_ratings(tmp_path / "log.xlsx", values={"view": 1, "cart": 3, "purchase": 5})
    assert ratings.values.tolist() == [1, 1, 1, 3, 3, 5] * 10


def test_ties_in_time_are_asked_about():
    rows = [(1, 1, 5, 9), (1, 1, 1, 9), (1, 1, 2, 3), (2, 1, 1, 1)]
    with pytest.raises(InputError, match="keep='latest'"):
        ratings_of(rows)
    assert [ratings_of(rows, keep=keep).values[0] for keep in ("latest", "last")] == [5, 2]


@pytest.mark.slow
def test_counts_are_not_left_with_a_threshold_that_nothing_reaches(source):
    plays = RATINGS.to_frame()[["user", "item"]]
    plays = source(plays.assign(plays=np.random.default_rng(0).lognormal(3, 2, len(plays)).astype(int) + 1))
    assert "columns={'rating': 'plays'}" in question(plays)
    *_, as_counts, every_row = refusal(plays, columns={"rating": "plays"}).remedies
    assert every_row.keywords["columns"]["rating"] is None
    scale, threshold = as_counts.keywords["rating_scale"], as_counts.keywords["hit_threshold"]
    keywords = {"dataset": plays, "columns": {"rating": "plays"}, "rating_scale": scale}
    keywords |= {"min_ratings": 30, "test_users": 24, "horizon": 5}
    with pytest.raises(InputError, match=rf"hit_threshold={threshold}\.") as caught:
        icf_gym.compare(["pop"], **keywords)
    for remedy in caught.value.remedies:
        assert icf_gym.compare(["pop"], **keywords | remedy.keywords).runs
    with pytest.raises(InputError, match=rf"hit_threshold={threshold}\."):
        icf_gym.tune("linucb", **keywords)
    assert icf_gym.compare(["pop"], **keywords, hit_threshold=threshold).summary(5, "hits")["mean"][0] > 0
    ratings = load_ratings(plays, columns={"rating": "plays"}, rating_scale=scale, hit_threshold=threshold)
    assert ratings.item_likes.sum() / len(ratings) == pytest.approx(0.25, abs=0.02)


def test_the_keywords_go_wherever_the_dataset_does_and_into_the_cache_key(tmp_path):
    path = save(EVENTS, tmp_path / "log.csv")
    options = {"values": {"view": 1, "purchase": 5}, "unrated": "cart", "keep": "mean", "layout": "rows"}
    env = gym.make("ICF-MovieLens-v0", dataset=path, users=[1], horizon=2, encoding="utf-8", **options)
    assert env.action_space.n == 4
    assert len(icf_gym.fit("pop", path, **options).recommend(k=4)) == 4
    assert load_ratings(path, **options | {"values": {"view": 2, "purchase": 5}}).scale.low == 2
    assert (
        load_ratings(path, **options | {"values": {"cart": 2, "purchase": 5}, "unrated": "view"}).n_items == 3
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"colums": {}}, "Did you mean 'columns'"),
        ({"layout": "lists", "unrated": 0}, "Lists have no ratings"),
        ({"keep": "best"}, "Unknown keep"),
        ({"layout": "wide"}, "Unknown layout"),
        ({"encoding": "hex"}, "Unknown encoding"),
        ({"values": ["view"]}, "must map words"),
        ({"values": {"view": "one"}}, "must be a number"),
        ({"rating_scale": (10, 20)}, r"rating_scale=\(1, 5\)"),
    ],
)
def test_bad_keywords(options, cause):
    assert re.search(cause, question(table(STARS), **options))


@pytest.mark.parametrize("guest", [None, "NA", "NULL"])
def test_rows_with_no_user_are_skipped_and_counted(guest, source):
    ratings = load_ratings(source(pd.DataFrame({"customer": [1, guest, 10, 2], "sku": list("acba")})))
    assert (rows_of(ratings), ratings.reading.missing_ids) == ([(1, "a", 1), (2, "a", 1), (10, "b", 1)], 1)


def test_every_spelling_of_no_rating_is_skipped(source):
    ratings = load_ratings(source(table([1, 5, "n/a", "NaN", "NA", "#N/A", "#DIV/0!", "#NAME?", "null", ""])))
    assert (len(ratings), ratings.reading.empty_ratings) == (12, 48)


def timed(times):
    return pd.DataFrame({"user": 1, "item": list("abc"), "rating": [1, 3, 5], "date": times})


def test_units_of_time_may_be_mixed(source):
    ratings = load_ratings(source(timed([1_650_000_000, 1_550_000_000_000, 1_600_000_000_000_000])))
    assert ratings.timestamps.tolist() == [1_650_000_000, 1_550_000_000, 1_600_000_000]


@pytest.mark.parametrize(
    "times", [["24062021", "05072021", "30112020"], [240621, 50721, 301120], [44371, 44382.5, 44165]]
)
def test_dates_that_pass_for_seconds_are_asked_about_once_needed(times, source):
    ratings = load_ratings(source(timed(times)))
    with pytest.raises(InputError, match="Write them as 2020-12-31"):
        ratings.complete_timestamps("Drift")


def test_dates_that_start_with_the_year_are_certain(source):
    assert load_ratings(source(timed([19700102, 19700201, 19710101]))).timestamps.tolist() == [
        86_400 * days for days in (1, 31, 365)
    ]


def test_backslashes_before_quotes(tmp_path):
    (tmp_path / "dump.csv").write_text(
        '"user";"rating";"item"\n"1";"5";"say \\"hi\\""\n"2";"1";"\\"x\\"; y"\n"3";"2";"z"\n'
    )
    assert rows_of(load_ratings(tmp_path / "dump.csv")) == [(1, 'say "hi"', 5), (2, '"x"; y', 1), (3, "z", 2)]


def test_a_folder_with_more_ratings_is_not_read_in_part(tmp_path):
    for name in ("ratings.csv", "ratings_2024.csv"):
        save(table(STARS), tmp_path / name)
    assert load_ratings(tmp_path).reading.repeated_pairs == 60


ROW = st.tuples(
    st.integers(0, 7),
    st.integers(1, 3),
    st.sampled_from([0, 0.1, 1, 3, 4, 5, 99]),
    st.sampled_from([None, 1_600_000_000, 1_600_000_001, 1_500_000_000_000]),
)


@pytest.mark.slow
@settings(max_examples=150)
@given(
    data=st.data(),
    rows=st.lists(ROW, min_size=1, max_size=14),
    keep=st.sampled_from([None, "latest", "highest", "mean"]),
    scale=st.sampled_from([None, (0, 5)]),
    form=st.sampled_from(["DataFrame", "header", "no header"]),
)
def test_the_order_of_rows_never_matters(data, rows, keep, scale, form, tmp_path_factory):
    def outcome(rows):
        frame = pd.DataFrame(rows, columns=None if form == "no header" else NAMES)
        source = frame if form == "DataFrame" else save(frame, tmp_path_factory.getbasetemp() / "order.csv")
        try:
            return load_ratings(source, keep=keep, rating_scale=scale).fingerprint
        except InputError as error:
            return re.sub(r"(line|row) \d+", "", str(error))

    assert outcome(rows) == outcome(data.draw(st.permutations(rows))) == outcome(sorted(rows, key=str))
