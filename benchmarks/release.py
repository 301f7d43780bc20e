"""This code against release 0.2.0, which it takes from the repository's history."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import show

ROOT = Path(__file__).parents[1]
RELEASE = "4a1a079"

_SET_UP = """
import gymnasium as gym, icf_gym
from benchmarks import generated
from benchmarks.measuring import seconds
from benchmarks.stepping import vector_rate
from icf_gym.isolation import one_thread
from icf_gym.models import Exposure

ID = "ICF-MovieLens-v0"
TASKS = ["cold-start", "drift", "slates", "boredom", "jester"]

def fitting(dataset):
    task = gym.make(ID, dataset=dataset).unwrapped.task
    with one_thread():
        return seconds(lambda: task.fit(Exposure()))

def scoring(*tasks, **keywords):
    return seconds(lambda: icf_gym.scorecard(["voi:model=exposure"], tasks=[*TASKS, *tasks], **keywords))

def million_steps(**keywords):
    env = gym.make_vec(ID, 200, dataset=generated.frame(2_400, 17_770, 500_000), **keywords)
    return 1e6 / max(vector_rate(env) for _ in range(3))
"""
# Each row: the release's statement, ours, and how many times as fast we mean to be.
ROWS = {
    "exposure's fit, ml-100k": ("fitting('ml-100k')", "fitting('ml-100k')", 2),
    "exposure's fit, ml-latest-small": ("fitting('ml-latest-small')", "fitting('ml-latest-small')", 2),
    "its seven tasks, for voi:model=exposure": (
        "scoring('onboarding', 'new-items')",
        "scoring('ICF-MovieLens-Onboarding-v0', 'ICF-MovieLens-NewItems-v0', controls=False)",
        3,
    ),
    "a million vector steps on 17,770 items, ours with copy=False": (
        "million_steps()",
        "million_steps(copy=False)",
        5,
    ),
}


def seconds_in(tree: Path, statement: str) -> float:
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(tree), str(tree / "agents")])}
    script = f"{_SET_UP}\nprint({statement})"
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=tree, env=variables))


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for name, (released, ours, least) in ROWS.items():
            then, now = seconds_in(Path(folder), released), seconds_in(ROOT, ours)
            rows.append((name, then, now, then / now, least))
    show("Against release 0.2.0", ["what", "then (s)", "now (s)", "ratio", "at least"], rows)
