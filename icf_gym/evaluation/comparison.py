"""`compare`: agents side by side, on the same users."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from icf_gym.agent.adapting import players_of
from icf_gym.agent.player import Player
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.errors import InputError, check_integer, check_seed
from icf_gym.evaluation.oracle import evaluated_users
from icf_gym.evaluation.resuming import ResultsFile
from icf_gym.evaluation.scheduling import Failure, Job, run_jobs
from icf_gym.evaluation.specification import MOST_FITS, description_of, makers_of, setup_of, task_of, versions
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV
from icf_gym.results.records import Run
from icf_gym.results.results import Results
from icf_gym.results.verdict import BASELINES_BY_TIME
from icf_gym.storage import StrPath, claimed, expanded

MOST_RECOMMENDATIONS = 400_000_000  # about 10 GB of records
DEFAULT_AGENTS: tuple[str, ...] = ("random", "pop", "most-liked", "greedy", "linucb", "empirical-bayes")


class AgentError(RuntimeError):
    """Some agents failed. `causes` has their errors by label, and `results` any other agents' results."""

    def __init__(self, message: str, results: Results | None = None, details: str = "") -> None:
        super().__init__(message)
        self.results, self.details = results, details
        self.causes: dict[str, Exception] = {}


class AgentInputError(AgentError, InputError):
    """Some agents failed, each for a reason that the caller can put right."""


def compare(
    agents: Any = None,
    env: str = DEFAULT_ENV,
    *,
    wrappers: Wrappers | None = None,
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
            agents, or functions `(observation, info) -> action`. A dict gives them labels. Left out, a
            few quick ones, and in a split by time "trending", "buy-again" and "blend" too.
        env: The id of one of our environments, or of a subclass.
        wrappers: Gymnasium wrappers, innermost first. An episode ends when the outermost says so, and
            `return` is what that one pays.
        splits: How many random splits to run, with split seeds from 0; or how many successive cuts.
        repeats: How many times to refit on each split, with new seeds.
        seed: The same seed gives the same recommendations, for any `n_jobs`.
        n_jobs: Processes to use; -1 for every core. Left out, `joblib.parallel_config` decides.
        out: A file for the results. Finished pieces are kept as they come, and a rerun reuses those
            whose code is ours or declares a `version`.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the environment. `users` is "test" here.
    """
    check_integer("repeats", repeats, 1, MOST_FITS)
    check_seed("seed", seed)
    given = None if agents is None else players_of(agents)  # a mistake here shows before any download
    makers = makers_of(env, wrappers, splits, keywords)
    first = next(iter(makers.values()))
    players = given or players_of(default_agents(first))
    _check(players, makers, repeats)
    descriptions = {label: description_of(player, seed) for label, player in players.items()}
    setup = setup_of(first, keywords.get("users"))
    evaluated = {split: evaluated_users(maker) for split, maker in makers.items()}
    blank = Results(setup, versions(), first.scenario.source.catalogue, evaluated, [])
    wanted = [(label, split, repeat) for label in players for split in makers for repeat in range(repeats)]

    def jobs(split: int) -> list[Job]:
        task = task_of(makers[split])
        tasks = [replace(task, seed=(seed + 1_000_003 * repeat) % 2**32) for repeat in range(repeats)]
        return [
            Job((label, split, repeat), players[label], tasks[repeat], makers[split], (seed, split, repeat))
            for label, its_split, repeat in missing
            if its_split == split
        ]

    failures: dict[str, Failure] = {}
    path = None if out is None else expanded(out)
    with claimed(path) if path else nullcontext():
        file = ResultsFile(path, blank, descriptions, repeats) if path else None
        runs = file.reusable() if file else {}
        missing = [key for key in wanted if key not in runs]
        for label in dict.fromkeys(label for label, _, _ in missing):
            to_come = [makers[split] for its_label, split, _ in missing if its_label == label]
            players[label] = players[label].about_to_play(label, to_come, path)
        groups = map(jobs, sorted({split for _, split, _ in missing}))
        with progress_bar("Comparing agents", len(missing), progress) as update:
            for (label, split, repeat), outcome in run_jobs(groups, n_jobs):
                if isinstance(outcome, Failure):
                    failures.setdefault(label, outcome)
                else:
                    run = Run(label, split, repeat, description=descriptions[label], **outcome._asdict())
                    runs[run.key] = run
                    if file:
                        file.add(run)
                update(advance=1)
        results = blank.with_runs([runs[key] for key in wanted if key[0] not in failures])
        if file:
            file.finish(results, complete=not failures)
    if failures:
        raise _agent_error(failures, results) from next(iter(failures.values())).error
    return results


def default_agents(maker: EnvMaker) -> tuple[str, ...]:
    if maker.scenario.timeline:
        return *DEFAULT_AGENTS, *BASELINES_BY_TIME, "blend"
    return DEFAULT_AGENTS


def _check(players: Mapping[str, Player], makers: Mapping[int, EnvMaker], repeats: int) -> None:
    each = sum(len(maker.scenario.users) * maker.scenario.rules.n_shown for maker in makers.values())
    if (total := each * len(players) * repeats) > MOST_RECOMMENDATIONS:
        raise InputError(
            f"This would record {total:,} recommendations, past the limit of {MOST_RECOMMENDATIONS:,}. "
            "Use fewer agents, splits, repeats or users."
        )
    for label, player in players.items():
        try:
            for maker in makers.values():
                player.check(maker)
        except InputError as error:
            raise error.prefixed(f"Can't run {label!r}. ") from None


def _agent_error(failures: dict[str, Failure], results: Results) -> AgentError:
    bugs = [failure for failure in failures.values() if not isinstance(failure.error, InputError)]
    message = "\n".join(f"The agent {label!r} failed: {failure.error}" for label, failure in failures.items())
    kind = AgentError if bugs else AgentInputError
    error = kind(message, results if results.runs else None, "".join(bug.traceback for bug in bugs))
    error.causes = {label: failure.error for label, failure in failures.items()}
    if results.runs:
        error.add_note("The other agents' results are in this error's `results`.")
    return error
