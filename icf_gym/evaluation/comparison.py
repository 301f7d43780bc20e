"""`compare`: agents side by side, on the same users."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from icf_gym.envs.scenario import Scenario
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_integer, check_seed
from icf_gym.evaluation.checkpoint import Checkpoint
from icf_gym.evaluation.entrants import Entrant, describe, entrants_of
from icf_gym.evaluation.policy import Player, Policy
from icf_gym.evaluation.records import Run
from icf_gym.evaluation.results import Results
from icf_gym.evaluation.runner import survey
from icf_gym.evaluation.scenarios import scenarios_of, setup_of, versions
from icf_gym.evaluation.scheduling import Failure, Job, run_jobs
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV
from icf_gym.storage import StrPath

DEFAULT_AGENTS = ("random", "pop", "most-liked", "greedy", "linucb", "empirical-bayes")


class AgentError(RuntimeError):
    """Some agents failed. `results` has the others, or is None if there are no others."""

    def __init__(self, message: str, results: Results | None = None, details: str = "") -> None:
        super().__init__(message)
        self.results, self.details = results, details


class AgentInputError(AgentError, InputError):
    """Some agents failed, each for a reason that the caller can put right."""


def compare(
    agents: Any = DEFAULT_AGENTS,
    env: str = DEFAULT_ENV,
    *,
    splits: int = 1,
    repeats: int = 1,
    seed: int = 0,
    n_jobs: int | None = None,
    out: StrPath | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Results:
    """Fit each agent on the training users, and let it play one episode with each test user.

    Args:
        agents: A list of names, `Agent`s, `Tuning`s, `Policy`s, Stable-Baselines3 models, paths of saved
            agents, or functions `(observation, info) -> action`. A dict gives them labels.
        env: An environment's id.
        splits: How many random splits to run, with split seeds from 0.
        repeats: How many times to refit on each split, with new seeds.
        seed: The same seed gives the same recommendations, for any `n_jobs`.
        n_jobs: Processes to use; -1 for every core. Left out, `joblib.parallel_config` decides.
        out: A file for the results. Finished pieces are kept as they come, and a rerun resumes.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the environment. `users` is "test" here.
    """
    check_integer("repeats", repeats)
    check_seed("seed", seed)
    entrants = entrants_of(agents)
    scenarios = scenarios_of(env, splits, keywords)
    players = {split: _players(entrants, scenario) for split, scenario in scenarios.items()}
    descriptions = {label: describe(entrant) | {"seed": int(seed)} for label, entrant in entrants.items()}
    first = next(iter(scenarios.values()))
    cohorts = {split: survey(scenario) for split, scenario in scenarios.items()}
    blank = Results(setup_of(env, first), versions(), first.ratings.catalogue, cohorts, [])
    checkpoint = Checkpoint(out, blank, descriptions)
    wanted = [
        (label, split, repeat) for label in entrants for split in scenarios for repeat in range(repeats)
    ]
    missing = {key for key in wanted if key not in checkpoint.runs}

    def jobs(split: int) -> list[Job]:
        keys = [key for key in wanted if key in missing and key[1] == split]
        task = Task.of(scenarios[split])
        tasks = [replace(task, seed=(seed + 1_000_003 * repeat) % 2**32) for repeat in range(repeats)]
        return [
            Job(
                key=(label, split, repeat),
                agent=players[split][label],
                scenario=scenarios[split],
                task=None if isinstance(entrants[label], Policy) else tasks[repeat],
                seed=(seed, split, repeat),
            )
            for label, _, repeat in keys
        ]

    failures: dict[str, Failure] = {}
    groups: Iterator[list[Job]] = map(jobs, sorted({split for _, split, _ in missing}))
    with progress_bar("Comparing agents", len(missing), progress) as update:
        for (label, split, repeat), outcome in run_jobs(groups, n_jobs):
            if isinstance(outcome, Failure):
                failures.setdefault(label, outcome)
            else:
                checkpoint.add(Run(label, split, repeat, *outcome, descriptions[label]))
            update(advance=1)
    results = checkpoint.finish([key for key in wanted if key[0] not in failures], complete=not failures)
    if failures:
        raise _agent_error(failures, results) from next(iter(failures.values())).error
    return results


def _players(entrants: dict[str, Entrant], scenario: Scenario) -> dict[str, Player]:
    players = {}
    for label, entrant in entrants.items():
        try:
            players[label] = entrant.agent_for(scenario) if isinstance(entrant, Policy) else entrant
        except InputError as error:
            raise InputError(f"Can't run {label!r}. {error}") from None
    return players


def _agent_error(failures: dict[str, Failure], results: Results) -> AgentError:
    bugs = [failure for failure in failures.values() if not isinstance(failure.error, InputError)]
    message = "\n".join(f"The agent {label!r} failed: {failure.error}" for label, failure in failures.items())
    error = (AgentError if bugs else AgentInputError)(
        message, results if results.runs else None, "".join(bug.traceback for bug in bugs)
    )
    if results.runs:
        error.add_note("The other agents' results are in this error's `results`.")
    return error
