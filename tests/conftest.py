import os
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import settings

import icf_gym
from data.asking import save
from helpers import SMALL, skip_or_fail_in_ci
from icf_gym.data.known import KNOWN_SETS
from icf_gym.storage import cache_folder

_USERS_DOWNLOADS = cache_folder() / "downloads"
os.environ["OMP_NUM_THREADS"] = "1"  # torch's threads spin, and would starve tests that run alongside
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _sealed_off(tmp_path_factory):
    """No test downloads anything, opens a window or writes to the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        cache = tmp_path_factory.mktemp("cache")
        for path in _downloaded("ml-100k"):
            (cache / "downloads").mkdir(exist_ok=True)
            shutil.copy(path, cache / "downloads")
        patch.setenv("ICF_GYM_CACHE", str(cache))
        patch.setenv("ICF_GYM_OFFLINE", "1")
        patch.setenv("MPLBACKEND", "Agg")
        if data := os.environ.get("ICF_GYM_DATA"):
            patch.setenv("ICF_GYM_DATA", str(Path(data).resolve()))
        yield


def _downloaded(name):
    """What `icf-gym compare` has left in the user's cache."""
    paths = (
        _USERS_DOWNLOADS / source.filename for sources in KNOWN_SETS[name].downloads for source in sources
    )
    return [path for path in paths if path.exists()]


def pytest_runtest_setup(item):
    for marker in item.iter_markers("realdata"):
        if not marker.args and _downloaded("ml-100k"):
            continue
        for name in marker.args or ["ml-100k"]:
            if name in KNOWN_SETS and KNOWN_SETS[name].own_copy():
                continue
            if not Path(os.environ.get("ICF_GYM_DATA") or os.devnull, name).exists():
                skip_or_fail_in_ci(f"{name} is not under ICF_GYM_DATA")


@pytest.fixture(scope="session")
def data_folder(_sealed_off):
    return Path(os.environ["ICF_GYM_DATA"])


@pytest.fixture(scope="session")
def task():
    return gym.make("ICF-Synthetic-v0", **SMALL).unwrapped.task


@pytest.fixture(scope="session")
def results():
    return icf_gym.compare(["random", "pop", "greedy"], splits=2, repeats=2, **SMALL)


@pytest.fixture(params=["file", "DataFrame"])
def source(request, tmp_path):
    return lambda frame: save(frame, tmp_path / "shop.csv") if request.param == "file" else frame
