"""Every agent with its defaults, on cold start, drift and slates, with what it costs."""

import pandas as pd

from icf_gym.experiments.bench import COLD_START, DRIFT, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import curves
from icf_gym.results import tables
from icf_gym.results.results import ORACLE

AGENTS = (
    *("nicf", "ppo", "dqn", "voi"),  # the slowest first, so that the cores finish together
    *("empirical-bayes", "linucb", "greedy", "most-liked", "pop", "random"),
    *("glm-linear", "glm-sigmoid", "thompson", "epsilon-greedy", "interview", "active-learning"),
)
_DRAWN = ("empirical-bayes", "linucb", "most-liked", "pop", "random", "ppo", "nicf")
_NOTE = (
    "Means over the test users, with 95% intervals. Users differ far more than agents do, so paired tests "
    "tell much smaller gaps apart. The costs are those of the cold-start run, on one thread. "
    "Made by: icf-gym reproduce all-agents --out FOLDER"
)


def run(bench: Bench) -> Report:
    cold = bench.compare(AGENTS, COLD_START, "results-cold-start")
    drift = bench.compare(AGENTS, DRIFT, "results-drift")
    slates = bench.compare(AGENTS, COLD_START, "results-slates", **bench.slates(5))
    summaries = {
        "cold start": cold.summary(sorted({min(10, cold.horizon), cold.horizon}), "hits", oracle=True),
        "drift": drift.summary(drift.horizon, "hits", oracle=True),
        "slates of 5": slates.summary(slates.horizon, "ndcg", oracle=True),
    }
    laid_out = pd.concat(
        [tables.wide(rows).add_prefix(f"{case}: ") for case, rows in summaries.items()], axis=1
    )
    costs = cold.timings().set_index("agent")
    laid_out["fit (s)"] = costs["fit_seconds"].map("{:.2f}".format)
    laid_out["decisions/s"] = (costs["decisions"] / costs["run_seconds"]).map(
        lambda rate: f"{float(f'{rate:.2g}'):,.0f}"
    )
    ranking = cold.summary(cold.horizon, "hits").sort_values("mean", ascending=False)["agent"]
    table = pd.concat([rows.assign(case=case) for case, rows in summaries.items()], ignore_index=True)
    figures = {"hits": curves(cold, "hits", hidden=[agent for agent in AGENTS if agent not in _DRAWN])}
    layouts = {f"Every agent with its defaults, on {bench.ratings.name}": laid_out.loc[[*ranking, ORACLE]]}
    return Report(table, layouts, figures, _NOTE, {"costs": costs.reset_index()})
