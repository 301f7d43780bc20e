"""How long users wait for single things, on MovieLens 100K."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from statistics import median

import icf_gym
from benchmarks.measuring import seconds, show
from icf_gym.isolation import one_thread
from icf_gym.models import Matchbox


def in_new_interpreter(set_up: str, statement: str) -> float:
    script = (
        f"import time; {set_up}; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script]))


def command(*words: str) -> float:
    return seconds(
        lambda: subprocess.run([sys.executable, "-m", "icf_gym", *words], capture_output=True, check=True)
    )


def main() -> None:
    ratings = icf_gym.load_ratings("ml-100k")
    answers = {item: 1 + item % 5 for item in range(1, 51)}
    linucb, voi = icf_gym.fit("linucb", ratings), icf_gym.fit("voi", ratings)
    waits: dict[str, tuple[Callable[[], float], int]] = {
        "import icf_gym, beyond Gymnasium": (
            partial(in_new_interpreter, "import gymnasium", "import icf_gym"),
            5,
        ),
        "a cached gym.make": (
            partial(in_new_interpreter, "import gymnasium", "gymnasium.make('icf_gym:ICF-MovieLens-v0')"),
            5,
        ),
        "icf-gym --help": (partial(command, "--help"), 5),
        "icf-gym compare": (partial(command, "compare"), 3),
        "fitting Matchbox": (partial(seconds, lambda: Matchbox().fit(ratings)), 3),
        "recommend, linucb, 50 answers": (partial(seconds, lambda: linucb.recommend(answers)), 101),
        "recommend, voi, 50 answers, a slate of 5": (partial(seconds, lambda: voi.recommend(answers)), 21),
    }
    with one_thread():
        rows = [(name, 1000 * median(wait() for _ in range(n))) for name, (wait, n) in waits.items()]
    show("Median waits", ["what", "ms"], rows)
