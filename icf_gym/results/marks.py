"""Which cells of a LaTeX table are the best, and which are significantly behind."""

from collections.abc import Mapping

import pandas as pd

from icf_gym.results.episodes import against

Marks = Mapping[tuple[str, str], str]
"""For a row and a column, the LaTeX to put round the cell, which goes in place of %s."""
BEST, BEHIND = r"\textbf{%s}", r"%s$^\dagger$"
LEGEND = "Bold is the best agent. A dagger is significantly behind it (paired by user, Holm, p < 0.05)."


def best_of(scores: Mapping[str, pd.DataFrame]) -> str:
    return max(scores, key=lambda agent: scores[agent].mean(axis=None))


def marks_of(column: str, scores: Mapping[str, pd.DataFrame]) -> dict[tuple[str, str], str]:
    """From each agent's episodes at one step, where more is better. All that tie for the best are bold."""
    scores = {agent: values for agent, values in scores.items() if values.notna().any(axis=None)}
    if len(scores) < 2:
        return {}
    best = best_of(scores)
    behind = against(scores, best).query("significant and difference < 0").index
    means = pd.Series({agent: values.mean(axis=None) for agent, values in scores.items()}).round(12)
    level = means.index[means == means[best]]
    return {(agent, column): BEHIND for agent in behind} | {(agent, column): BEST for agent in level}
