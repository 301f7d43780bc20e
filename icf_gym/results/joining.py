"""Putting runs together: more agents on the same users, or the same agents on more splits and seeds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from icf_gym.data.cuts import as_date
from icf_gym.errors import InputError
from icf_gym.identity import check_same, is_known
from icf_gym.results.records import EvaluatedUsers, Run

_REMEDY = "Give one another label, by passing compare a dict. For other seeds, use Results.concat."


def united(runs: Sequence[Run]) -> list[Run]:
    """Each run once. A label must mean one agent throughout, and two runs in one place must be the same."""
    kept: dict[tuple[str, int, int], Run] = {}
    first: dict[str, Run] = {}
    for run in runs:
        twin = kept.setdefault(run.key, run)
        holder = f"Both results have an agent called {run.agent!r}, but with"
        namesake = first.setdefault(run.agent, run)
        check_same(_identity(namesake), _identity(run), holder, _REMEDY)
        if _seeding(twin) != _seeding(run) or not np.array_equal(twin.trace.items, run.trace.items):
            raise InputError(f"{holder} another seed or other picks. {_REMEDY}")
    return list(kept.values())


def renumbered(runs: Sequence[Run], splits: Mapping[int, Any]) -> list[Run]:
    """With a repeat number for each seed and repeat, the same for all agents so that they stay paired."""
    places = {(run.agent, run.split) for run in runs}
    for agent in dict.fromkeys(run.agent for run in runs):
        if missing := [split for split in splits if (agent, split) not in places]:
            raise InputError(f"{agent!r} has no run on split {missing[0]}. Run every agent on every split.")
    seedings = sorted({_seeding(run) for run in runs})
    numbered = []
    for run in runs:
        seed, repeat = _seeding(run)
        description = run.description | {"seed": seed, "repeat": repeat}
        numbered.append(replace(run, repeat=seedings.index((seed, repeat)), description=description))
    return numbered


def numbers_by_cut(splits: Iterable[EvaluatedUsers], first: int) -> dict[str, int]:
    """For the fingerprint of each split by time, a number in the order of the cuts."""
    distinct = {users.fingerprint: (users.cut.time, users.users) for users in splits if users.cut}
    for (time, users), (other_time, others) in combinations(distinct.values(), 2):
        if time == other_time and np.isin(users, others).any():
            raise InputError(
                f"These results test some of the same users at the same cut, {as_date(time)}, so those would "
                "count twice. Use other cuts; or for repeats, the same split with another seed."
            )
    in_order = sorted(distinct, key=lambda fingerprint: (distinct[fingerprint][0], fingerprint))
    return {fingerprint: number for number, fingerprint in enumerate(in_order, first)}


def _seeding(run: Run) -> tuple[int, int]:
    """The seed and repeat that made a run's random numbers, whatever it has been numbered since."""
    return run.description["seed"], run.description.get("repeat", run.repeat)


def _identity(run: Run) -> dict[str, Any]:
    """What all runs under one label must share. A file that is known by its bytes may lie anywhere."""
    free = ["seed", "repeat", "file"] if is_known(run.description) else ["seed", "repeat"]
    return {"wrappers": None} | {name: part for name, part in run.description.items() if name not in free}
