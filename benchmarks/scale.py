"""Time and memory up to Netflix's size, and with a very large catalogue. It needs 6 GB of scratch disk."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import icf_gym
from benchmarks import generated
from benchmarks.measuring import in_fresh_process, seconds, show

NETFLIX_USERS, NETFLIX_ITEMS = 480_189, 17_770
AGENTS = ("linucb", "empirical-bayes", "exposure")


def load(path: Path) -> float:
    return seconds(lambda: icf_gym.load_ratings(path))


def compare(path: Path, agent: str) -> float:
    return seconds(lambda: icf_gym.compare([agent], dataset=path))


def main() -> None:
    shapes = [(NETFLIX_USERS * millions // 100, NETFLIX_ITEMS, millions * 10**6) for millions in (1, 10, 100)]
    rows = []
    for shape in [*shapes, (20_000, 300_000, 4 * 10**6)]:
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, ICF_GYM_CACHE=folder):
            path = Path(folder, "combined_data_1.txt")
            generated.write_netflix(path, *shape)
            measured = [in_fresh_process(load, path), in_fresh_process(load, path)]
            measured += [in_fresh_process(compare, path, agent) for agent in AGENTS]
            ratings = icf_gym.load_ratings(path)
            sizes = [f"{size:,}" for size in (len(ratings), ratings.n_users, ratings.n_items)]
            rows.append([*sizes, *(f"{time:.1f} s, {peak / 1024:.2f} GB" for time, peak in measured)])
    show(
        "Size: wall time and peak memory",
        ["ratings", "users", "items", "first load", "reopening", *AGENTS],
        rows,
    )
