"""One table, saved in every way that people save it, gives the same `Ratings`."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array

from helpers import RATINGS, ratings_of
from icf_gym import InputError, load_ratings
from icf_gym.data.readers import text

ID_POOLS = [
    ["0", "3", "10", "99999999999999999999"],
    ["007", "7", "x#1", "Zoë"],
    ["NA", "null", "1e3", "1.0"],
]
HEADERS = [
    ["user", "item", "rating", "timestamp"],
    ["userId", "movieId", "Score", "Date"],
    ["User-ID", "ISBN", "Book-Rating", "TIME"],
    ["customer", "movie", "stars", "rated_at"],
]
TIMES = {
    "seconds": str,
    "milliseconds": lambda time: str(1000 * time),
    "iso": lambda time: datetime.fromtimestamp(time, UTC).isoformat(),
    "day first": lambda time: datetime.fromtimestamp(time, UTC).strftime("%d.%m.%Y"),
    "month first": lambda time: datetime.fromtimestamp(time, UTC).strftime("%m/%d/%Y"),
}
COMPRESSIONS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
JANUARY_13 = 1_578_873_600  # a day that can't be a month


@st.composite
def tables(draw):
    users, items = draw(st.sampled_from(ID_POOLS)), draw(st.sampled_from(ID_POOLS))
    pairs = draw(st.permutations([(user, item) for user in users for item in items]))[:12]
    return [(*pair, 0.5 * (1 + at % 10), JANUARY_13 + 86_400 * 3 * at) for at, pair in enumerate(pairs)]


@st.composite
def files(draw, rows):
    separator = draw(st.sampled_from([",", ";", "\t", "|", " ", "::"]))
    is_quoted = draw(st.booleans())
    mark = "," if (separator != "," or is_quoted) and draw(st.booleans()) else "."
    spell = TIMES[draw(st.sampled_from(list(TIMES)))]
    lines = [[user, item, f"{rating:g}".replace(".", mark), spell(time)] for user, item, rating, time in rows]
    if header := draw(st.none() | st.sampled_from(HEADERS)):
        order = draw(st.permutations(range(5)))
        lines = [[[*line, "notes"][at] for at in order] for line in [header, *lines]]
        if index := draw(st.sampled_from([None, "pandas", "R"] if separator != " " else [None, "R"])):
            lines = [
                [""] * (index == "pandas") + lines[0],
                *([str(at), *line] for at, line in enumerate(lines[1:], 1)),
            ]
    end = separator * draw(st.booleans())
    lines = [separator.join(f'"{cell}"' if is_quoted else cell for cell in line) + end for line in lines]
    for extra in draw(st.lists(st.sampled_from(["", "# a note, of sorts", separator * 3]), max_size=3)):
        lines.insert(draw(st.integers(0, len(lines))), extra)
    if header and draw(st.booleans()):
        lines.insert(0, "Ratings export, spring 2020")
    content = draw(st.sampled_from(["\n", "\r\n", "\r"])).join([*lines, *[""] * draw(st.booleans())])
    return content.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "latin-1", "utf-16"])))


@pytest.mark.slow
@settings(max_examples=400)
@given(data=st.data(), rows=tables(), suffix=st.sampled_from(list(COMPRESSIONS)))
def test_delimited_text(data, rows, suffix, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / f"export.csv{suffix}"
    path.write_bytes(COMPRESSIONS[suffix](data.draw(files(rows))))
    try:
        loaded = load_ratings(path)
    except InputError as doubt:  # one accented letter may as well be Cyrillic
        assert "encoding='cp1252'" in str(doubt)
        loaded = load_ratings(path, encoding="cp1252")
    assert loaded == ratings_of(rows)


def _zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("export/shop.csv", frame.to_csv(index=False))
        archive.writestr("__MACOSX/export/._shop.csv", b"\0\5\26")


def _tar(frame, path):
    frame.to_csv(path.with_name("shop.csv"))
    with tarfile.open(path, "w:gz") as archive:
        archive.add(path.with_name("shop.csv"), "shop.csv")


def _dated(frame):
    return frame.assign(timestamp=pd.to_datetime(frame["timestamp"], unit="s"))


WRITERS = {
    "a.parquet": lambda frame, path: frame.astype({"item": "category", "rating": "float32"}).to_parquet(path),
    "dated.parquet": lambda frame, path: _dated(frame).to_parquet(path),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.xlsx": lambda frame, path: _dated(frame).to_excel(path, startrow=2, startcol=1),
    "a.zip": _zip,
    "a.tar.gz": _tar,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=6)
@given(rows=tables())
def test_other_formats(name, rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("forms") / name
    WRITERS[name](pd.DataFrame(rows, columns=HEADERS[0]), path)
    try:
        loaded = load_ratings(path)
    except InputError as doubt:  # one accented letter may as well be Cyrillic
        assert "encoding='cp1252'" in str(doubt)
        loaded = load_ratings(path, encoding="cp1252")
    assert loaded == ratings_of(rows)


@pytest.mark.slow
def test_blocks_join_up_even_inside_quotes(tmp_path, monkeypatch):
    frame = RATINGS.to_frame().assign(review="fine")
    frame.loc[::97, "review"] = 'two lines,\n# and a "quote"'
    frame.to_csv(tmp_path / "reviews.csv", index=False)
    monkeypatch.setattr(text, "BLOCK_SIZE", 1000)
    assert load_ratings(tmp_path / "reviews.csv") == load_ratings(RATINGS.to_frame())


def test_ids_are_labels(tmp_path):
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [HEADERS[0][:3], [10, "007", 5], [2**70, "7", 1], [0, "a, b", 3], [9, "7", 2]]
    )
    (tmp_path / "ids.csv").write_text(buffer.getvalue())
    ratings = load_ratings(tmp_path / "ids.csv")
    assert ratings.user_ids.tolist() == [0, 9, 10, 2**70]
    assert ratings.item_ids.tolist() == ["007", "7", "a, b"]


def test_integer_ids_that_pandas_saved_as_floats(tmp_path):
    RATINGS.to_frame().astype(float).to_csv(tmp_path / "floats.csv")
    assert load_ratings(tmp_path / "floats.csv") == load_ratings(RATINGS.to_frame())


@pytest.mark.parametrize("title", ["寄代键厚" * 20, "Амели", "é"])
def test_utf_8_is_never_taken_for_latin_1(title, tmp_path):
    (tmp_path / "items.csv").write_text(
        f"item,title,genres\n1,{title},Drama\n2,Tea,drama\n3,Pie,Drama\n", "utf-8"
    )
    catalogue = load_ratings(RATINGS, items=tmp_path / "items.csv").catalogue
    assert (catalogue.titles[0], catalogue.genre_names) == (title, ("Drama",))


def test_json_numbers_keep_their_digits(tmp_path):
    records = [{"user": 2**63 + offset, "item": "a", "rating": 1 + offset, "tags": [1]} for offset in (0, 1)]
    (tmp_path / "big.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert load_ratings(tmp_path / "big.jsonl").user_ids.tolist() == [2**63, 2**63 + 1]


def test_sparse_matrices_keep_stored_zeros():
    matrix = coo_array(([0.0, 1.0, 0.6], ([0, 0, 4], [1, 2, 1]))).tocsr()
    assert load_ratings(matrix).to_frame().to_numpy().tolist() == [[0, 1, 0], [0, 2, 1], [4, 1, 0.6]]


def test_chosen_columns_and_an_items_table(tmp_path):
    (tmp_path / "shop.csv").write_text("mark,buyer,code\n5,ann,x\n1,bob,y\n")
    (tmp_path / "things.csv").write_text('id;Name;Genres\nx;"Tea; green";Drink|Hot\n')
    columns = {"user": "buyer", "item": 2, "rating": "mark"}
    ratings = load_ratings(tmp_path / "shop.csv", columns=columns, items=tmp_path / "things.csv")
    assert ratings.to_frame().to_numpy().tolist() == [["ann", "x", 5], ["bob", "y", 1]]
    assert ratings.catalogue.titles == ("Tea; green", "y")
    assert ratings.catalogue.genres == (("Drink", "Hot"), ())


@pytest.mark.parametrize("rows", [[(1, 1), (2, 2)], [(1, 1, 3), (2, 2, 3)]])
def test_without_a_range_of_ratings_every_row_is_a_hit(rows):
    ratings = ratings_of(rows)
    assert ratings.scale.is_hit(ratings.values).all()
    assert ratings.scale.signed(ratings.values).tolist() == [1, 1]


def test_repeats_and_empty_ratings_are_counted(tmp_path, capsys):
    rows = [
        "user,item,rating,time",
        "1,a,5,200",
        "1,a,1,100",
        "1,b,2,100",
        "1,b,3,100",
        "2,a,4,9",
        "2,a,1,",
        "2,b,,5",
    ]
    (tmp_path / "repeats.csv").write_text("\n".join(rows))
    ratings = load_ratings(tmp_path / "repeats.csv", keep="latest")
    assert ratings.values.tolist() == [5, 3, 4]
    assert (ratings.reading.repeated_pairs, ratings.reading.empty_ratings) == (3, 1)
    skipped, merged = capsys.readouterr().err.splitlines()
    assert skipped.endswith("repeats.csv: rows with an empty rating: 1.")
    assert merged.endswith("3 (a pair's rating is its latest). All 6 distinct events are kept.")


def test_a_table_too_large_to_sort_with_numpy():
    cells = np.random.default_rng(0).permutation(1100 * 1000)
    frame = pd.DataFrame({"user": cells // 1000, "item": cells % 1000, "rating": 1 + cells % 5})
    assert (load_ratings(frame).values == 1 + np.arange(len(cells)) % 5).all()


def test_a_title_that_lists_the_chosen_columns_is_no_header(tmp_path):
    (tmp_path / "shop.csv").write_text("Buyer, ware\nbuyer;ware;rating\nann;x;5\nbob;y;1\n")
    ratings = load_ratings(tmp_path / "shop.csv", columns={"user": "buyer", "item": "ware"})
    assert ratings.values.tolist() == [5, 1]
