"""What `scorecard` gives: one table and one plot."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from icf_gym.experiments.report import Report
from icf_gym.results import tables
from icf_gym.results.episodes import against, estimated, ranked
from icf_gym.results.marks import Marks, marks_of
from icf_gym.results.plots import draw_intervals, finish, literal, new_figure
from icf_gym.results.records import ORACLE
from icf_gym.results.results import Results

FLOOR = "most-liked"
CONTROL = "(control)"
_LEADS = "Leads over the best published agent, paired by user, in each task's own metric"
_STAR = "* beats the control, a good agent without the task's skill (paired by user, Holm, p < 0.05)."
_TITLE = f"Scores from 0 ({FLOOR}) to 100 (the oracle), with 95% intervals"


class Scored(NamedTuple):
    """What is known of one task."""

    results: Results
    scores: dict[str, pd.DataFrame]
    """Each row's final scores, by split, repeat and user."""
    tests: str | None
    published: list[str]
    """The rows that are our published agents."""


class Scorecard:
    """Agents' scores on several tasks. Print it for the table.

    Attributes:
        table: task, agent, metric and step; the metric's mean, ci_low and ci_high; and the same on the common
            scale as score, score_low and score_high. That interval is of the paired lead over `most-liked`.
            `beats_control` is whether the row has a star. With `published=True`, your agents have a lead,
            lead_low and lead_high over `best_published`.
        results: Each task's `Results`, for the agents that were run.
        notes: What was left out, and why.
    """

    def __init__(self, scored: Mapping[str, Scored], notes: Sequence[str]) -> None:
        self.scored, self.notes = dict(scored), list(notes)
        self.results = {task: found.results for task, found in scored.items()}
        self.table = pd.concat([_rows(found).assign(task=task) for task, found in scored.items()])
        self.table = self.table.set_index("task").reset_index()

    def layout(self) -> pd.DataFrame:
        """Agents x tasks, best first, over the controls and the two ends of each task's scale."""
        rows = self.table.set_index(["agent", "task"])
        texts = [tables.with_interval(row.score, row.score_high, 0) for row in rows.itertuples()]
        stars = np.where(rows["beats_control"], "*", "")
        cells = pd.Series(np.char.add(texts, stars), rows.index).unstack()
        ends = rows["mean"].map("{:.1f}".format).unstack().loc[[FLOOR, ORACLE]]
        ends = ends + " " + rows["metric"].xs(ORACLE)
        laid_out = pd.concat([cells.loc[self._ranking()], ends.set_axis(["0 is", "100 is"])])
        return laid_out[list(self.results)].fillna("").rename_axis("agent")

    def to_latex(self) -> str:
        """`layout` as a booktabs tabular. The best is bold, and a dagger is significantly behind it."""
        return tables.latex(self.layout(), self._marks())

    def plot(self, agents: Sequence[str] | None = None) -> Figure:
        """A panel for each task, with the scores of all or some `agents`."""
        from matplotlib import pyplot

        return self._draw(pyplot.figure(layout="constrained"), agents)

    def report(self) -> Report:
        figures = {"scorecard": self._draw(new_figure(), None)}
        return Report(self.table, self._layouts(), figures, self._legend("- "), marks={_TITLE: self._marks()})

    def __repr__(self) -> str:
        return repr(Report(self.table, self._layouts(), {}, self._legend()))

    def _repr_html_(self) -> str:
        *first, (title, last) = self._layouts().items()
        parts = [tables.html(table, caption, "") for caption, table in first]
        return "".join([*parts, tables.html(last, title, self._legend())])

    def _layouts(self) -> dict[str, pd.DataFrame]:
        layouts = {_TITLE: self.layout()}
        if "lead" in self.table:
            leads: dict[str, dict[str, str]] = {}
            for row in self.table.dropna(subset="lead").itertuples():
                cell = tables.with_interval(row.lead, row.lead_high, tables.DECIMALS[row.metric])
                leads.setdefault(row.task, {})[row.agent] = f"{cell} over {row.best_published}"
            layouts[_LEADS] = pd.DataFrame(leads).fillna("").rename_axis("agent")
        return layouts

    def _marks(self) -> Marks:
        marks: Marks = {}
        for task, found in self.scored.items():
            agents = {agent: rows for agent, rows in found.scores.items() if agent not in (CONTROL, ORACLE)}
            marks |= marks_of(task, agents)
        return {(agent, task): mark for (agent, task), mark in marks.items() if agent != FLOOR}

    def _legend(self, bullet: str = "") -> str:
        lines = [_STAR] if CONTROL in self._ranking() else []
        for task, found in self.scored.items():
            subject = f"{task} tests {found.tests}." if found.tests else f"{task} is a task of yours."
            among = ", of the agents that were run" if found.published else ""
            verdict = " ".join(found.results.verdict().splitlines())
            lines.append(f"{subject} In {found.results.setup['headline']}{among}: {verdict}")
        return "\n".join(bullet + line for line in [*lines, *self.notes])

    def _ranking(self) -> list[str]:
        means = self.table.groupby("agent")["score"].mean().drop([FLOOR, ORACLE])
        return sorted(means.sort_values(ascending=False).index, key=lambda agent: agent == CONTROL)

    def _draw(self, figure: Figure, agents: Sequence[str] | None) -> Figure:
        agents = agents or self._ranking() or [FLOOR]
        n_columns = min(4, len(self.results))
        n_rows = math.ceil(len(self.results) / n_columns)
        figure.set_size_inches(1.6 + 2.4 * n_columns, n_rows * (1.1 + 0.2 * len(agents)))
        panels = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
        for ax, (task, rows) in zip(panels, self.table.groupby("task", sort=False), strict=False):
            scores = rows.set_index("agent")[["score", "score_low", "score_high"]].reindex(agents)
            draw_intervals(ax, agents, scores.set_axis(["mean", "ci_low", "ci_high"], axis=1))
            ax.axvline(0, color="grey", linewidth=1)
            title = [task, *textwrap.wrap(self.scored[task].tests or "", 34)]
            ax.set_title(literal("\n".join(title)), fontsize="small")
            finish(ax, "", "")
        for ax in panels[len(self.results) :]:
            ax.set_visible(False)
        figure.supxlabel(_TITLE, fontsize="medium")
        return figure


