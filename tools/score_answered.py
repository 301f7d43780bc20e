"""Checks candidates="answered" against complete answers. From the root: python tools/score_answered.py"""

from pathlib import Path

import pandas as pd

import icf_gym

AGENTS = ["random", "pop", "most-liked", "linucb", "thompson", "empirical-bayes", "exposure", "voi"]
N_USERS, SHARE_KEPT, HORIZON = 3000, 0.3, 10

if __name__ == "__main__":
    rows = icf_gym.load_ratings("jester").to_frame()
    counts = rows["user"].value_counts().sort_index()
    complete = rows[rows["user"].isin(counts.index[counts == 100][:N_USERS])]
    hidden = complete.sample(frac=SHARE_KEPT, random_state=0)
    tasks = {
        "All answers": {"dataset": complete},
        "30% of them, answered": {"dataset": hidden, "candidates": "answered"},
        "30% of them, replay": {"dataset": hidden},
    }
    shared = {"rating_scale": (-10, 10), "min_ratings": 1, "test_users": 1000, "horizon": HORIZON}
    summaries = [
        icf_gym.compare(AGENTS, **shared, **keywords).summary(HORIZON, "hits").assign(task=name)
        for name, keywords in tasks.items()
    ]
    pd.concat(summaries).round(4).to_csv(Path(__file__).parents[1] / "docs/results/answered.csv", index=False)
