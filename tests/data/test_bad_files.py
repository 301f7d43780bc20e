"""A file that can't be read rightly is refused, with its name, its line and a remedy."""

import gzip
import io
import re
import tarfile
import zipfile

import gymnasium as gym
import pytest

from data.asking import question
from helpers import RATINGS
from icf_gym import InputError, load_ratings
from icf_gym.data.readers import archives, assemble

HEADER = "user,item,rating\n"
GOOD = HEADER + "".join(
    f"{user},{item},{1 + (user + item) % 5}\n" for user in range(10) for item in range(10)
)


@pytest.fixture
def load(tmp_path):
    def load(content, name="shop.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_ratings(tmp_path / name, **options)

    return load


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, content):
    buffer, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


BAD = {
    "empty": ("", "shop.csv is empty"),
    "header alone": (HEADER, "shop.csv has no ratings"),
    "word": (GOOD + "3,77,five\n", "shop.csv, line 102: the rating 'five' is not a finite number"),
    "after a comment": (GOOD + "\n# note\n3,77,x\n", "line 104: the rating 'x'"),
    "infinity": (GOOD + "3,77,inf\n", "line 102: the rating 'inf'"),
    "extra cell": (GOOD + "3,77,4,5\n", "line 102 has 4 cells"),
    "open quote": (GOOD + '3,"77,4\n4,1,1\n', "line 102: a quotation mark"),
    "two ratings": ("user,item,score,stars\n1,1,1,1\n", "could be 'score' or 'stars'. Columns found: 'user'"),
    "unknown names": ("who,what,mark\n1,1,1\n2,1,2\n", "Columns found: 'who', 'what', 'mark'"),
    "unknown rating": ("user,item,mark\n1,1,1\n2,1,2\n", "usual name for the rating"),
    "stray": (GOOD + "3,77,99\n", r"outside 1 to 5: 99 \(see .*line 102\).*rating_scale=\(1, 5\)"),
    "totals": ("user,item,quantity\nann,1,2\nbob,2,1\nTotal,3,3\n", "'Total', which looks like a summary"),
    "binary": (bytes(range(256)), "shop.csv"),
    "long line": (HEADER + "x" * 1_100_000, "limit of 1,000,000 characters"),
    "cut gzip": (gzip.compress(GOOD.encode())[:-20], "shop.csv is cut short"),
    "cut zip": (zipped({"a.csv": GOOD})[:-30], "shop.csv is cut short"),
    "cut tar": (tarred("a.csv", GOOD)[:900], "shop.csv is cut short"),
    "cut parquet": (RATINGS.to_frame().to_parquet()[:-9], "shop.csv is cut short"),
    "bad json": ('{"user": 1, "item": 1, "rating": 1}\n{"user": 1,\n', "line 2 is not a JSON object"),
    "two tables": (zipped({"a.csv": GOOD, "b.csv": "user,item\n1,1\n"}), "b.csv are unlike"),
}


@pytest.mark.parametrize("case", BAD)
def test_refusals(case, tmp_path):
    content, cause = BAD[case]
    (tmp_path / "shop.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    assert re.search(cause, question(tmp_path / "shop.csv"))


def test_rating_scale_settles_a_stray_value(load, tmp_path):
    ratings = load(GOOD + "3,77,99\n", rating_scale=(1, 5))
    assert (len(ratings), ratings.reading.off_scale, ratings.scale.hit_threshold) == (100, 1, 4)
    env = gym.make(
        "ICF-MovieLens-v0", dataset=tmp_path / "shop.csv", rating_scale=(1, 99), users=[3], horizon=2
    )
    assert env.action_space.n == 11


def test_ambiguous_dates_matter_only_when_needed(load):
    ratings = load("user,item,rating,date\n1,1,5,01/02/2020\n1,2,1,03/01/2020\n2,1,3,04/05/2020\n")
    assert len(ratings) == 3
    with pytest.raises(InputError, match="day-first or month-first"):
        gym.make("ICF-MovieLens-Drift-v0", dataset=ratings, split="random", users=[1], horizon=2)
    with pytest.raises(InputError, match=r"repeated ratings.*day-first or month-first"):
        load("user,item,rating,date\n1,1,5,01/02/2020\n1,1,1,02/01/2020\n")


@pytest.mark.parametrize("pack", [lambda name: zipped({name: GOOD}), lambda name: tarred(name, GOOD)])
def test_archives_write_nothing_under_their_members_names(pack, load, tmp_path):
    assert len(load(pack(str(tmp_path / "escaped.csv")), "archive")) == 100
    assert [path.name for path in tmp_path.iterdir()] == ["archive"]


@pytest.mark.parametrize("pack", [lambda content: zipped({"a.csv": content}), gzip.compress])
def test_expansion_is_limited(pack, load, monkeypatch):
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED_BYTES", 1000)
    with pytest.raises(InputError, match="200 times its size"):
        load(pack(b"1,1,1\n" * 1_000_000), "archive")


@pytest.mark.parametrize(("limit", "unit"), [("MAX_RATINGS", "ratings"), ("MAX_ITEMS", "items")])
def test_size_is_limited(limit, unit, load, monkeypatch):
    monkeypatch.setattr(assemble, limit, 5)
    with pytest.raises(InputError, match=f"limit of 5 {unit}"):
        load(GOOD)


def test_a_missing_source_suggests_the_nearest():
    with pytest.raises(FileNotFoundError, match="Did you mean 'ml-100k'"):
        load_ratings("ml100k")


def test_a_name_that_starts_with_a_tilde_need_not_be_a_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="There is no file"):
        load_ratings("~shop.csv")
    (tmp_path / "~shop.csv").write_text("user,item,rating\n1,1,1\n2,1,5\n")
    assert len(load_ratings("~shop.csv")) == 2
