"""What a source means is certain, declared or asked; and the options in a question answer it."""

import ast
import re
import shlex
from itertools import product

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import icf_gym
from helpers import RATINGS, ratings_of
from icf_gym import InputError, load_ratings
from icf_gym.cli import app
from icf_gym.cli.options import in_command_terms

NAMES = ["user", "item", "rating", "timestamp"]
PAIRS = list(product(range(1, 11), range(1, 7)))
OPTION = re.compile(
    r'(columns|values|unrated|rating_scale|layout|keep)=(\{.*?\}|\(.*?\)|\[.*?\]|"\w+"|-?\d+)'
)


def table(cycle, name="rating", **others):
    """Sixty pairs, with `cycle` over and over as their ratings."""
    columns = {name: cycle, **others}
    return pd.DataFrame(PAIRS, columns=NAMES[:2]).assign(**{k: (60 * v)[:60] for k, v in columns.items()})


def bare(rows):
    return pd.DataFrame(np.array(rows, object)).infer_objects()


def rows_of(ratings):
    return [tuple(row) for row in ratings.to_frame().to_numpy().tolist()]


def save(frame, path):
    frame.to_csv(path, index=False, header=not isinstance(frame.columns, pd.RangeIndex))
    return path


@pytest.fixture(params=["file", "DataFrame"])
def source(request, tmp_path):
    return lambda frame: save(frame, tmp_path / "shop.csv") if request.param == "file" else frame


def question(source, **options):
    with pytest.raises(InputError) as asked:
        load_ratings(source, **options)
    return str(asked.value)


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
    "a matrix": (bare(np.resize(STARS, (7, 9))), 'layout="matrix"', (63, 7, 9, 1, 5)),
    "a repeat with no time": (pd.concat([table(STARS), table([3])]), 'keep="highest"', (60, 10, 6, 1, 5)),
}


@pytest.mark.parametrize("case", DOUBTS)
def test_a_question_offers_the_option_that_answers_it(case, source):
    frame, wanted, expected = DOUBTS[case]
    asked = question(given := source(frame))
    offered = next(option for option in OPTION.finditer(asked) if wanted in option[0])
    assert summary(load_ratings(given, **{offered[1]: ast.literal_eval(offered[2])})) == expected


@pytest.mark.parametrize("case", DOUBTS)
def test_the_command_takes_the_option_as_it_prints_it(case, tmp_path):
    frame, wanted, (n_ratings, *_, low, high) = DOUBTS[case]
    asked = question(path := save(frame, tmp_path / "shop.csv"))
    assert not re.search(
        r"(?<![-\w])(columns|values|unrated|rating_scale|layout|keep)=", in_command_terms(asked)
    )
    offered = next(option[0] for option in OPTION.finditer(asked) if wanted in option[0])
    shown = CliRunner().invoke(app, ["data", "describe", str(path), *shlex.split(in_command_terms(offered))])
    assert re.search(rf"ratings +{n_ratings}\n.*scale +{low} to {high}\n", shown.output, re.DOTALL)


@pytest.mark.parametrize("names", [None, ["Buyer, by name", "Item No", "it's"]])
def test_describe_prints_columns_as_the_option_takes_them(names, tmp_path):
    frame = table(STARS)
    path = save(frame.set_axis(names, axis=1) if names else bare(frame), tmp_path / "shop.csv")
    columns = dict(zip(NAMES, names or range(3), strict=False))
    option = shlex.split(in_command_terms(f"columns={columns}"))
    shown = CliRunner().invoke(app, ["data", "describe", str(path), *option]).output
    assert shlex.split(re.search(r"columns +(.*)", shown)[1]) == option[1:]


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
    with pytest.raises(InputError, match='keep="latest"'):
        ratings_of(rows)
    assert [ratings_of(rows, keep=keep).values[0] for keep in ("latest", "last")] == [5, 2]


