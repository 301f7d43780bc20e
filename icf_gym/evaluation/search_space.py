"""What `tune` may try for each setting, and the order in which it tries it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from icf_gym.errors import InputError, needs_extra

MAX_CANDIDATES = 100_000
_TRIALS_AT_ONCE = 5  # fixed, so that the search is the same on any number of cores

Settings = dict[str, Any]


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool


def space_of(search: Mapping[str, Any], present: Settings) -> dict[str, Any]:
    """Each setting's list, `Range` or distribution. `present` has the values that the agent has now."""
    space = {name: _choices(name, given, present.get(name)) for name, given in search.items()}
    if not space or [] in space.values():
        raise InputError("Say which settings to try, such as search={'alpha': [0.1, 0.3, 1.0]}.")
    if is_grid(space) and math.prod(map(len, space.values())) > MAX_CANDIDATES:
        raise InputError(
            f"The search is past the limit of {MAX_CANDIDATES:,} combinations. Try fewer values."
        )
    return space


def is_grid(space: Mapping[str, Any]) -> bool:
    return all(isinstance(choices, list) for choices in space.values())


def explore(
    space: Mapping[str, Any], trials: int, seed: int, judge: Callable[[list[Settings]], np.ndarray]
) -> None:
    """Have `judge` score candidates: a whole grid, or else as many as `trials` that Optuna proposes."""
    if is_grid(space):
        judge([dict(zip(space, values, strict=True)) for values in product(*space.values())])
        return
    with needs_extra("tune"):
        import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        # Spelled out, so that a seed keeps its trials when Optuna changes these defaults.
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=False, constant_liar=False)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for done in range(0, trials, _TRIALS_AT_ONCE):
            asked = [study.ask() for _ in range(min(_TRIALS_AT_ONCE, trials - done))]
            proposed = [{name: _proposal(trial, name, space[name]) for name in space} for trial in asked]
            for trial, score in zip(asked, judge(proposed), strict=True):
                study.tell(trial, float(score))
    finally:
        optuna.logging.set_verbosity(verbosity)


def _choices(name: str, given: Any, present: Any) -> Any:
    if _is_range(given):
        low, high, *log = given
        if not -math.inf < low < high < math.inf or (log and low <= 0):
            raise InputError(
                f"{name}={given} is no range. Give finite, rising bounds, above 0 for 'log'; or a list."
            )
        if isinstance(present, float):
            low, high = float(low), float(high)
        return Range(low, high, bool(log))
    if hasattr(given, "ppf") or type(given).__module__.startswith("optuna."):
        return given
    if isinstance(given, np.ndarray):
        return given.tolist()
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _is_range(given: Any) -> bool:
    if not isinstance(given, tuple) or len(given) < 2 or given[2:] not in ((), ("log",)):
        return False
    return all(isinstance(bound, Real) and not isinstance(bound, bool) for bound in given[:2])


def _proposal(trial: Any, name: str, choices: Any) -> Any:
    if isinstance(choices, list):  # by place, since Optuna takes only plain values
        return choices[trial.suggest_categorical(name, range(len(choices)))]
    if hasattr(choices, "ppf"):  # SciPy's
        value = float(choices.ppf(trial.suggest_float(name, 1e-9, 1 - 1e-9)))
        return int(value) if hasattr(choices, "pmf") else value
    if hasattr(choices, "choices"):
        return trial.suggest_categorical(name, choices.choices)
    is_whole = isinstance(choices.low, Integral) and isinstance(choices.high, Integral)
    step = {"step": choices.step} if hasattr(choices, "step") else {}
    suggest = trial.suggest_int if is_whole else trial.suggest_float
    return suggest(name, choices.low, choices.high, log=choices.log, **step)
