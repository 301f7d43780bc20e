"""Runs many agents on many tasks, over cores or machines, with the same outcome however it is spread."""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from icf_gym.agent.player import Player
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.evaluation.runner import play
from icf_gym.isolation import one_thread, seeded
from icf_gym.models import FittedModel, Model
from icf_gym.models.compiling import Kernel
from icf_gym.results.records import Trace

_RATINGS_AT_ONCE = 20_000_000


@dataclass(frozen=True, eq=False)
class Job:
    key: Any
    player: Player
    task: Task
    maker: EnvMaker
    """The environment to be scored in."""
    seed: tuple[int, ...]


class Outcome(NamedTuple):
    trace: Trace
    fit_seconds: float
    run_seconds: float


class Failure(NamedTuple):
    error: Exception
    traceback: str


class _Fit(NamedTuple):
    model: Model
    fitted: FittedModel
    seconds: float


def run_jobs(groups: Iterable[list[Job]], n_jobs: int | None) -> Iterator[tuple[Any, Outcome | Failure]]:
    """Each job's key and outcome, as they finish. Groups are drawn only as memory allows."""
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of processes, or -1 for every core; not {n_jobs!r}.")
    # joblib hands large arrays to processes as shared memory maps, and to Dask workers by value.
    with (
        Parallel(n_jobs, return_as="generator_unordered", batch_size=1) as parallel,
        warnings.catch_warnings(),
    ):
        # joblib takes a worker that has imported torch for one that leaks, and replaces it. No job is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        wave: list[Job] = []
        for group in groups:
            wave += group
            del group
            if sum(len(task.ratings) for task in {job.task for job in wave}) > _RATINGS_AT_ONCE:
                yield from _run_wave(wave, parallel)
                wave = []
        yield from _run_wave(wave, parallel)


def _run_wave(jobs: list[Job], parallel: Parallel) -> Iterator[tuple[Any, Outcome | Failure]]:
    """Fit each distinct model of each task once, then run the jobs, each sent only the fits it needs."""
    needs = {job: {(job.task, model.key()): model for model in job.player.models()} for job in jobs}
    distinct = list({key: model for job in jobs for key, model in needs[job].items()}.items())
    fitting = (
        delayed(_attempt)(number, task.seed, _fit, task, model)
        for number, ((task, _), model) in enumerate(distinct)
    )
    fits = {distinct[number][0]: fit for number, fit in parallel(fitting)}
    ready = []
    for job in jobs:
        found = [fits[key] for key in needs[job]]
        if failures := [fit for fit in found if isinstance(fit, Failure)]:
            yield job.key, failures[0]
        else:
            ready.append(delayed(_attempt)(job.key, _one_seed(job.seed), _run, job, found))
    yield from parallel(ready)


def _one_seed(seeds: tuple[int, ...]) -> int:
    return int(np.random.SeedSequence(seeds).generate_state(1)[0])


def _attempt(key: Any, seed: int, work: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    had_torch = "torch" in sys.modules
    try:
        with one_thread(), seeded(seed):
            outcome = work(*arguments)
    except Exception as error:
        return key, Failure(error, traceback.format_exc())
    # If the work has only now imported torch, its generator wasn't seeded.
    return (key, outcome) if had_torch == ("torch" in sys.modules) else _attempt(key, seed, work, *arguments)


def _clock() -> float:
    return perf_counter() - Kernel.loading_seconds


def _fit(task: Task, model: Model) -> _Fit:
    start = _clock()
    return _Fit(model, replace(task).fit(model), _clock() - start)


def _run(job: Job, fits: list[_Fit]) -> Outcome:
    start, task = _clock(), replace(job.task)
    for fit in fits:
        task.remember(fit.model, fit.fitted)
    agent = job.player.ready(task, job.maker)
    fitted = _clock()
    trace = play(agent, job.maker, np.random.default_rng(job.seed), _one_seed(job.seed))
    return Outcome(trace, fitted - start + sum(fit.seconds for fit in fits), _clock() - fitted)
