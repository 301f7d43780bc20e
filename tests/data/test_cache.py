import copy
import os
import subprocess
import sys

import pytest

from helpers import RATINGS, write_ratings
from icf_gym import load_ratings
from icf_gym.data.readers import source

EXPECTED = load_ratings(RATINGS.to_frame())
LOAD = "import icf_gym, sys; print(icf_gym.load_ratings(sys.argv[1]).fingerprint)"


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("ICF_GYM_CACHE", str(tmp_path / "cache"))
    return write_ratings(tmp_path / "shop.csv")


def entries(path):
    return list((path.parent / "cache").glob("parsed-v*/*"))


def test_a_second_load_does_not_parse(path, monkeypatch):
    load_ratings(path)
    monkeypatch.setattr(source, "read_files", None)
    assert load_ratings(path) == EXPECTED


def test_a_change_is_noticed_even_with_the_same_size_and_time(path):
    before, stat = load_ratings(path), path.stat()
    path.write_text(path.read_text().replace(",5.0,", ",1.0,", 1))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert load_ratings(path).values.sum() == before.values.sum() - 4


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-99], lambda b: b[:-99] + bytes(99), lambda b: b.replace(b"shop", b"chop"), lambda b: b""],
)
def test_damage_is_rebuilt(path, damage):
    load_ratings(path)
    (entry,) = entries(path)
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert load_ratings(path) == EXPECTED
    assert entry.read_bytes() == whole


@pytest.mark.slow
def test_a_kill_while_writing_leaves_no_entry(path):
    killed = subprocess.run(
        [sys.executable, "-c", f"import os; os.fsync = os._exit; {LOAD}", path], check=False
    )
    assert killed.returncode and [entry.suffix for entry in entries(path)] == [".tmp"]
    assert load_ratings(path) == EXPECTED


@pytest.mark.slow
def test_processes_can_load_at_once(path):
    readers = [
        subprocess.Popen([sys.executable, "-c", LOAD, path], stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    assert {reader.communicate()[0].strip() for reader in readers} == {EXPECTED.fingerprint}
    assert len(entries(path)) == 1


def test_an_unwritable_cache_only_costs_time(path, monkeypatch):
    monkeypatch.setenv("ICF_GYM_CACHE", str(path / "under-a-file"))
    assert load_ratings(path) == EXPECTED


def test_ratings_are_immutable():
    assert copy.deepcopy(RATINGS) is RATINGS
    with pytest.raises(ValueError, match="read-only"):
        RATINGS.values[0] = 1
