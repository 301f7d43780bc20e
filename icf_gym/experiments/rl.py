"""The RL agents over three seeds: learning curves on held-out training users, and scores on test users."""

from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure

from icf_gym.agent.file import load_agent
from icf_gym.agent.policy import Policy
from icf_gym.evaluation.training import train
from icf_gym.experiments.bench import COLD_START, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import layout
from icf_gym.results.plots import COLOURS, finish, new_figure

LEARNERS, SEEDS = ("nicf", "ppo", "dqn"), (0, 1, 2)
_NOTE = "Means with 95% intervals. Each agent is its best checkpoint on held-out training users."


def run(bench: Bench) -> Report:
    runs = {f"{name}, seed {seed}": (name, seed) for name in LEARNERS for seed in SEEDS}
    jobs = [
        delayed(_trained)(name, seed, bench.path(f"{name}-{seed}.agent", COLD_START), bench.keywords)
        for name, seed in runs.values()
    ]
    policies = dict(zip(runs, Parallel(bench.n_jobs)(jobs), strict=True))
    results = bench.compare({"most-liked": "most-liked", **policies}, COLD_START)
    summary = results.summary(metrics="hits")
    names, seeds = zip(*(runs.get(label, (label, 0)) for label in summary["agent"]), strict=True)
    learning = pd.DataFrame(
        {"agent": name, "seed": seed, **point}
        for label, (name, seed) in runs.items()
        for point in policies[label].policy.curve
    )
    layouts, figures = {"RL agents: hits": layout(summary)}, {"learning-curves": _figure(learning)}
    table = summary.assign(agent=names, seed=seeds)
    return Report(table, layouts, figures, _NOTE, {"learning-curves": learning})


def _trained(name: str, seed: int, path: Path | None, keywords: dict[str, Any]) -> Policy:
    if path is None:
        return train(name, seed=seed, progress=False, **keywords)
    if not path.exists():
        # Under another name until it is finished, so that a rerun never takes a checkpoint for the result.
        draft = path.with_suffix(".training")
        train(name, out=draft, overwrite=True, seed=seed, progress=False, **keywords)
        draft.replace(path)
    return load_agent(path)


def _figure(learning: pd.DataFrame) -> Figure:
    figure = new_figure(9, 3.2)
    panels = figure.subplots(1, len(LEARNERS), sharey=True)
    for ax, (name, points) in zip(panels, learning.groupby("agent"), strict=True):
        for seed, rows in points.groupby("seed"):
            ax.plot(rows["steps"] / 1000, rows["hits"], color=COLOURS[seed], label=f"seed {seed}")
        ax.set_title(name, fontsize="medium")
        finish(ax, "Training steps (thousands)", "Hits on held-out training users")
        ax.label_outer()
    ax.legend(frameon=False, loc="lower right")
    return figure
