"""Runs many agents on many tasks, over cores or machines, with the same outcome however it is spread."""

import pickle
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from icf_gym.agent.base import provenance_of
from icf_gym.agent.player import Player, has_users_code
from icf_gym.agent.policy import Policy
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.evaluation.runner import play
from icf_gym.evaluation.shared_fits import fit_key, kept_fits
from icf_gym.isolation import one_thread, seeded
from icf_gym.models import FittedModel, Model
from icf_gym.models.compiling import Kernel
from icf_gym.pickling import pickled
from icf_gym.processes import can_fork, in_forks, in_new_interpreter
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

    def has_users_code(self) -> bool:
        maker = self.maker
        environment = [maker.entry_point, maker.spec.additional_wrappers, maker.wrappers]
        return has_users_code([self.player.code(), environment, maker.scenario.rules.truth])


class Outcome(NamedTuple):
    trace: Trace
    fit_seconds: float
    run_seconds: float
    transcript: list[dict[str, Any]]


class Failure(NamedTuple):
    error: Exception
    traceback: str


class _Work(NamedTuple):
    key: Any
    call: Callable[[], Any]
    is_users: bool
    """Whether it runs a user's code."""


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
        is_only_wave = True
        for group in groups:
            wave += group
            del group
            if sum(len(task.ratings) for task in {job.task for job in wave}) > _RATINGS_AT_ONCE:
                yield from _run_wave(wave, parallel, is_only_wave=False)
                wave, is_only_wave = [], False
        yield from _run_wave(wave, parallel, is_only_wave)


def _run_wave(jobs: list[Job], parallel: Parallel, is_only_wave: bool) -> Iterator[tuple[Any, Any]]:
    """Fit each distinct model of each task once, then run the jobs, each sent only the fits it needs."""
    users_jobs = {job for job in jobs if job.has_users_code()}
    stays_here = is_only_wave and len(users_jobs) == 1  # where a debugger can reach it
    needs = {job: {(job.task, model.key()): model for model in job.player.models(job.task)} for job in jobs}
    distinct = {key: model for job in jobs for key, model in needs[job].items()}
    wanted = [(task, model) for (task, _), model in distinct.items()]
    fits = dict(zip(distinct, _fit_all(wanted, parallel, stays_here), strict=True))
    ready = []
    for job in jobs:
        found = [fits[key] for key in needs[job]]
        if failures := [fit for fit in found if isinstance(fit, Failure)]:
            yield job.key, failures[0]
        else:
            call = partial(_attempt, _one_seed(job.seed), _run, job, found)
            ready.append(_Work(job.key, call, job in users_jobs))
    yield from _spread(ready, parallel, stays_here)


def _fit_all(wanted: list[tuple[Task, Model]], parallel: Parallel, stays_here: bool) -> list[_Fit | Failure]:
    """Kept fits are pickled, so that nothing an agent does to one can reach a later task."""
    kept = kept_fits.get()
    fits, keys, fitting = {}, {}, []
    for number, (task, model) in enumerate(wanted):
        is_users = has_users_code(model)  # which may depend on more than a key can tell
        if kept is not None and not is_users:
            keys[number] = fit_key(task, model)
        if kept and keys.get(number) in kept:
            fits[number] = pickle.loads(kept[keys[number]])._replace(model=model)
        else:
            fitting.append(_Work(number, partial(_attempt, task.seed, _fit, task, model), is_users))
    for number, fit in _spread(fitting, parallel, stays_here):
        fits[number] = fit
        if kept is not None and number in keys and not isinstance(fit, Failure):
            kept[keys[number]] = pickle.dumps(fit)
    return [fits[number] for number in range(len(wanted))]


def _spread(works: list[_Work], parallel: Parallel, stays_here: bool) -> Iterator[tuple[Any, Any]]:
    """Our own code keeps no state, so joblib's workers run it. A user's gets a new process each time."""
    yield from parallel(delayed(_keyed)(work.key, work.call) for work in works if not work.is_users)
    calls = [(work.key, work.call) for work in works if work.is_users]
    is_local = type(get_active_backend()[0]).__module__ == "joblib._parallel_backends"
    outcomes: Iterable[tuple[Any, Any]]
    if stays_here:
        outcomes = ((key, call()) for key, call in calls)
    elif is_local and can_fork():
        outcomes = in_forks(calls, effective_n_jobs(parallel.n_jobs))
    else:
        outcomes = parallel(delayed(_keyed)(key, _sent(call)) for key, call in calls)
    for key, outcome in outcomes:
        yield key, Failure(outcome, "") if isinstance(outcome, Exception) else outcome


def _keyed(key: Any, call: Callable[[], Any]) -> tuple[Any, Any]:
    return key, call()


def _sent(call: Callable[[], Any]) -> Callable[[], Any]:
    try:
        return partial(in_new_interpreter, pickled(call))
    except Exception as error:
        return partial(
            InputError,
            f"Each run needs a process of its own, but it can't be sent to one ({error}). "
            "Make that object inside the function or method that uses it.",
        )


def _one_seed(seeds: tuple[int, ...]) -> int:
    return int(np.random.SeedSequence(seeds).generate_state(1)[0])


def _attempt(seed: int, work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with one_thread(), seeded(seed):
            return work(*arguments)
    except Exception as error:
        return Failure(error, traceback.format_exc())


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
    if isinstance(job.player, Policy):  # it may have been trained under other rules
        agent.read_rules(task)
    fitted = _clock()
    provenance = provenance_of(agent)
    if provenance is not None and not job.maker.scenario.is_training:
        provenance.check(job.maker.scenario, "Let it learn only in task.make_vec(n), on the task's own data.")
    trace = play(agent, job.maker, np.random.default_rng(job.seed), _one_seed(job.seed))
    fit_seconds = fitted - start + sum(fit.seconds for fit in fits)
    return Outcome(trace, fit_seconds, _clock() - fitted, agent.transcript())
