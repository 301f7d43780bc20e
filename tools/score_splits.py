"""Scores our agents under both splits, for docs/time.md. From the root: python tools/score_splits.py"""

from pathlib import Path

import pandas as pd

import icf_gym

AGENTS = ["most-liked", "trending", "buy-again", "linucb", "empirical-bayes", "exposure", "blend"]
TASKS = {
    "Movies, by user": {"dataset": "ml-latest-small", "horizon": 20},
    "Movies, by time": {"env": "ICF-MovieLens-Timeline-v0"},
    "Orders, by user": {"dataset": "online-retail", "horizon": 20},
    "Orders, by time": {"env": "ICF-Retail-v0"},
}

if __name__ == "__main__":
    summaries = [
        icf_gym.compare(AGENTS, **keywords).summary(20, "hits").assign(task=name)
        for name, keywords in TASKS.items()
    ]
    pd.concat(summaries).round(4).to_csv(Path(__file__).parents[1] / "docs/results/splits.csv", index=False)