def _rows(found: Scored) -> pd.DataFrame:
    scores, results = found.scores, found.results
    names = {"metric": results.setup["headline"], "step": results.horizon}
    means = [pd.DataFrame(names | estimated(values).interval(), [agent]) for agent, values in scores.items()]
    rows = pd.concat(means).rename_axis("agent")
    for agent, values in scores.items():
        if values.index.get_level_values("repeat").any():
            rows.loc[agent, "repeat_sd"] = values.groupby("repeat").mean().std().item()
    low, high = rows.loc[[FLOOR, ORACLE], "mean"]
    unit = 100 / (high - low) if high > low else np.nan
    over_floor = against(scores, FLOOR).drop(ORACLE)
    rows["score"] = unit * (rows["mean"] - low)
    rows["score_low"], rows["score_high"] = unit * over_floor["ci_low"], unit * over_floor["ci_high"]
    rows["beats_control"] = rows.index.isin(_ahead_of_control(scores))
    if found.published:
        rows = rows.join(_leads(scores, found.published))
    return rows.reset_index()


def _ahead_of_control(scores: Mapping[str, pd.DataFrame]) -> list[str]:
    if CONTROL not in scores:
        return []
    agents = {agent: values for agent, values in scores.items() if agent != ORACLE}
    return list(against(agents, CONTROL).query("significant and difference > 0").index)


def _leads(scores: Mapping[str, pd.DataFrame], published: Sequence[str]) -> pd.DataFrame:
    """How far the user's own agents are ahead of the best of ours."""
    best = ranked({agent: scores[agent] for agent in published})[0]
    theirs = [agent for agent in scores if agent not in (*published, CONTROL, ORACLE)]
    if not theirs:
        return pd.DataFrame()
    tests = against({agent: scores[agent] for agent in [best, *theirs]}, best)
    leads = tests[["difference", "ci_low", "ci_high"]].set_axis(["lead", "lead_low", "lead_high"], axis=1)
    return leads.assign(best_published=best)
