"""What `scorecard` gives: one table and one plot."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from icf_gym.experiments.report import Report
from icf_gym.results import tables
from icf_gym.results.results import ORACLE, Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FLOOR = "most-liked"
_TITLE = f"Scores from 0 ({FLOOR}) to 100 (the oracle), with 95% intervals"


class Scorecard:
    """Agents' scores on several tasks. Print it for the table.

    Attributes:
        table: task, agent, metric and step; the metric's mean, ci_low and ci_high; and the same on the common
            scale as score, score_low and score_high. That interval is of the paired lead over `most-liked`.
        results: Each task's `Results`.
        notes: What was left out, and why.
    """

    def __init__(
        self, results: Mapping[str, Results], tests: Mapping[str, str], notes: Sequence[str]
    ) -> None:
        self.results, self._tests, self.notes = dict(results), tests, list(notes)
        self.table = pd.concat([_scaled(found).assign(task=task) for task, found in results.items()])
        self.table = self.table.set_index("task").reset_index()

    def layout(self) -> pd.DataFrame:
        """Agents x tasks, best first, over the two ends of each task's scale in its own metric."""
        rows = self.table.set_index(["agent", "task"])
        texts = [tables.with_interval(row.score, row.score_high, 0) for row in rows.itertuples()]
        cells = pd.Series(texts, rows.index).unstack()
        ends = rows["mean"].map("{:.1f}".format).unstack().loc[[FLOOR, ORACLE]]
        ends = ends + " " + rows["metric"].xs(ORACLE)
        laid_out = pd.concat([cells.loc[self._ranking()], ends.set_axis(["0 is", "100 is"])])
        return laid_out[list(self.results)].fillna("").rename_axis("agent")

    def plot(self, agents: Sequence[str] | None = None) -> "Figure":
        """A panel for each task, with the scores of all or some `agents`."""
        from matplotlib import pyplot

        return self._draw(pyplot.figure(layout="constrained"), agents)

    def report(self) -> Report:
        from icf_gym.results.plots import new_figure

        figures = {"scorecard": self._draw(new_figure(), None)}
        return Report(self.table, {_TITLE: self.layout()}, figures, self._legend("- "))

    def __repr__(self) -> str:
        return f"{_TITLE}\n\n{tables.text(self.layout())}\n\n{self._legend()}"

    def _repr_html_(self) -> str:
        return tables.html(self.layout(), _TITLE, self._legend())

    def _legend(self, bullet: str = "") -> str:
        lines = []
        for task, results in self.results.items():
            verdict = " ".join(results.verdict().splitlines())
            lines.append(f"{task} tests {self._tests[task]}. In {results.setup['headline']}: {verdict}")
        return "\n".join(bullet + line for line in [*lines, *self.notes])

    def _ranking(self) -> list[str]:
        means = self.table.groupby("agent")["score"].mean().drop([FLOOR, ORACLE])
        return list(means.sort_values(ascending=False).index)

    def _draw(self, figure: "Figure", agents: Sequence[str] | None) -> "Figure":
        from icf_gym.results.plots import draw_intervals, finish

        agents = agents or self._ranking() or [FLOOR]
        n_columns = min(4, len(self.results))
        n_rows = math.ceil(len(self.results) / n_columns)
        figure.set_size_inches(1.6 + 2.4 * n_columns, n_rows * (1.1 + 0.2 * len(agents)))
        panels = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
        for ax, (task, rows) in zip(panels, self.table.groupby("task", sort=False), strict=False):
            scores = rows.set_index("agent")[["score", "score_low", "score_high"]].reindex(agents)
            draw_intervals(ax, agents, scores.set_axis(["mean", "ci_low", "ci_high"], axis=1))
            ax.axvline(0, color="grey", linewidth=1)
            ax.set_title(f"{task}\n{self._tests[task]}", fontsize="small")
            finish(ax, "", "")
        for ax in panels[len(self.results) :]:
            ax.set_visible(False)
        figure.supxlabel(_TITLE, fontsize="medium")
        return figure


def _scaled(results: Results) -> pd.DataFrame:
    metric = results.setup["headline"]
    rows = results.summary(results.horizon, metric, oracle=True).set_index("agent")
    low, high = rows.loc[[FLOOR, ORACLE], "mean"]
    unit = 100 / (high - low) if high > low else np.nan
    rows["score"] = unit * (rows["mean"] - low)
    rows[["score_low", "score_high"]] = np.nan
    if len(results.agents) > 1:
        leads = results.significance(FLOOR, results.horizon, metric).set_index("agent")
        rows["score_low"], rows["score_high"] = unit * leads["ci_low"], unit * leads["ci_high"]
    return rows.reset_index()
