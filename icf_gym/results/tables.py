"""Tables for people: in a terminal, a notebook, Markdown and LaTeX."""

import re
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from icf_gym.results.metrics import METRICS
from icf_gym.results.records import EvaluatedUsers

DECIMALS = {name: metric.decimals for name, metric in METRICS.items()}
_FORMULA_START = re.compile(
    r"""
    ^ (?= [\s"]* [=+\-@\uff1d\uff0b\uff0d\uff20] )
    # Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one.
    | [;\t\r\n] (?= [\s"]* (?:
        [=@\uff1d\uff20]
        # There a sign is common in plain text. It can run only a call or a link, and "-30% off" can't parse.
        | [+\-\uff0b\uff0d] (?! \d[\d.]*%? \s+ [^\W\d] ) .* [(|!]
    ))
    """,
    re.VERBOSE | re.DOTALL,
)


def with_interval(mean: float, ci_high: float, decimals: int) -> str:
    if np.isnan(mean):
        return ""
    return f"{mean:z.{decimals}f}" + ("" if np.isnan(ci_high) else f" ± {ci_high - mean:.{decimals}f}")


def wide(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary with a row per agent and a column per metric and step."""
    cells: dict[str, dict[str, str]] = {}
    for row in summary.itertuples():
        cell = with_interval(row.mean, row.ci_high, DECIMALS.get(row.metric, 3))
        cells.setdefault(row.agent, {})[f"{row.metric}@{row.step}"] = cell
    return pd.DataFrame.from_dict(cells, orient="index").rename_axis("agent")


def text(table: pd.DataFrame, style: str = "simple") -> str:
    table = table.fillna("").reset_index()
    alignment = ["left", *["right"] * (table.shape[1] - 1)]
    return tabulate(table, "keys", style, showindex=False, disable_numparse=True, colalign=alignment)


def numbers(table: pd.DataFrame) -> str:
    return tabulate(table, "keys", showindex=False, floatfmt=".4g")


def markdown(table: pd.DataFrame) -> str:
    def literal(cell: Any) -> str:
        return escape(str(cell), quote=False).translate({ord(sign): f"\\{sign}" for sign in "\\|*_`[]"})

    return text(table.fillna("").map(literal).rename(index=literal, columns=literal), "pipe")


def latex(table: pd.DataFrame) -> str:
    return text(table, "latex_booktabs").replace("±", r"$\pm$").replace("|", r"\textbar{}")


def csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""

    def literal(cell: Any) -> Any:
        return _FORMULA_START.sub(r"\g<0>'", cell) if isinstance(cell, str) else cell

    texts = {name: table[name].astype(object).map(literal) for name in table.select_dtypes(exclude="number")}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n")


def html(table: pd.DataFrame, caption: str, footnote: str) -> str:
    rows = table.reset_index().to_html(index=False, border=0)
    lines = "<br>".join(map(escape, footnote.splitlines()))
    return f"<p>{escape(caption)}</p>{rows}<p><small>{lines}</small></p>"


def title(setup: Mapping[str, Any], evaluated: Mapping[int, EvaluatedUsers]) -> str:
    n_users = len(next(iter(evaluated.values())).users)
    splits = f" in each of {len(evaluated)} splits" if len(evaluated) > 1 else ""
    slates = f" of {setup['slate_size']} items" if setup["slate_size"] > 1 else ""
    return (
        f"{setup['env']} on {setup['data']}: {n_users:,} {setup['users']} users{splits}, "
        f"{setup['horizon']} steps{slates}. Means with 95% intervals."
    )


def notes(setup: Mapping[str, Any], fitted_once: bool) -> str:
    low, high, threshold = (setup["scale"][name] for name in ("low", "high", "hit_threshold"))
    scale = f"Ratings run from {low:g} to {high:g}, and a hit is {threshold:g} or more."
    if low == high:
        scale = "Every row of the data is a hit."
    answers = "A fitted model answers." if setup["simulated"] else "Replay counts an unrated item as a miss."
    bound = " It ignores wrappers, so here it is only a bound." if setup["variant"] else ""
    luck = "\nThe intervals count the users' luck, but not the fit's: use splits or repeats for that."
    return (
        f"{scale} {answers}\n{setup['eligible_users']:,} of {setup['n_users']:,} users "
        f"({setup['eligible_users'] / setup['n_users']:.0%}) are eligible, with {setup['min_ratings']} "
        f"ratings or more. The oracle knows every answer.{bound}{luck if fitted_once else ''}"
    )
