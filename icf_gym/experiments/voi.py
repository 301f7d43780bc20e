"""VOI Table 1a: thirteen policies on Matchbox, against simulated users."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from icf_gym.agent.registry import make_agent
from icf_gym.experiments.bench import SIMULATED, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import BASELINE, NOTE, curves, layout, published, scores, tests_layout
from icf_gym.results.metrics import Played, genre_directions
from icf_gym.results.plots import draw_intervals, finish, new_figure
from icf_gym.results.results import Results

POLICIES: dict[str, tuple[str, dict[str, Any]]] = {
    "greedy": ("greedy", {}),
    "random": ("random", {}),
    **{f"epsilon-greedy-{epsilon}": ("epsilon-greedy", {"epsilon": epsilon}) for epsilon in (0.1, 0.5)},
    **{f"UCB-{alpha}": ("linucb", {"alpha": alpha}) for alpha in (0.1, 0.5, 1)},
    **{f"VI-{a}-{n}": ("voi", {"alpha": a, "future_items": n}) for n in (50, 100) for a in (1, 0.1, 0.01)},
}
_NOTE = (
    f"{NOTE} Diversity is the mean cosine distance between the genres of two items in a slate. The paper "
    "never forbids repeats, and allowing them comes near its levels, though not its gain. Where this method "
    "does pay is ICF-MovieLens-Onboarding-v0."
)


def run(bench: Bench) -> Report:
    agents = {
        label: make_agent(name, **settings, **({} if name == "random" else {"model": "matchbox"}))
        for label, (name, settings) in POLICIES.items()
    }
    results = bench.compare(agents, SIMULATED)
    repeating = bench.compare(agents, SIMULATED, "results-repeats", allow_repeats=True)
    paper = published("voi", bench.papers_data)
    rating, with_repeats = scores(results, ["rating"], [], paper), scores(repeating, ["rating"], [], paper)
    by_label = pd.concat([rating, slate_diversity(results)], ignore_index=True)
    settings = pd.DataFrame(
        {"agent": POLICIES[label][0], **POLICIES[label][1]} for label in by_label["agent"]
    )
    layouts = {
        "Simulated users": layout(by_label).join(layout(with_repeats).add_suffix(", repeats allowed")),
        "Mean rating less greedy's, paired by user": tests_layout(rating),
        "The same, with repeats allowed": tests_layout(with_repeats),
    }
    compared = ("greedy", "UCB-0.5", "VI-1-50", "VI-0.1-50", "VI-1-100")
    hidden = [label for label in POLICIES if label not in compared]
    figures = {"policies": _figure(by_label), "lead-over-greedy": curves(results, "rating", BASELINE, hidden)}
    table = by_label.assign(label=by_label["agent"], **settings)
    return Report(table, layouts, figures, _NOTE, {"repeats-allowed": with_repeats})


def slate_diversity(results: Results) -> pd.DataFrame:
    """One less the mean cosine between the genre flags of two items in a slate; NaN without genres."""

    def share_of_mean(played: Played) -> np.ndarray:
        directions, size = genre_directions(played.catalogue), played.items.shape[2]
        slates = directions[played.items]
        cosines = np.square(slates.sum(axis=2)).sum(axis=2) - np.square(slates).sum(axis=(2, 3))
        n_pairs = size * (size - 1) if directions.size else np.nan
        return (1 - cosines / n_pairs) / results.horizon

    return results.summary(results.horizon, share_of_mean).assign(metric="slate diversity")


def _figure(table: pd.DataFrame) -> Figure:
    figure = new_figure(8, 4.6)
    labels = {"rating": "Mean rating", "slate diversity": "Genre diversity within slates"}
    for ax, (metric, label) in zip(figure.subplots(1, 2, sharey=True), labels.items(), strict=True):
        rows = table[table["metric"] == metric]
        legend = "measured, with its 95% interval" if metric == "rating" else None
        draw_intervals(ax, rows["agent"], rows, legend)
        if rows["paper"].notna().any():
            ax.plot(rows["paper"], range(len(rows)), "x", color="#D55E00", label="the paper")
        finish(ax, label, "")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
