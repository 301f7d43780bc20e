"""Runs many agents on many tasks, over cores or machines, with the same outcome however it is spread."""

import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from icf_gym.envs.scenario import Scenario
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.evaluation.agent import Agent, BeliefAgent
from icf_gym.evaluation.bound_search import compiled_search
from icf_gym.evaluation.policy import Player
from icf_gym.evaluation.records import Trace
from icf_gym.evaluation.runner import play
from icf_gym.models import FittedModel, Model

_RATINGS_AT_ONCE = 20_000_000


@dataclass(frozen=True, eq=False)
class Job:
    key: Any
    agent: Player
    scenario: Scenario
    task: Task | None
    """None for an agent that is trained already."""
    seed: Sequence[int]

    def models(self) -> list[Model]:
        return self.agent.models() if self.task and isinstance(self.agent, Agent) else []


class Outcome(NamedTuple):
    trace: Trace
    fit_seconds: float
    run_seconds: float


class Failure(NamedTuple):
    error: Exception
    traceback: str


class _Fit(NamedTuple):
    model: FittedModel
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
            if sum(len(task.ratings) for task in {job.task for job in wave} if task) > _RATINGS_AT_ONCE:
                yield from _run_wave(wave, parallel)
                wave = []
        yield from _run_wave(wave, parallel)


def _run_wave(jobs: list[Job], parallel: Parallel) -> Iterator[tuple[Any, Outcome | Failure]]:
    """Fit each distinct model of each task once, then run the jobs, each sent only the fits it needs."""
    needs = {job: [(job.task, model) for model in job.models()] for job in jobs}
    distinct = list(dict.fromkeys(need for job in jobs for need in needs[job]))
    fitting = (delayed(_attempt)(number, _fit, *need) for number, need in enumerate(distinct))
    fits = {distinct[number]: fit for number, fit in parallel(fitting)}
    ready = []
    for job in jobs:
        found = {model: fits[task, model] for task, model in needs[job]}
        if failures := [fit for fit in found.values() if isinstance(fit, Failure)]:
            yield job.key, failures[0]
        else:
            ready.append(delayed(_attempt)(job.key, _run, job, found))
    yield from parallel(ready)


def one_thread() -> AbstractContextManager[Any]:
    """The number of threads can change a sum's rounding, and so a recommendation."""
    import scipy.linalg  # loaded before any clock starts, and before its threads are limited
    import scipy.sparse  # noqa: F401

    return threadpool_limits(1)


def _attempt(key: Any, work: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    try:
        with one_thread():
            return key, work(*arguments)
    except Exception as error:
        return key, Failure(error, traceback.format_exc())


def _fit(task: Task, model: Model) -> _Fit:
    start = perf_counter()
    return _Fit(model.fit(task.ratings, task.seed), perf_counter() - start)


def _run(job: Job, fits: dict[Model, _Fit]) -> Outcome:
    if isinstance(job.agent, BeliefAgent) and job.agent.ranks_by_bound():
        compiled_search()  # like an import, once for each process and charged to no agent
    start = perf_counter()
    if job.task is None or not isinstance(job.agent, Agent):
        agent = copy(job.agent)
    else:
        agent, task = deepcopy(job.agent), replace(job.task)
        task.fitted.update({model: fit.model for model, fit in fits.items()})
        Agent.fit(agent, task)
        agent.fit(task)
    fitted = perf_counter()
    trace = play(agent, job.scenario, np.random.default_rng(job.seed))
    return Outcome(trace, fitted - start + sum(fit.seconds for fit in fits.values()), perf_counter() - fitted)
