"""A damaged file is refused in plain words, or rebuilt if it is only a cache."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import icf_gym
from helpers import SMALL
from icf_gym import InputError, Recommender, Results

STORED = Path(__file__).parent / "stored"
KERNEL = """
from icf_gym.models.compiling import compiled

@compiled("int64(int64)")
def double(number):
    return 2 * number
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("linucb-wide-v2.agent", lambda path: str(Recommender.load(path).recommend())),
        ("results-v2.icf", lambda path: Results.load(path).steps().to_csv()),
    ],
)
def test_a_file_with_one_wrong_byte_is_refused_or_gives_what_it_gave(name, read, tmp_path):
    whole, expected, rng = (STORED / name).read_bytes(), read(STORED / name), np.random.default_rng(0)
    directory = whole.index(b"PK\x01\x02")  # the zip's own records have no checksum, so they get most
    places = [*rng.integers(len(whole), size=60), *range(directory, directory + 46), *range(-22, 0)]
    n_refused = 0
    for place in places:
        damaged = bytearray(whole)
        damaged[place] ^= int(rng.integers(1, 256))
        (tmp_path / name).write_bytes(damaged)
        try:
            assert read(tmp_path / name) == expected
        except InputError as error:
            assert "damaged" in str(error)
            n_refused += 1
    assert n_refused > len(places) / 2


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:40], lambda old: old[::-1]])
def test_a_damaged_cache_of_compiled_code_is_rebuilt(suffix, damage, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (tmp_path / "kernel.py").write_text(KERNEL)

    def loaded():
        return runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__ + "_kernel")["double"]

    assert loaded()(2) == 4
    (cached,) = tmp_path.rglob(f"*.{suffix}")
    cached.write_bytes(damage(cached.read_bytes()))
    assert loaded()(3) == 6
    assert loaded().machine_code.stats.cache_hits


def test_a_name_that_starts_with_a_tilde_can_be_written_and_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    icf_gym.train("pop", out="~pop.agent", **SMALL)
    results = icf_gym.compare(["~pop.agent"], out="~scores.icf", **SMALL)
    assert Results.load("~scores.icf").agents == results.agents
    assert (tmp_path / "~pop.agent").is_file()
