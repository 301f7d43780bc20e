"""Which cells of a LaTeX table are the best, and which are significantly behind."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from icf_gym.results.episodes import against, ranked
from icf_gym.results.metrics import AnyMetric, metric_of, name_of

if TYPE_CHECKING:
    from icf_gym.results.results import Results

Marks = dict[tuple[str, str], str]
"""For a row and a column, the LaTeX to put round the cell, which goes in place of %s."""
BEST, BEHIND = r"\textbf{%s}", r"%s$^\dagger$"
LEGEND = "Bold is the best agent. A dagger is significantly behind it (paired by user, Holm, p < 0.05)."


def marks_of(column: str, scores: Mapping[str, pd.DataFrame]) -> Marks:
    """From each agent's episodes at one step, where more is better. All that tie for the best are bold."""
    agents = ranked(scores)
    if len(agents) < 2:
        return {}
    tests = against({agent: scores[agent] for agent in agents}, agents[0])
    behind = tests.query("significant and difference < 0").index
    means = pd.Series({agent: scores[agent].mean(axis=None) for agent in agents}).round(12)
    level = means.index[means == means.iloc[0]]
    return {(agent, column): BEHIND for agent in behind} | {(agent, column): BEST for agent in level}


def marks_in(results: "Results", metric: AnyMetric | None, steps: list[int], prefix: str = "") -> Marks:
    """For `Results.table`, whose columns' names may have been given a `prefix`."""
    metric = metric or results.headline
    sign = 1 if metric_of(metric).higher_is_better else -1
    episodes = {agent: sign * results.episodes(agent, metric, steps) for agent in results.agents}
    marks: Marks = {}
    for step in steps:
        scores = {agent: values[[step]] for agent, values in episodes.items()}
        marks |= marks_of(f"{prefix}{name_of(metric)}@{step}", scores)
    return marks