CELLS = np.array([[5, 0, 1], [0, 3, 0], [5, 2, 4]])
PIVOT = pd.DataFrame(CELLS, pd.Index([11, 12, 14], name="user"), [101, 102, 105])
PIVOT_ROWS = [(11, 101, 5), (11, 105, 1), (12, 102, 3), (14, 101, 5), (14, 102, 2), (14, 105, 4)]
MATRICES = {
    "csv": lambda path: PIVOT.to_csv(path),
    "gaps": lambda path: PIVOT.replace(0, np.nan).to_csv(path, sep=";", decimal=","),
    "no corner": lambda path: PIVOT.rename_axis(None).to_csv(path),
    "R": lambda path: PIVOT.to_csv(path, index_label=False, sep=" "),
    "items down": lambda path: PIVOT.T.rename_axis("movieId").to_csv(path),
    "users last": lambda path: PIVOT.add_prefix("").assign(user=PIVOT.index).to_parquet(path, index=False),
    "titled": lambda path: path.write_text("Survey of 2020\n\n" + PIVOT.to_csv()),
    "sheet": lambda path: PIVOT.to_excel(path, startrow=1),
    "parquet": lambda path: PIVOT.rename(columns=str).to_parquet(path),
    "json": lambda path: PIVOT.reset_index().to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("form", MATRICES)
def test_a_labelled_matrix_keeps_its_ids(form, tmp_path):
    MATRICES[form](path := tmp_path / "pivot.xlsx")
    assert rows_of(load_ratings(path, layout="matrix", unrated=0)) == PIVOT_ROWS


def test_matrices_in_memory_and_without_labels(source):
    for frame in (PIVOT, PIVOT.reset_index(), PIVOT.rename_axis(None)):
        assert rows_of(load_ratings(frame, layout="matrix", unrated=0)) == PIVOT_ROWS
    assert 'layout="matrix"' in question(PIVOT)
    assert "summary" in question(PIVOT.assign(Total=PIVOT.sum(axis=1)), layout="matrix", unrated=0)
    errors = source(bare(CELLS[[1, 0, 2]]).replace(0, "#N/A"))
    assert len(load_ratings(errors, layout="matrix")) == 6
    numbered = [(0, 0, 5), (0, 2, 1), (1, 1, 3), (2, 0, 5), (2, 1, 2), (2, 2, 4)]
    assert rows_of(load_ratings(CELLS, layout="matrix", unrated=0)) == numbered
    assert (
        rows_of(load_ratings(source(bare(CELLS).replace(0, "?")), layout="matrix", unrated="?")) == numbered
    )
    assert "unrated=0" in question(source(bare(CELLS)), layout="matrix")
    unsure = source(PIVOT.rename_axis("who").reset_index())
    assert "columns={'user': 0}" in question(unsure, layout="matrix", unrated=0)
    assert rows_of(load_ratings(unsure, layout="matrix", unrated=0, columns={"user": 0})) == PIVOT_ROWS


LISTED = [(0, 7, 1), (0, 9, 1), (1, 8, 1), (3, 7, 1), (3, 8, 1), (3, 200, 1)]


@pytest.mark.parametrize(
    "text",
    [
        "0 7 9\n1 8\n2\n3 8 200 7\n",
        "0,7,9,\n1,8,,\n3,8,200,7\n",
        "user\titems\n0\t7 9\n1\t8\n3\t8 200 7\n",
        'user,items\n0,"[7, 9]"\n1,[8]\n3,"[8, 200, 7]"\n',
        "note,items,user\nnew,7|9,0\n,8,1\nold,8|200|7,3\n",
        '{"items": [7, 9], "user": 0}\n{"user": 1, "items": [8]}\n{"user": 3, "items": [8, 200, 7]}\n',
    ],
)
def test_lists_of_items(text, tmp_path):
    (tmp_path / "train.txt").write_text(text)
    assert rows_of(load_ratings(tmp_path / "train.txt", layout="lists")) == LISTED
    assert 'layout="lists"' in question(tmp_path / "train.txt")


def test_lists_in_a_frame():
    frame = pd.DataFrame({"user": [0, 1, 3], "items": [[7, 9], [8], [8, 200, 7]]})
    padded = pd.DataFrame([[0, 7, 9, None], [1, 8, None, None], [3, 8, 200, 7]])
    for lists in (frame, frame.set_index("user"), padded):
        assert rows_of(load_ratings(lists, layout="lists")) == LISTED


def test_counts_are_not_left_with_a_threshold_that_nothing_reaches(source):
    plays = RATINGS.to_frame()[["user", "item"]]
    plays = source(plays.assign(plays=np.random.default_rng(0).lognormal(3, 2, len(plays)).astype(int) + 1))
    assert "columns={'rating': 'plays'}" in question(plays)
    advice = question(plays, columns={"rating": "plays"})
    assert re.search(r"'rating': None.* every row a hit", advice)
    scale, threshold = map(ast.literal_eval, re.search(r"=(\([^)]*\)), hit_threshold=(\d+)", advice).groups())
    keywords = {"dataset": plays, "columns": {"rating": "plays"}, "rating_scale": scale}
    keywords |= {"min_ratings": 30, "test_users": 24, "horizon": 5}
    with pytest.raises(InputError, match=f"hit_threshold={threshold} "):
        icf_gym.compare(["pop"], **keywords)
    with pytest.raises(InputError, match=f"hit_threshold={threshold} "):
        icf_gym.tune("linucb", **keywords)
    assert icf_gym.compare(["pop"], **keywords, hit_threshold=threshold).summary(5, "hits")["mean"][0] > 0
    icf_gym.compare(["pop"], **keywords, hit_threshold=scale[1])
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
    assert "ratings_2024.csv" in question(tmp_path)


def described(items, **options):
    catalogue = load_ratings(pd.DataFrame({"user": 1, "item": [1, 2]}), items=items, **options).catalogue
    return list(zip(catalogue.titles, catalogue.genres, strict=True))


ITEM_TABLES = {
    "two ids": (
        {"book_id": [2, 77], "id": [1, 2], "isbn": [5, 6], "title": ["A", "B"]},
        [("A", ()), ("B", ())],
    ),
    "a row per genre": (
        {"item": [1, 2, 1], "title": list("ABA"), "genre": list("yxx")},
        [("A", ("x", "y")), ("B", ("x",))],
    ),
    "a comma in a genre": (
        {"item": [1, 2], "genres": ["Toys, Games", "a|b"]},
        [("1", ("Toys, Games",)), ("2", ("a", "b"))],
    ),
    "lists": (
        {"item": [1, 2], "genres": [["Toys, Games"], ["Kid's"]]},
        [("1", ("Toys, Games",)), ("2", ("Kid's",))],
    ),
}


@pytest.mark.parametrize("case", ITEM_TABLES)
def test_tables_of_items(case, source):
    columns, expected = ITEM_TABLES[case]
    assert described(source(pd.DataFrame(columns))) == expected


def test_ids_that_match_equally_well_are_asked_about():
    with pytest.raises(InputError, match="'item_id' and 'sku'"):
        described(pd.DataFrame({"item_id": [1, 2], "sku": [2, 1], "title": ["A", "B"]}))


def test_quotes_in_titles_and_recboles_genres(tmp_path):
    (tmp_path / "bands.tsv").write_text('id\tname\n1\t"Tiny" Tom\n2\t"Unclosed\n')
    assert described(tmp_path / "bands.tsv") == [('"Tiny" Tom', ()), ('"Unclosed', ())]
    (tmp_path / "a.item").write_text(
        "item_id:token\tcategories:token_seq\n1\t'Bath', 'Hair Care'\n2\tWar Epic\n"
    )
    assert described(tmp_path / "a.item") == [("1", ("Bath", "Hair Care")), ("2", ("Epic", "War"))]


@pytest.mark.parametrize(
    ("titles", "encoding", "is_declared"),
    [
        (["Тихий вечер в деревне", "Последний поезд"], "cp1251", False),
        (["Crème brûlée", "Mañana"], "latin-1", False),
        (["Crème 👩\u200d🔧 ✅", "董竣拒唱"], "utf-8", False),
        (["Żółta łódź", "Příliš"], "cp1250", True),
    ],
)
def test_encodings(titles, encoding, is_declared, tmp_path):
    pd.DataFrame({"item": [1, 2], "title": titles}).to_csv(tmp_path / "items.csv", encoding=encoding)
    found = described(tmp_path / "items.csv", encoding=encoding if is_declared else None)
    assert [title for title, _ in found] == titles


ROW = st.tuples(
    st.integers(0, 7),
    st.integers(1, 3),
    st.sampled_from([0, 0.1, 1, 3, 4, 5, 99]),
    st.sampled_from([None, 1_600_000_000, 1_600_000_001, 1_500_000_000_000]),
)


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
