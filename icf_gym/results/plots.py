"""Figures, in colours that colour-blind readers can tell apart (Okabe and Ito)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from icf_gym.errors import check_choice
from icf_gym.results.episodes import estimated, paired
from icf_gym.results.metrics import AnyMetric, metric_of
from icf_gym.results.records import ORACLE

if TYPE_CHECKING:
    from icf_gym.results.results import Results

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")


def new_figure(width: float = 7.5, height: float = 4.2) -> Figure:
    """A figure to save. pyplot never hears of it, so it opens no window and needs no closing."""
    return Figure((width, height), layout="constrained")


def literal(label: Any) -> str:
    """Text that Matplotlib won't read as mathematics, or hide for its leading underscore."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def draw_band(ax: Axes, x: Any, rows: pd.DataFrame, number: int, label: str, **style: Any) -> Any:
    """The `number`th line of a figure: the rows' mean, in a band from ci_low to ci_high."""
    colour, dash = COLOURS[number % len(COLOURS)], _DASHES[number // len(COLOURS) % len(_DASHES)]
    ax.fill_between(x, rows["ci_low"], rows["ci_high"], color=colour, alpha=0.12, linewidth=0)
    ax.plot(x, rows["mean"], color=colour, linestyle=dash, linewidth=1.6, label=literal(label), **style)
    return ax.lines[-1]


def draw_intervals(ax: Axes, names: Iterable[str], rows: pd.DataFrame, label: str | None = None) -> None:
    """Each row's mean and interval, from the top down."""
    errors = np.clip([rows["mean"] - rows["ci_low"], rows["ci_high"] - rows["mean"]], 0, None)
    ax.errorbar(
        rows["mean"], range(len(rows)), xerr=errors, fmt="o", color=COLOURS[0], capsize=3, label=label
    )
    ax.set_yticks(range(len(rows)), [literal(name) for name in names])
    ax.set_ylim(len(rows) - 0.4, -0.6)


def finish(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set(xlabel=literal(x_label), ylabel=literal(y_label))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    ax.set_axisbelow(True)


def plot_results(
    results: "Results", metric: AnyMetric, agents: Sequence[str], baseline: str | None, ax: Axes | None
) -> Axes:
    for agent in [*agents, *filter(None, [baseline])]:
        check_choice("agent", agent, [*results.agents, ORACLE])
    panels = {baseline: _curves(results, metric, agents, baseline)}
    if ax is None and baseline is None:
        best, *close = _level_with_the_best(panels[None], metric_of(metric).higher_is_better)
        if close:
            panels[best] = _curves(results, metric, close, best)
    axes = [ax] if ax else _new_axes(len(panels))
    for ax, (less, curves) in zip(axes, panels.items(), strict=True):
        lines = [draw_band(ax, rows.index, rows, agents.index(name), name) for name, rows in curves.items()]
        _mark_switches(ax, results)
        if less is not None:
            ax.axhline(0, color="grey", linewidth=1)
        finish(ax, "Step", metric_of(metric).axis_label + (f",\nless {less}'s" if less else ""))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        ax.margins(x=0)
        lines.sort(key=lambda line: -line.get_ydata()[-1])
        ax.legend(handles=lines, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return axes[0]


def _curves(
    results: "Results", metric: AnyMetric, agents: Sequence[str], baseline: str | None
) -> dict[str, pd.DataFrame]:
    steps, curves = list(range(1, results.horizon + 1)), {}
    for agent in (agent for agent in agents if agent != baseline):
        values = results.episodes(agent, metric, steps)
        values = paired(values, results.episodes(baseline, metric, steps)) if baseline else values
        curves[agent] = pd.DataFrame(estimated(values).interval(), steps)
    return curves


def _level_with_the_best(curves: Mapping[str, pd.DataFrame], higher_is_better: bool) -> list[str]:
    """The best agent at the last step, then those whose intervals overlap with its."""
    last = pd.DataFrame({agent: rows.iloc[-1] for agent, rows in curves.items()}).T
    last = last.sort_values("mean", ascending=not higher_is_better)
    best = last.iloc[0]
    return [best.name, *last[1:].query("ci_high >= @best.ci_low and ci_low <= @best.ci_high").index]


def _new_axes(n_panels: int) -> list[Axes]:
    from matplotlib import pyplot

    size = 7.5, 1.6 + 2.6 * n_panels
    return list(pyplot.subplots(n_panels, figsize=size, layout="constrained", squeeze=False)[1][:, 0])


def _mark_switches(ax: Axes, results: "Results") -> None:
    periods = np.atleast_2d(next(iter(results.evaluated.values())).periods)
    switches = np.flatnonzero(np.diff(periods).all(axis=0)) + 1  # those that all users share
    for step in switches.tolist():
        ax.axvline(step, color="grey", linewidth=1, linestyle="--")
        ax.text(step, 0.99, " taste switches", color="dimgrey", va="top", transform=ax.get_xaxis_transform())
