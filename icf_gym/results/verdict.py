"""Who won, in a sentence or two."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from icf_gym.results.episodes import estimated, paired, ranked
from icf_gym.results.metrics import Metric
from icf_gym.results.tables import with_interval

BASELINES_BY_TIME = ("trending", "buy-again")
SIMPLE_BASELINES = ("pop", "most-liked", *BASELINES_BY_TIME)


class Lead(NamedTuple):
    """How much better one agent is than another, with its interval."""

    mean: float
    low: float
    high: float


def baseline_name(description: Mapping[str, Any]) -> str | None:
    """Which of our simple baselines a run's agent is, if any. A function may share the name of one."""
    is_agent = "settings" in description and ("trained" not in description or "file" in description)
    return description["name"] if is_agent and description["name"] in SIMPLE_BASELINES else None


def verdict(
    episodes: Mapping[str, pd.DataFrame], baselines: Mapping[str, str], metric: Metric, by_time: bool
) -> str:
    """Whether any agent beats every simple baseline; or else, whether one beats all the others.

    To beat several is to pass a paired test against each, so picking the best of them needs no correction
    (Berger, 1982). Picking the best challenger does, and gets Bonferroni's.

    Args:
        episodes: Each agent's values, at one step.
        baselines: The labels of the simple baselines, with their own names.
        metric: What the values are of.
        by_time: Whether the split is by time.
    """
    sign = 1 if metric.higher_is_better else -1
    scores = {agent: sign * values for agent, values in episodes.items()}
    agents = ranked(scores)
    simple = [agent for agent in agents if agent in baselines]
    others = [agent for agent in agents if agent not in baselines]
    if len(agents) < 2:
        finding = "A verdict takes the scores of two agents or more."
    elif simple and others:
        finding = _contest(scores, others, simple, len(others), "the best simple baseline", metric.decimals)
    else:
        finding = _contest(scores, agents[:1], agents[1:], len(agents) - 1, "the next best", metric.decimals)
    usual = BASELINES_BY_TIME if by_time else ("most-liked",)
    missing = [f"`{name}`" for name in usual if name not in baselines.values()]
    if missing and (by_time or not baselines):
        return f"{finding}\nAdd {' and '.join(missing)} to see whether a simple baseline does as well."
    return finding


def _contest(
    scores: Mapping[str, pd.DataFrame],
    challengers: Sequence[str],
    rivals: Sequence[str],
    n_choices: int,
    role: str,
    decimals: int,
) -> str:
    """Both lists have the best first. `role` is what the first rival is called."""
    level = 1 - 0.05 / n_choices
    leads = {
        agent: {rival: _lead(scores[agent], scores[rival], level) for rival in rivals}
        for agent in challengers
    }
    for agent in challengers:
        if all(lead.low > 0 for lead in leads[agent].values()):
            lead = leads[agent][rivals[0]]
            return (
                f"`{agent}` beats {role}, `{rivals[0]}`, by {with_interval(lead.mean, lead.high, decimals)}."
            )
    best = challengers[0]
    unbeaten, lead = next((rival, lead) for rival, lead in leads[best].items() if not lead.low > 0)
    gap = with_interval(abs(lead.mean), abs(lead.mean) + lead.high - lead.mean, decimals)
    if np.isnan(lead.low):
        return f"There are too few users to tell `{best}` from `{unbeaten}`."
    if lead.mean > 0:
        return f"Nothing clearly beats `{unbeaten}`: `{best}` leads it by {gap}, which may be luck."
    if lead.mean == 0:
        return f"Nothing beats `{unbeaten}`: `{best}` ties with it."
    return f"Nothing beats `{unbeaten}`: `{best}` trails it by {gap}."


def _lead(ours: pd.DataFrame, theirs: pd.DataFrame, level: float) -> Lead:
    interval = estimated(paired(ours, theirs)).interval(level)
    return Lead(*(round(bound.item(), 12) for bound in interval.values()))  # so that a tie is exactly 0
