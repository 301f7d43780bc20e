"""A data set is written whole or not at all, and never at the cost of another."""

import subprocess
import sys
from functools import partial

import pytest

import icf_gym
from helpers import SMALL, first_allowed
from icf_gym import InputError

minari = pytest.importorskip("minari")
collect = partial(icf_gym.collect, dataset_id="icf/mine-v0", **SMALL)
KILLED = """
import os, icf_gym
icf_gym.collect(lambda *_: os._exit(9), "ICF-Synthetic-v0", dataset_id="icf/mine-v0")
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@pytest.mark.slow
def test_a_killed_run_leaves_no_data_set_and_blocks_no_rerun(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == 9
    assert not minari.list_local_datasets()
    assert collect("pop", episodes=3).total_episodes == 3
    assert list(minari.list_local_datasets()) == ["icf/mine-v0"]
    assert sorted(path.name for path in (tmp_path / "icf").iterdir()) == [
        "mine-v0",
        "namespace_metadata.json",
    ]


def test_a_second_run_with_the_same_id_is_refused_and_harms_nothing():
    def starts_a_rival(observation, info):
        with pytest.raises(InputError, match="Another run is writing"):
            collect("pop", episodes=5)
        return first_allowed(observation, info)

    collect(starts_a_rival, episodes=1)
    with pytest.raises(InputError, match="exists already"):
        collect("pop", episodes=5)
    assert len(list(minari.load_dataset("icf/mine-v0"))) == 1
