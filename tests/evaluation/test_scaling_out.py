"""Processes, clusters and resuming change nothing in the results."""

import os
import subprocess
import sys

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import icf_gym
from helpers import ROOT, SMALL, run_command, write_ratings
from icf_agents import Random
from icf_gym import AgentError, InputError, Results

AGENTS = ["random", "linucb", "thompson", "empirical-bayes"]
KEYWORDS = SMALL | {"splits": 2, "repeats": 2}


class Fragile(Random):
    """Logs each fit, and kills the comparison or raises when told to."""

    version = 1

    def fit(self, task):
        super().fit(task)
        with open(os.environ["FITS"], "a") as log:  # noqa: PTH123
            log.write(".")
            if os.environ.get("FATE") == "killed" and log.tell() == 3:
                os.kill(int(os.environ["CALLER"]), 9)
                os._exit(9)
        if os.environ.get("FATE") == "fails":
            raise OSError("out of luck")


@pytest.fixture(scope="module")
def expected():
    return icf_gym.compare(AGENTS, **KEYWORDS).steps()


@pytest.fixture
def fits(tmp_path, monkeypatch):
    monkeypatch.setenv("FITS", str(tmp_path / "fits"))
    return tmp_path / "fits"


@pytest.mark.slow
def test_two_processes(expected):
    pd.testing.assert_frame_equal(icf_gym.compare(AGENTS, n_jobs=2, **KEYWORDS).steps(), expected)


@pytest.mark.slow
def test_a_dask_cluster_without_the_data_or_the_cache(expected, tmp_path):
    (tmp_path / "here").mkdir()
    write_ratings(tmp_path / "here/shop.csv")
    elsewhere = {"ICF_GYM_CACHE": os.devnull, "ICF_GYM_DATA": os.devnull}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, env=elsewhere) as cluster,
        Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            pd.testing.assert_frame_equal(icf_gym.compare(AGENTS, n_jobs=-1, **KEYWORDS).steps(), expected)
        n_done = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        assert n_done >= 16
        # The workers run in another folder, where the relative path means nothing.
        options = "--dataset shop.csv --min-ratings 30 --test-users 24 --horizon 12"
        options += " --splits 2 --repeats 2 --out run"
        done = run_command(
            "compare",
            *AGENTS,
            *options.split(),
            "--scheduler",
            cluster.scheduler_address,
            cwd=tmp_path / "here",
        )
        assert done.returncode == 0, done.stderr
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= n_done + 16
    pd.testing.assert_frame_equal(Results.load(tmp_path / "here/run").steps(), expected)


@pytest.mark.slow
def test_a_killed_run_resumes(tmp_path, fits):
    script = "import icf_gym, sys; from test_scaling_out import *;"
    script += "os.environ['CALLER'] = str(os.getpid());"
    script += "icf_gym.compare([Fragile()], out=sys.argv[1], **KEYWORDS)"
    folders = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "tests/evaluation")])
    killed = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "run"],
        env=os.environ | {"FATE": "killed", "PYTHONPATH": folders},
        check=False,
    )
    assert killed.returncode in (9, -9)
    fits.unlink()
    resumed = icf_gym.compare([Fragile()], out=tmp_path / "run", **KEYWORDS)
    assert fits.read_text() == ".."
    pd.testing.assert_frame_equal(resumed.steps(), icf_gym.compare([Fragile()], **KEYWORDS).steps())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fits", "run"]


def test_a_failure_keeps_the_others_on_disk_and_a_rerun_adds_to_them(tmp_path, fits, monkeypatch):
    monkeypatch.setenv("FATE", "fails")
    with pytest.raises(AgentError, match="out of luck"):
        icf_gym.compare([Fragile(), "pop"], out=tmp_path / "run", **SMALL)
    assert Results.load(tmp_path / "run").agents == ["pop"]
    monkeypatch.delenv("FATE")
    icf_gym.compare([Fragile()], out=tmp_path / "run", **SMALL)
    assert Results.load(tmp_path / "run").agents == ["Fragile", "pop"]


@pytest.mark.parametrize(
    "change", [{"horizon": 5}, {"seed": 1}, {"splits": 2}, {"agents": {"pop": "random"}}]
)
def test_other_settings_are_refused(change, tmp_path):
    keywords = SMALL | {"agents": ["pop"], "out": tmp_path / "run"}
    icf_gym.compare(**keywords)
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(InputError, match="other settings"):
        icf_gym.compare(**keywords | change)
    assert (tmp_path / "run").read_bytes() == before
