"""Putting runs together: more agents on the same users, or the same agents on more splits and seeds."""

from collections import ChainMap
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from icf_gym.data.cuts import as_date
from icf_gym.errors import InputError
from icf_gym.identity import check_same, is_known
from icf_gym.results.records import Run

if TYPE_CHECKING:
    from icf_gym.results.results import Results

# Everything in a setup must agree between results, except for what these three list.
_ONLY_FOR_READING = ("env", "data", "n_users", "eligible_users", "scale", "simulated", "headline")
_OWN_TO_A_SPLIT = ("split_seed", "cut", "until")
# Within a split its fingerprint stands for these, however they were spelt. Across splits they must agree too.
_MAKING_THE_SPLITS = ("users", "split", "test_users", "validation_users", "listed_new_items")
_REMEDY = "Give one another label, by passing compare a dict. For other seeds, use Results.concat."


def specification(results: "Results") -> dict[str, Any]:
    ignored = (*_ONLY_FOR_READING, *_OWN_TO_A_SPLIT, *_MAKING_THE_SPLITS)
    rules = {name: value for name, value in results.setup.items() if name not in ignored}
    return {
        "data, or its scale": rules.pop("data_hash"),
        "titles of the items": results.catalogue.titles,
        "splits of the users": {split: users.fingerprint for split, users in results.evaluated.items()},
        **rules,
    }


def merged(ours: "Results", theirs: "Results") -> "Results":
    check_same(specification(ours), specification(theirs), "These results come from", "Keep them apart.")
    return ours.with_runs(_united([*ours.runs, *theirs.runs]))


def concatenated(parts: list["Results"]) -> "Results":
    if not parts:
        raise InputError("There are no results to join.")
    if all(part.cuts for part in parts):
        numbers = _numbers_by_cut(parts)
        parts = [_with_split_numbers(part, numbers) for part in parts]
    evaluated = dict(sorted(ChainMap(*(part.evaluated for part in parts)).items()))
    first = parts[0]
    for part in parts:
        own_splits = {split: evaluated[split] for split in part.evaluated}
        expected = specification(replace(first, evaluated=own_splits))
        expected |= {name: first.setup[name] for name in _MAKING_THE_SPLITS if name in first.setup}
        check_same(expected, part.setup | specification(part), "These results come from", "Keep them apart.")
    runs = _with_repeat_numbers([run for part in parts for run in part.runs], evaluated)
    return replace(first, evaluated=evaluated, runs=_united(runs))


def _united(runs: Sequence[Run]) -> list[Run]:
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


def _with_repeat_numbers(runs: Sequence[Run], splits: Collection[int]) -> list[Run]:
    """A repeat number for each seed and repeat, the same for all agents so that they stay paired."""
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


def _numbers_by_cut(parts: list["Results"]) -> dict[str, int]:
    """For the fingerprint of each split by time, a number in the order of the cuts."""
    splits = [users for part in parts for users in part.evaluated.values()]
    distinct = {users.fingerprint: (users.cut.time, users.users) for users in splits if users.cut}
    for (time, users), (other_time, others) in combinations(distinct.values(), 2):
        if time == other_time and np.isin(users, others).any():
            raise InputError(
                f"These results test some of the same users at the same cut, {as_date(time)}, so those would "
                "count twice. Use other cuts; or for repeats, the same split with another seed."
            )
    in_order = sorted(distinct, key=lambda fingerprint: (distinct[fingerprint][0], fingerprint))
    first = min(min(part.evaluated) for part in parts)
    return {fingerprint: number for number, fingerprint in enumerate(in_order, first)}


def _with_split_numbers(part: "Results", by_fingerprint: dict[str, int]) -> "Results":
    numbers = {split: by_fingerprint[users.fingerprint] for split, users in part.evaluated.items()}
    evaluated = {numbers[split]: users for split, users in part.evaluated.items()}
    runs = [replace(run, split=numbers[run.split]) for run in part.runs]
    return replace(part, evaluated=evaluated, runs=runs)


def _seeding(run: Run) -> tuple[int, int]:
    """The seed and repeat that made a run's random numbers, whatever it has been numbered since."""
    return run.description["seed"], run.description.get("repeat", run.repeat)


def _identity(run: Run) -> dict[str, Any]:
    """What all runs under one label must share. A file that is known by its bytes may lie anywhere."""
    free = ["seed", "repeat", "file"] if is_known(run.description) else ["seed", "repeat"]
    return {"wrappers": None} | {name: part for name, part in run.description.items() if name not in free}
