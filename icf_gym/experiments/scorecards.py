"""`scorecard`: any agents on every task, on one scale."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from icf_gym.agent.adapting import player_of, players_of
from icf_gym.agent.player import Player
from icf_gym.data.known import KNOWN_SETS
from icf_gym.envs.maker import EnvMaker
from icf_gym.errors import InputError, check_choice
from icf_gym.evaluation.comparison import DEFAULT_AGENTS, AgentInputError, compare
from icf_gym.evaluation.specification import makers_of
from icf_gym.experiments.folder import Folder
from icf_gym.experiments.scorecard_table import FLOOR, Scorecard
from icf_gym.identity import describe
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV
from icf_gym.results.results import Results
from icf_gym.results.verdict import BASELINES_BY_TIME
from icf_gym.storage import StrPath

_LARGEST_DOWNLOAD = 50  # megabytes, beyond which a data set is fetched only when asked for


class Challenge(NamedTuple):
    env: str
    tests: str
    dataset: str | None = None
    """For a task that is about its data."""


CHALLENGES = {
    "cold-start": Challenge(DEFAULT_ENV, "learning a new user's taste"),
    "drift": Challenge("ICF-MovieLens-Drift-v0", "following a taste that changes"),
    "slates": Challenge(DEFAULT_ENV, "ranking five items at a time"),
    "onboarding": Challenge("ICF-MovieLens-Onboarding-v0", "asking well"),
    "new-items": Challenge("ICF-MovieLens-NewItems-v0", "exploring across users"),
    "boredom": Challenge("ICF-MovieLens-Boredom-v0", "planning, so that the user stays"),
    "retail": Challenge("ICF-Retail-v0", "later orders, from the past alone", "online-retail"),
    "timeline": Challenge(
        "ICF-MovieLens-Timeline-v0", "later ratings, from the past alone", "ml-latest-small"
    ),
    "jester": Challenge("ICF-Jester-v0", "taste alone, on complete ratings", "jester"),
    "kuairec": Challenge("ICF-KuaiRec-v0", "taste alone, on complete viewing", "kuairec"),
}


def scorecard(
    agents: Any = DEFAULT_AGENTS,
    *,
    tasks: Iterable[str] | None = None,
    splits: int = 1,
    repeats: int = 1,
    seed: int = 0,
    n_jobs: int | None = None,
    out: StrPath | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Scorecard:
    """Run agents on every task. Whatever an agent or the data rules out is left out, with a note.

    Args:
        agents: As for `compare`. `most-liked` joins them, as the 0 of the scale; and in a split by time,
            so do `trending` and `buy-again`.
        tasks: Some of "cold-start", "drift", "slates", "onboarding", "new-items", "boredom", "retail",
            "timeline", "jester" and "kuairec". By default all, but "kuairec" only once it has been
            fetched.
        splits: How many random splits to run, where a task's users aren't fixed; or successive cuts.
        repeats: How many times to refit on each split.
        seed: For whatever is random in the agents.
        n_jobs: Processes to use; -1 for every core.
        out: A folder for the table, the plot and each task's results. A rerun resumes from it.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the first six tasks' environments, such as `dataset`.
    """
    tasks = [tasks] if isinstance(tasks, str) else tasks
    names = list(CHALLENGES if tasks is None else tasks)
    for name in names:
        check_choice("task", name, CHALLENGES)
    purpose = {"experiment": "scorecard", "splits": splits, "seed": seed, **describe(_identified(keywords))}
    folder = None if out is None else Folder(Path(out).expanduser(), purpose)
    running = {"repeats": repeats, "seed": seed, "n_jobs": n_jobs, "progress": progress}
    card = run_tasks(agents, names, keywords, folder, splits, tasks is not None, **running)
    if folder is not None:
        folder.write(card.report().files())
    return card


def run_tasks(
    agents: Any,
    names: list[str],
    keywords: Mapping[str, Any],
    folder: Folder | None,
    splits: int = 1,
    fetches: bool = False,
    **running: Any,
) -> Scorecard:
    players = players_of(agents)
    floor = player_of(FLOOR)
    if players.setdefault(FLOOR, floor).description() != floor.description():
        raise InputError(f"The label {FLOOR!r} is the scale's 0. Give your agent another.")
    if any(not CHALLENGES[name].dataset for name in names):
        makers_of(DEFAULT_ENV, None, splits, dict(keywords))  # a mistake that every task would share
    found: dict[str, Results] = {}
    notes: list[str] = []
    with progress_bar("Tasks", len(names), running.get("progress", True)) as update:
        for name in names:
            try:
                n_splits = 1 if name == "drift" else splits
                settings = _settings(name, keywords, fetches)
                makers = makers_of(CHALLENGES[name].env, None, n_splits, settings)
            except InputError as reason:
                notes.append(f"No {name}: {reason}")
            else:
                found[name] = _run(name, players, makers, folder, notes, settings | running)
            update(advance=1)
    if not found:
        raise InputError(" ".join(["No task can be run.", *notes]))
    return Scorecard(found, {name: CHALLENGES[name].tests for name in found}, notes)


def _settings(name: str, keywords: Mapping[str, Any], fetches: bool) -> dict[str, Any]:
    """The environment's keywords that make this task."""
    dataset = CHALLENGES[name].dataset
    if dataset and "dataset" in keywords and not fetches:
        raise InputError("it has its own data.")
    known = KNOWN_SETS.get(dataset or "")
    if known and known.megabytes > _LARGEST_DOWNLOAD and not (fetches or known.is_here()):
        raise InputError(
            f"it takes a download of {known.megabytes:.0f} MB. Run: icf-gym data fetch {dataset}"
        )
    settings = {} if dataset else dict(keywords)
    horizon = keywords.get("horizon", 120)
    if name == "slates":
        settings |= {"slate_size": 5, "horizon": max(1, horizon // 5), "reward": "ndcg"}
    if name == "onboarding":
        settings |= {"horizon": min(20, horizon), "questions": min(20, horizon) // 2}
    return settings


def _run(
    name: str,
    players: Mapping[str, Player],
    makers: Mapping[int, EnvMaker],
    folder: Folder | None,
    notes: list[str],
    keywords: Mapping[str, Any],
) -> Results:
    if any(maker.scenario.timeline for maker in makers.values()):
        players = players_of(BASELINES_BY_TIME) | dict(players)
    able = {}
    for label, player in players.items():
        try:
            for maker in makers.values():
                player.check(maker)
            able[label] = player
        except InputError as error:
            notes.append(f"No {name} for {label}: {error}")
    out = folder.claim() / f"results-{name}.icf" if folder else None
    try:
        return compare(able, CHALLENGES[name].env, splits=len(makers), out=out, **keywords)
    except AgentInputError as error:
        if error.results is None or FLOOR in error.causes:
            raise
        notes += [f"No {name} for {label}: {cause}" for label, cause in error.causes.items()]
        return error.results


def _identified(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords, with the data known by its hash."""
    if "dataset" not in keywords:
        return dict(keywords)
    resolved = EnvMaker.of(DEFAULT_ENV, **keywords).spec.kwargs
    return resolved | {"dataset": resolved["dataset"].fingerprint}
