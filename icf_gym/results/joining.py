"""Putting runs together: more agents on the same users, or the same agents on more splits and seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from icf_gym.errors import InputError
from icf_gym.identity import check_same
from icf_gym.results.records import Run


def united(runs: Sequence[Run]) -> list[Run]:
    """Each run once. A label must mean one agent throughout, and two runs in one place must be the same."""
    kept: dict[tuple[str, int, int], Run] = {}
    first: dict[str, Run] = {}
    for run in runs:
        twin = kept.setdefault(run.key, run)
        namesake = first.setdefault(run.agent, run).description
        is_same = np.array_equal(twin.trace.items, run.trace.items)
        check_same(
            {**namesake, **_luck(twin), "picks": is_same},
            {**run.description, **_luck(run), "picks": True},
            f"Both results have an agent called {run.agent!r}, but with",
            "Give one another label, by passing compare a dict. For other seeds, use Results.concat.",
        )
    return list(kept.values())


def renumbered(runs: Sequence[Run], splits: Mapping[int, Any]) -> list[Run]:
    """With a repeat number for each seed and repeat, the same for all agents so that they stay paired."""
    lucks = sorted({tuple(_luck(run).values()) for run in runs})
    places = {(run.agent, run.split) for run in runs}
    for agent in dict.fromkeys(run.agent for run in runs):
        if missing := [split for split in splits if (agent, split) not in places]:
            raise InputError(f"{agent!r} has no run on split {missing[0]}. Run every agent on every split.")
    return [
        replace(run, repeat=lucks.index(tuple(_luck(run).values())), description=run.description | _luck(run))
        for run in runs
    ]


def _luck(run: Run) -> dict[str, int]:
    """What made a run's random numbers, whatever it has been numbered since."""
    return {"seed": run.description["seed"], "repeat": run.description.get("repeat", run.repeat)}
