"""Tables for people: in a terminal, a notebook, Markdown and LaTeX."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from tabulate import LATEX_ESCAPE_RULES, tabulate

from icf_gym.data.cuts import as_date
from icf_gym.results.marks import LEGEND, Marks, marks_in
from icf_gym.results.metrics import METRICS, AnyMetric
from icf_gym.results.records import ORACLE, Cut
from icf_gym.results.transcripts import notes_on_replies

if TYPE_CHECKING:
    from icf_gym.results.results import Results

DECIMALS = {name: metric.decimals for name, metric in METRICS.items()}
_LATEX_ESCAPES = str.maketrans(LATEX_ESCAPE_RULES | {"±": r"$\pm$", "|": r"\textbar{}", "\n": " "})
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


def latex(table: pd.DataFrame, marks: Marks | None = None) -> str:
    """A booktabs tabular, with a comment that explains any marks."""

    def literal(cell: Any) -> str:
        escaped = str(cell).translate(_LATEX_ESCAPES)
        # At the start of a row, these would be read as options of the line break before it.
        return "{}" + escaped if escaped.startswith(("[", "*")) else escaped

    cells = table.fillna("").map(literal)
    for (row, column), mark in (marks or {}).items():
        cells.loc[row, column] = mark % cells.loc[row, column]
    tabular = text(cells.rename(index=literal, columns=literal), "latex_raw")
    for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
        tabular = tabular.replace(r"\hline", rule, 1)
    if marks:  # inside the tabular, where it can't swallow what follows
        tabular = tabular.replace("\n", f"\n% {LEGEND}\n", 1)
    return tabular


def csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""

    def literal(cell: Any) -> Any:
        return _FORMULA_START.sub(r"\g<0>'", cell) if isinstance(cell, str) else cell

    texts = {name: table[name].astype(object).map(literal) for name in table.select_dtypes(exclude="number")}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n")


def html(table: pd.DataFrame, caption: str, footnote: str, verdict: str = "") -> str:
    def paragraph(text: str) -> str:
        return "<br>".join(map(escape, text.splitlines()))

    rows = table.reset_index().to_html(index=False, border=0)
    finding = f"<p><strong>{paragraph(verdict)}</strong></p>" if verdict else ""
    return f"<p>{escape(caption)}</p>{rows}{finding}<p><small>{paragraph(footnote)}</small></p>"


def side_by_side(parts: Mapping[str, "Results"], metric: AnyMetric | None, as_latex: bool) -> Any:
    columns = [part.table(metric, part.horizon).add_prefix(f"{name}: ") for name, part in parts.items()]
    table = pd.concat(columns, axis=1).fillna("")
    table = table.loc[[*table.index.drop(ORACLE), ORACLE]]
    if not as_latex:
        return table
    marks: Marks = {}
    for name, part in parts.items():
        marks |= marks_in(part, metric, [part.horizon], f"{name}: ")
    return latex(table, marks)


def report(results: "Results", metric: AnyMetric | None) -> str:
    table = text(_reported(results, metric))
    return "\n\n".join([_title(results), table, results.verdict(metric), _notes(results)])


def report_in_html(results: "Results") -> str:
    return html(_reported(results, None), _title(results), _notes(results), results.verdict())


def _reported(results: "Results", metric: AnyMetric | None) -> pd.DataFrame:
    """In a split by time, the last step is also given for new and for returning users."""
    table = results.table(metric)
    if results.cuts:
        apart = results.summary(results.horizon, metric or results.headline, oracle=True, by="returning")
        for group, rows in apart.groupby("group"):
            table = table.join(wide(rows).add_prefix(f"{group}: "))
    return table


def _title(results: "Results") -> str:
    setup, evaluated, cuts = results.setup, results.evaluated, results.cuts
    n_users = _span(len(some.users) for some in evaluated.values())
    if len(cuts) > 1:
        splits = f" at each of {len(cuts)} cuts from {_when(cuts[0].time)} to {_when(cuts[-1].time)}"
    elif cuts:
        splits = f" after the cut at {_when(cuts[0].time)}"
    else:
        splits = f" in each of {len(evaluated)} splits" if len(evaluated) > 1 else ""
    slates = f" of {setup['slate_size']} items" if setup["slate_size"] > 1 else ""
    return (
        f"{setup['env']} on {setup['data']}: {n_users} {setup['users']} users{splits}, "
        f"{setup['horizon']} steps{slates}. Means with 95% intervals."
    )


def _notes(results: "Results") -> str:
    setup = results.setup
    low, high, threshold = (setup["scale"][name] for name in ("low", "high", "hit_threshold"))
    scale = f"Ratings run from {low:g} to {high:g}, and a hit is {threshold:g} or more."
    if low == high:
        scale = "Every row of the data is a hit."
    answers = "A fitted model answers." if setup["simulated"] else "Replay counts an unrated item as a miss."
    users = _users_by_time(setup, results.cuts) if results.cuts else _eligible_users(setup)
    bound = " It ignores wrappers, so here it is only a bound." if setup["variant"] else ""
    lines = [f"{scale} {answers}", f"{users} The oracle knows every answer.{bound}"]
    if len({(run.split, run.repeat) for run in results.runs}) <= 1:
        lines.append(
            "The intervals count the users' luck, but not the fit's: use splits or repeats for that."
        )
    return "\n".join([*notes_on_replies(results.runs), *lines])


def _eligible_users(setup: Mapping[str, Any]) -> str:
    eligible, n_users, fewest = setup["eligible_users"], setup["n_users"], setup["min_ratings"]
    share = eligible / n_users
    return f"{eligible:,} of {n_users:,} users ({share:.0%}) are eligible, with {fewest} ratings or more."


def _users_by_time(setup: Mapping[str, Any], cuts: Sequence[Cut]) -> str:
    end = cuts[0].end
    if len(cuts) > 1:
        period = "in a cut's period"
    else:
        period = "from the cut on" if end is None else f"from the cut until {_when(end)}"
    items = f"{setup['min_ratings']} or more items" if setup["min_ratings"] > 1 else "any item"
    again = "may be shown again" if setup["offer_again"] else "can't be shown again"
    returning = np.concatenate([cut.returning for cut in cuts])
    return (
        f"{_span(cut.n_eligible for cut in cuts)} of {setup['n_users']:,} users are eligible, with events on "
        f"{items} {period}. Agents learn from before the cut.\n"
        f"Of those tested, {np.count_nonzero(~returning):,} are new and {np.count_nonzero(returning):,} are "
        f"returning, whose past items {again}."
    )


def _span(counts: Iterable[int]) -> str:
    distinct = sorted(set(counts))
    return f"{distinct[0]:,} to {distinct[-1]:,}" if len(distinct) > 1 else f"{distinct[0]:,}"


def _when(time: float) -> str:
    return as_date(time).replace("T", " ")
