"""Each run of a user's code starts from the state that the caller left."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import icf_gym
from helpers import SMALL
from icf_gym import AgentError, InputError
from icf_gym.evaluation import scheduling

STATE = {"item": 0}
LOCK = threading.Lock()


@pytest.fixture
def without_forks(monkeypatch):
    monkeypatch.setattr(scheduling, "can_fork", lambda: False)


class Counting(icf_gym.Agent):
    resets = 0

    def reset(self, n_users, rng):
        Counting.resets += 1
        STATE["item"] += 1

    def act(self, allowed):
        return np.full((len(allowed), 1), STATE["item"] + Counting.resets)


def first_items(agent, **keywords):
    return [run.trace.items[0, 0, 0] for run in icf_gym.compare([agent], **SMALL, **keywords).runs]


@pytest.mark.slow
@pytest.mark.parametrize(("forks", "n_jobs"), [(True, 1), (True, 2), (False, 1), (False, 2)])
def test_globals_and_class_attributes_start_as_the_caller_left_them(forks, n_jobs, monkeypatch, request):
    if not forks:
        request.getfixturevalue("without_forks")
    monkeypatch.setitem(STATE, "item", 10)
    monkeypatch.setattr(Counting, "resets", 20)
    assert first_items(Counting, repeats=2, n_jobs=n_jobs) == [32, 32]
    assert (STATE["item"], Counting.resets) == (10, 20)


def test_a_single_run_stays_in_this_process_and_plays_a_copy():
    here, calls = os.getpid(), []

    def function(observation, info):
        calls.append(None)
        return int(os.getpid() == here)

    assert first_items(function, n_jobs=2) == [1]
    assert first_items(function, repeats=2) == [0, 0]
    assert not calls


def locking(observation, info):
    with LOCK:
        return 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs forks")
def test_what_cannot_be_pickled_works_in_a_fork():
    assert first_items(locking, repeats=2) == [3, 3]


@pytest.mark.slow
def test_what_cannot_be_sent_is_refused_with_a_remedy(without_forks):
    def with_its_own_lock(observation, info):
        with threading.Lock():
            return 3

    with pytest.raises(InputError, match="inside the function"):
        first_items(locking, repeats=2)
    assert first_items(with_its_own_lock, repeats=2) == [3, 3]


def test_a_process_that_dies_fails_only_its_own_agent():
    with pytest.raises(AgentError, match="without a result") as caught:
        icf_gym.compare(["pop", lambda *_: os._exit(1)], repeats=2, **SMALL)
    assert list(caught.value.results.agents) == ["pop"]


SCRIPT = """
import icf_gym

def recipe(task):
    print("trained", flush=True)
    import torch
    item = int(torch.randint(90, ()))
    return lambda *_: item

def first():
    return icf_gym.compare([icf_gym.Recipe(recipe)], "ICF-Synthetic-v0", horizon=1).runs[0].trace.items.max()

assert first() == first()
icf_gym.compare([icf_gym.Recipe(recipe)], "ICF-Synthetic-v0", horizon=1, repeats=2, n_jobs=2)
"""


@pytest.mark.slow
def test_a_script_without_a_guard_that_imports_torch_late_is_seeded_and_run_once(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    run = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, check=True)
    assert run.stdout.count("trained") == 4
