"""ICF Figure 2: hits against the amount of exploration, at a short and a long horizon."""

import pandas as pd
from matplotlib.figure import Figure

from icf_gym.agent.registry import construct
from icf_gym.experiments.bench import COLD_START, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import layout
from icf_gym.results.plots import draw_band, finish, new_figure

SWEEPS = {
    "linucb": ("alpha", [0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8]),
    "epsilon-greedy": ("epsilon", [0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4]),
}
_NOTE = "Means over the test users, with 95% intervals. No setting is chosen from this table."


def run(bench: Bench) -> Report:
    base = bench.papers_agents(SWEEPS, "cold-start", COLD_START)
    swept = {
        f"{name}:{setting}={value}": (name, {setting: value})
        for name, (setting, values) in SWEEPS.items()
        for value in values
    }
    agents = {
        label: construct(type(base[name]), base[name].settings() | change)
        for label, (name, change) in swept.items()
    }
    results = bench.compare(agents, COLD_START)
    # Neither agent plans for the horizon, so a short episode is the start of a long one.
    summary = results.summary([min(20, results.horizon), results.horizon], "hits")
    settings = pd.DataFrame([{"agent": swept[label][0], **swept[label][1]} for label in summary["agent"]])
    table = summary.assign(**settings)
    return Report(table, {"Hits against exploration": layout(summary)}, {"sweep": _figure(table)}, _NOTE)


def _figure(table: pd.DataFrame) -> Figure:
    figure = new_figure(8, 5.6)
    panels = figure.subplots(table["step"].nunique(), len(SWEEPS), squeeze=False)
    for row, (step, at_step) in zip(panels, table.groupby("step"), strict=True):
        for number, (ax, (name, (setting, values))) in enumerate(zip(row, SWEEPS.items(), strict=True)):
            rows = at_step[at_step["agent"] == name]
            draw_band(ax, range(len(values)), rows, number, name, marker="o", markersize=4)
            ax.set_xticks(range(len(values)), [f"{value:g}" for value in values])
            ax.set_title(f"{name}, horizon {step}", fontsize="medium")
            finish(ax, setting, f"Hits at step {step}")
    return figure
