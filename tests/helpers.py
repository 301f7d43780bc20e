import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import icf_gym
from icf_gym.data.scale import Scale
from icf_gym.data.synthetic import synthetic_ratings

ROOT = Path(__file__).parents[1]
STARS = Scale.between(1, 5)
RATINGS = synthetic_ratings(n_users=160, n_items=90, seed=1)
SMALL = {"dataset": RATINGS, "min_ratings": 30, "test_users": 24, "horizon": 12}


class InOrder(icf_gym.Agent):
    def act(self, allowed):
        return self.best(-np.arange(allowed.shape[1]), allowed)


def skip_or_fail_in_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def ratings_of(rows, **options):
    columns = ["user", "item", "rating", "timestamp"][: len(rows[0])]
    return icf_gym.load_ratings(pd.DataFrame(rows, columns=columns), **options)


def stars(*rows):
    """Feedback for users x slate ratings, with 0 for unrated."""
    ratings = np.array(rows, float)
    return STARS.feedback(ratings, ratings > 0)


def items_of(results, agent=None):
    """Users x steps x slate, from an agent's first run."""
    return next(run for run in results.runs if agent in (None, run.agent)).trace.items


def mean_of(results, agent, metric="hits", step=None):
    summary = results.summary(step or results.horizon, metric, oracle=True)
    return summary.set_index("agent").loc[agent, "mean"]


def run_command(*words, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "icf_gym", *map(str, words)],
        capture_output=True,
        text=True,
        cwd=cwd,
        check=False,
    )


def write_ratings(path, ratings=RATINGS):
    ratings.to_frame().to_csv(path, index=False)
    return path
