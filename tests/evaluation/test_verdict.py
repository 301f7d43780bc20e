import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icf_gym
from helpers import SMALL
from icf_gym.results.metrics import METRICS
from icf_gym.results.verdict import verdict

NOISE = np.random.default_rng(0).normal(size=(4, 50))
NOISE -= NOISE.mean(axis=1, keepdims=True)


def said(metric="hits", by_time=False, **values):
    def frame(scores):
        index = pd.MultiIndex.from_product([[0], [0], range(len(scores))], names=["split", "repeat", "user"])
        return pd.DataFrame({20: scores}, index)

    baselines = {name: name for name in ("pop", "trending") if name in values}
    return verdict({agent: frame(v) for agent, v in values.items()}, baselines, METRICS[metric], by_time)


def test_a_win_is_over_the_best_baseline_with_an_interval_widened_for_the_choice():
    half_width = stats.t.ppf(1 - 0.025 / 2, 49) * stats.sem(NOISE[2] - NOISE[1])
    found = said(pop=NOISE[0], trending=NOISE[1] + 1, mine=NOISE[2] + 3, other=NOISE[3])
    assert found == f"`mine` beats the best simple baseline, `trending`, by 2.00 ± {half_width:.2f}."


def test_a_win_must_be_clear_against_every_baseline():
    found = said(pop=NOISE[0] * 9, trending=NOISE[1] + 0.1, mine=NOISE[1] + 0.2)
    assert found.startswith("Nothing clearly beats `pop`: `mine` leads it by 0.20")


@pytest.mark.slow
def test_the_best_of_many_equal_agents_seldom_wins():
    rng, n_wins, n_naive_wins = np.random.default_rng(1), 0, 0
    for _ in range(40):
        agents = {f"agent{n}": rng.normal(size=30) for n in range(12)}
        n_wins += "beats the best" in said(pop=np.zeros(30), **agents)
        n_naive_wins += any(
            stats.ttest_1samp(v, 0, alternative="greater")[1] < 0.025 for v in agents.values()
        )
    assert n_wins <= 3 < n_naive_wins


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"pop": NOISE[0] + 2, "mine": NOISE[1]}, "Nothing beats `pop`: `mine` trails it by 2.00 ±"),
        ({"pop": NOISE[0], "mine": NOISE[0]}, "`mine` ties with it"),
        ({"pop": NOISE[0] + 2, "mine": NOISE[1], "metric": "regret"}, "`mine` beats the best"),
        ({"a": NOISE[0], "b": NOISE[1] + 2}, "`b` beats the next best, `a`, by 2.00"),
        ({"a": NOISE[0], "b": NOISE[1]}, "Add `most-liked`"),
        ({"pop": NOISE[0], "trending": NOISE[1] + 2}, "`trending` beats the next best, `pop`"),
        ({"trending": NOISE[0], "by_time": True}, "two agents or more.\nAdd `buy-again` to"),
        ({"pop": [1.0], "mine": [5.0]}, "too few users"),
        ({"pop": [np.nan] * 2, "mine": [np.nan] * 2}, "two agents or more"),
    ],
)
def test_every_case_has_its_words(values, words):
    assert words in said(**values)


def test_baselines_are_known_by_what_they_are_and_labels_stay_text():
    def pop(observation, info):
        return int(np.flatnonzero(info["action_mask"])[-1])

    results = icf_gym.compare({"<i>": "most-liked", "pop": "random", "trending": pop}, **SMALL)
    assert results.verdict().startswith("Nothing beats `<i>`")
    assert results.verdict() in str(results)
    assert "Nothing beats `&lt;i&gt;`" in results._repr_html_()
    assert results.verdict("recall", 3) != results.verdict()
