"""Scores beside the paper's, tested against greedy, and laid out as the papers lay them out."""

import tomllib
from collections.abc import Iterable, Sequence
from importlib import resources

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from icf_gym.results import tables
from icf_gym.results.plots import new_figure
from icf_gym.results.results import Results

BASELINE = "greedy"
NOTE = (
    "Means with 95% intervals, and any figure that the paper has in brackets. "
    "* marks a difference from greedy, either way (Wilcoxon signed-rank test, Holm's correction, p < 0.05). "
    "The improvement is that of the best other agent."
)
_KEYS = ["agent", "metric", "step"]


def published(experiment: str, data: str) -> pd.DataFrame:
    """agent, metric, step and paper; no rows where the paper didn't run this experiment on this data."""
    everything = tomllib.loads(resources.files(__package__).joinpath("published.toml").read_text("utf-8"))
    rows = [
        (agent, metric, step, value)
        for metric, table in everything.get(experiment, {}).get(data, {}).items()
        for agent, values in table.items()
        if agent != "steps"
        for step, value in zip(table["steps"], values, strict=True)
    ]
    return pd.DataFrame(rows, columns=[*_KEYS, "paper"]).astype({"step": int, "paper": float})


def scores(
    results: Results, metrics: Sequence[str], steps: Iterable[int], paper: pd.DataFrame
) -> pd.DataFrame:
    """The summary at those `steps` that the horizon allows, with `paper` and the test against greedy."""
    steps = [step for step in steps if step < results.horizon] + [results.horizon]
    table = results.summary(steps, metrics).merge(paper, how="left", on=_KEYS)
    tests = results.significance(BASELINE, steps, metrics)
    tests = tests.rename(columns={"ci_low": "difference_low", "ci_high": "difference_high"})
    table = table.merge(tests, how="left", on=_KEYS)
    baseline = table["mean"] - table["difference"]
    return table.assign(improvement=table["difference"] / baseline.where(baseline > 0))


def layout(table: pd.DataFrame) -> pd.DataFrame:
    """A row per agent and a column per metric and step, over the improvement on greedy and its p-value."""
    columns = {}
    for (metric, step), rows in table.groupby(["metric", "step"], sort=False):
        cells = {row.agent: _cell(row) for row in rows.itertuples()}
        if "difference" in rows and rows["difference"].notna().any():
            best = rows.loc[rows["difference"].idxmax()]
            improvement = f"{best.improvement:.1%}{_mark(best)}"
            cells["improvement"] = "" if np.isnan(best.improvement) else improvement
            cells["its p"] = f"{best.p_holm:.2g}"
        columns[f"{metric}@{step}"] = pd.Series(cells)
    return pd.concat(columns, axis=1).rename_axis("agent")


def layouts_by_metric(table: pd.DataFrame, title: str) -> dict[str, pd.DataFrame]:
    layouts = {f"{title}: {metric}": layout(rows) for metric, rows in table.groupby("metric", sort=False)}
    return layouts | {"Hits less greedy's at the last step, paired by user": tests_layout(table)}


def tests_layout(table: pd.DataFrame) -> pd.DataFrame:
    """Each agent's paired lead over greedy in the first metric at the last step, with the test's result."""
    rows = table[(table["metric"] == table["metric"].iloc[0]) & (table["step"] == table["step"].max())]
    rows = rows.dropna(subset="difference").set_index("agent")
    decimals = tables.DECIMALS[table["metric"].iloc[0]]
    leads = [tables.with_interval(row.difference, row.difference_high, decimals) for row in rows.itertuples()]
    return rows[["p_value", "p_holm"]].map("{:.2g}".format).assign(lead=leads)[["lead", "p_value", "p_holm"]]


def curves(results: Results, metric: str, baseline: str | None = None, hidden: Sequence[str] = ()) -> Figure:
    figure = new_figure()
    shown = [agent for agent in results.agents if agent not in hidden]
    results.plot(metric, figure.subplots(), baseline, shown)
    return figure


def _cell(row: pd.Series) -> str:
    ours = tables.with_interval(row.mean, row.ci_high, tables.DECIMALS.get(row.metric, 3)) + _mark(row)
    return ours if np.isnan(getattr(row, "paper", np.nan)) else f"{ours} ({row.paper:g})"


def _mark(row: pd.Series) -> str:
    return "*" if getattr(row, "p_holm", 1) < 0.05 else ""
