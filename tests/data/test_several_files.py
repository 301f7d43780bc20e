"""A list, pattern, folder or archive of like files is one source."""

import shutil

import gymnasium as gym
import pandas as pd
import pytest
from typer.testing import CliRunner

from helpers import RATINGS
from icf_gym import InputError, load_ratings
from icf_gym.cli.data import app
from icf_gym.data.readers import joined

HEADER = "customer,product,timestamp\n"
MONDAY = HEADER + "7,pen,2023-05-01 08:00\n8,pen,2023-05-01 09:00\n8,ink,2023-05-01 09:00\n"
TUESDAY = "product,timestamp,customer\nink,2023-05-02,7\nink,2023-05-02,8\npad,2023-05-02,9\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ICF_GYM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def days(tmp_path):
    (tmp_path / "days").mkdir()
    write(tmp_path / "days", MONDAY, TUESDAY)
    return tmp_path / "days"


def write(folder, *texts):
    for number, text in enumerate(texts, 1):
        (folder / f"{number}.csv").write_text(text)


def test_every_spelling_gives_the_joined_file(days):
    expected = load_ratings(pd.concat(map(pd.read_csv, sorted(days.iterdir()))))
    (days / "3.csv").write_text(HEADER)
    archives = [shutil.make_archive("export", kind, days) for kind in ("zip", "xztar")]
    lists = [[days / "1.csv", "days/2.csv", "days/1.csv"], "days/1.csv,days/2.csv"]
    for source in [days, "days/*.csv", "**/[12].csv", *lists, *archives]:
        ratings = load_ratings(source)
        assert (len(ratings), len(ratings.events), ratings.reading.repeated_pairs) == (5, 6, 1)
        assert (ratings, ratings.events) == (expected, expected.events)


def test_environments_and_commands_take_several_files(days):
    frame = RATINGS.to_frame()
    write(days, frame[::2].to_csv(index=False), frame[1::2].to_csv(index=False))
    settings = {"min_ratings": 5, "test_users": 3, "validation_users": 1, "horizon": 2}
    env = gym.make("ICF-Synthetic-v0", dataset=["days/1.csv", "days/2.csv"], **settings)
    assert env.action_space.n == RATINGS.n_items
    assert f"{len(RATINGS):,}" in CliRunner().invoke(app, ["describe", "days/*.csv"]).output


@pytest.mark.parametrize("n_days", [1, 2])
def test_partitions_are_columns(n_days):
    days = ["2023-05-01", "2023-05-02"][:n_days] * 2
    frame = pd.DataFrame({"user": range(len(days)), "item": "pen", "date": days})
    frame.to_parquet("sales", partition_cols=["date", "item"])
    assert load_ratings("sales") == load_ratings("sales/**/*.parquet") == load_ratings(frame)


@pytest.mark.parametrize(
    ("header", "first", "second", "keywords"),
    [
        ("user,item,date", "1,1,03/04/2023\n", "2,1,25/04/2023\n", {}),
        ("user,item,rating", "1,10,5\n2,9,4\n", "1,x,1\n2,10,2\n3,9,3\n", {}),
        ("user,item,kind", "", "1,1,view\n1,2,buy\n", {"values": {"view": 1, "buy": 5}}),
        ("user,item", "1,1.0\n", "1,1.5\n2,1\n", {}),
    ],
)
def test_meaning_is_decided_over_all_files(days, header, first, second, keywords):
    write(days, f"{header}\n{first}", f"{header}\n{second}")
    (days.parent / "all.csv").write_text(f"{header}\n{first}{second}")
    assert load_ratings(days, **keywords) == load_ratings("all.csv", **keywords)


def test_a_day_with_a_gap_has_the_same_customers(days):
    write(days, "user,item\n7.0,pen\n,pen\n", "user,item\n7,ink\n8,ink\n")
    assert load_ratings(days).user_ids.tolist() == [7, 8]


def test_an_error_names_the_file_and_its_line(days):
    write(days, "user,item,rating\n1,1,1\n2,1,5\n", "user,item,rating\n1,2,3\n\n2,2,oops\n3,2,1\n")
    for _ in ("parsed", "cached"):
        with pytest.raises(InputError, match=r"2\.csv, line 4: the rating 'oops'"):
            load_ratings(days)


@pytest.mark.parametrize(
    ("name", "text"), [("order-items.csv", TUESDAY.replace("customer", "buyer")), ("bare.csv", "1,2,3\n")]
)
def test_an_unlike_file_is_named(days, name, text):
    (days / name).write_text(text)
    with pytest.raises(InputError, match=f"several files.*{name}"):
        load_ratings(days)


@pytest.mark.parametrize("name", ["products.csv", "0.csv"])
def test_a_table_of_items_is_not_ratings(days, name, capsys):
    expected = load_ratings(days)
    (days / name).write_text("product,title\npen,Blue pen\n")
    assert load_ratings(days) == expected
    assert name in capsys.readouterr().err
    assert "Blue pen" in load_ratings(days, items=days / name).catalogue.titles


def test_only_a_new_or_changed_day_is_parsed(days, monkeypatch):
    parsed, file_table = [], joined.file_table

    def counting(file, schema):
        parsed.append(file.name)
        return file_table(file, schema)

    monkeypatch.setattr(joined, "file_table", counting)
    load_ratings(days)
    (days / "3.csv").write_text(HEADER + "10,pen,2023-05-03\n")
    assert load_ratings(days).user_ids.tolist() == [7, 8, 9, 10]
    (days / "3.csv").write_text(HEADER + "11,pen,2023-05-03\n")
    assert load_ratings("days/*.csv").user_ids.tolist() == [7, 8, 9, 11]
    (days / "2.csv").unlink()
    assert load_ratings(days).user_ids.tolist() == [7, 8, 11]
    assert parsed == ["1.csv", "2.csv", "3.csv", "3.csv"]


def test_the_cache_holds_no_more_than_the_days_there_are(days):
    for night in range(3, 8):
        (days / f"{night}.csv").write_text(HEADER + f"{night},pen,2023-05-0{night}\n")
        (days / f"{night - 2}.csv").unlink()
        load_ratings(sorted(days.iterdir()))
    assert sum(path.is_file() for path in (days.parent / "cache").rglob("*")) == 3


def test_a_damaged_day_in_the_cache_is_parsed_again(days):
    expected = load_ratings(days)
    for entry in (days.parent / "cache").glob("parts-v*/*/*"):
        entry.write_bytes(entry.read_bytes().replace(b"pen", b"pin"))
    assert load_ratings("days/*") == expected


def test_a_notice_is_repeated_from_the_cache(days, capsys):
    rows = "".join(f"{user},crème brûlée à la française,2023-05-03\n" for user in range(9))
    (days / "3.csv").write_text(HEADER + rows, encoding="cp1252")
    for source in (days / "3.csv", days / "3.csv", days, days, f"{days}/*.csv"):
        load_ratings(source)
        assert capsys.readouterr().err.count("3.csv as cp1252") == 1


def test_quoted_cells_read_the_same_with_and_without_a_comment(days):
    """A comment sends its block to the csv module, and a block without one goes to Arrow."""
    rows = 'user,item\n1,pen\n2,"ink, blue"\n"3","7"" ruler"\n4,""\n'
    write(days, rows, rows + "# the end\n")
    assert load_ratings(days / "1.csv") == load_ratings(days / "2.csv")
    assert load_ratings(days).item_ids.tolist() == ['7" ruler', "ink, blue", "pen"]
