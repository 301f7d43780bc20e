"""ICF Table 5 and Figure 3: what greedy and LinUCB show one new user, and one whose taste drifts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from icf_gym.data.ids import positions
from icf_gym.data.periods import tastes
from icf_gym.data.ratings import Ratings
from icf_gym.experiments.bench import COLD_START, DRIFT, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import curves, layout, published
from icf_gym.results.plots import COLOURS, finish, literal, new_figure
from icf_gym.results.results import Results

_PAPERS_USERS = {COLD_START: 454, DRIFT: 833}
_STEPS_LISTED = 15
_GENRES_DRAWN = 7
_NOTE = "One user each, so there are no intervals. Any figure that the paper has is in brackets."


def run(bench: Bench) -> Report:
    new_user, cold = _follow(bench, "cold-start", COLD_START)
    drifter, drift = _follow(bench, "drift", DRIFT)
    n_listed = min(_STEPS_LISTED, cold.horizon)
    paper = published(f"user-{new_user}", bench.papers_data)
    first = cold.summary([n_listed, cold.horizon], "hits").merge(paper, how="left")
    second = drift.summary([max(1, drift.horizon // 2), drift.horizon], "hits")
    cases = [first.assign(user=new_user, case="cold-start"), second.assign(user=drifter, case="drift")]
    shown, shifts = cold.steps(titles=True).query(f"step <= {n_listed}"), genre_shifts(drift, bench.ratings)
    signed = shifts.map("{:+.1f}".format)
    layouts = {
        "The new user's first recommendations": _side_by_side(shown),
        "The new user's hits": layout(first),
        "The drifting user's hits": layout(second),
        "The change in each genre's share after the switch, in percentage points": signed,
    }
    figures = {"cold-start-hits": curves(cold, "hits"), "drift-genres": _bars(shifts, drifter)}
    extras = {"cold-start-recommendations": shown, "drift-genres": shifts.reset_index()}
    return Report(pd.concat(cases, ignore_index=True), layouts, figures, _NOTE, extras)


def genre_shifts(results: Results, ratings: Ratings) -> pd.DataFrame:
    """For the user's own ratings and each agent's items: a genre's share after the switch less before."""
    (followed,) = results.evaluated.values()
    counts = {"the user's ratings": tastes(ratings, positions(ratings.user_index, followed.users))[0]}
    for run in results.runs:
        flags = ratings.catalogue.genre_flags()[run.trace.items[0, :, 0]]
        counts[run.agent] = np.stack([flags[followed.periods == period].sum(axis=0) for period in (0, 1)])
    shares = {name: 100 * count / count.sum(axis=1, keepdims=True).clip(1) for name, count in counts.items()}
    changes = {name: late - early for name, (early, late) in shares.items()}
    shifts = pd.DataFrame(changes, ratings.catalogue.genre_names)
    return shifts.loc[shifts.iloc[:, 0].abs().nlargest(_GENRES_DRAWN).index].rename_axis("genre")


def _follow(bench: Bench, case: str, env: str) -> tuple[Any, Results]:
    user = bench.user
    if user is None:
        user = _PAPERS_USERS[env] if bench.papers_data == "ml-100k" else bench.scenario(env).user_ids.item(0)
    # A listed user is left out of training, and so of tuning.
    agents = bench.papers_agents(["greedy", "linucb"], case, env, users=[user])
    return user, bench.compare(agents, env, f"results-{case}", users=[user])


def _side_by_side(shown: pd.DataFrame) -> pd.DataFrame:
    answers = np.select([shown["hit"], shown["rating"].isna()], ["like", "unknown"], "dislike")
    parts = []
    for agent, rows in shown.assign(answer=answers).set_index("step").groupby("agent", sort=False):
        headings = {"title": agent, "genres": f"{agent}: genres", "answer": f"{agent}: answer"}
        parts.append(rows[list(headings)].rename(columns=headings))
    return pd.concat(parts, axis=1)


def _bars(shifts: pd.DataFrame, user: Any) -> Figure:
    figure = new_figure()
    ax, places = figure.subplots(), np.arange(len(shifts))
    for offset, (name, colour) in enumerate(zip(shifts, ("#333333", *COLOURS), strict=False), -1):
        ax.bar(places + 0.27 * offset, shifts[name], 0.25, color=colour, label=name)
    ax.set_xticks(places, [literal(genre) for genre in shifts.index])
    ax.axhline(0, color="grey", linewidth=1)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    finish(ax, f"The genres in which user {user} changed most", "Change in share (percentage points)")
    return figure
