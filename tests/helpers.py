import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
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


def first_allowed(observation, info):
    return int(info["action_mask"].argmax())


class LeaveAfterMisses(gym.Wrapper):
    """Ends an episode after two misses, each of which costs half a hit."""

    def reset(self, **keywords):
        self.misses = 0
        return self.env.reset(**keywords)

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.misses += reward == 0
        return observation, reward or -0.5, terminated or self.misses == 2, truncated, info


def by_hand(env, choose, before=lambda: None, after=lambda action, info: None):
    """Mean hits, return and length of a plain loop over the environment's users."""
    totals = np.zeros(3)
    for user in env.unwrapped.user_ids:
        (observation, info), over = env.reset(options={"user": user}), False
        before()
        while not over:
            action = choose(observation, info)
            observation, reward, terminated, truncated, info = env.step(action)
            after(action, info)
            totals += np.sum(info["rating"] >= 4), reward, 1
            over = terminated or truncated
    return (totals / len(env.unwrapped.user_ids)).tolist()


def scores_of(results):
    return results.summary(results.horizon, ["hits", "return", "length"])["mean"].tolist()
