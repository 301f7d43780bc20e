"""The commands that run agents."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import icf_gym
from icf_gym.cli.options import EVERY_KEYWORD, PROTOCOL, Overwrite, processes, with_options, wrappers_of
from icf_gym.errors import InputError, check_choice
from icf_gym.progress import announce
from icf_gym.registration import DEFAULT_ENV

AgentName = Annotated[str, Argument(help="A name or module:Class, with any settings: linucb:rank=10.")]
Agents = Annotated[
    list[str] | None,
    Argument(help="Names with any settings (linucb:alpha=0.3,rank=20), module:Class, or saved agents."),
]
Env = Annotated[str, Option(help="An environment's id.")]
Seed = Annotated[int, Option(help="For whatever is random in the agents.")]
Jobs = Annotated[int, Option("--n-jobs", "-j", help="Processes to use; -1 for every core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Metric = Annotated[
    str | None, Option(help="hits, recall, ndcg, rating, return, length, regret, novelty or diversity.")
]
Splits = Annotated[int, Option(help="How many random splits of the users, or successive cuts in time.")]
Repeats = Annotated[int, Option(help="How many refits with new seeds.")]
_ONLY_TABLES = (".csv", ".tsv", ".txt", ".md", ".tex", ".json", ".xlsx", ".png", ".pdf")


@with_options(EVERY_KEYWORD, imports=True)
def compare(
    agents: Agents = None,
    env: Env = DEFAULT_ENV,
    splits: Splits = 1,
    repeats: Repeats = 1,
    seed: Seed = 0,
    metric: Metric = None,
    baseline: Annotated[str | None, Option(metavar="AGENT", help="Test the others against it.")] = None,
    out: Annotated[Path | None, Option(help="A file for the results. A rerun resumes from it.")] = None,
    n_jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **keywords: Any,
) -> None:
    """Run agents on the same test users, and print their scores."""
    from icf_gym.agent.adapting import players_of
    from icf_gym.envs.maker import EnvMaker
    from icf_gym.evaluation.comparison import default_agents
    from icf_gym.results.metrics import METRICS

    players = players_of(agents) if agents else None
    check_choice("metric", metric or "hits", METRICS)
    if baseline is not None:
        labels = players or default_agents(EnvMaker.of(env, **{"users": "test", **keywords}))
        check_choice("baseline", baseline, labels)
    if out is not None and out.suffix.lower() in _ONLY_TABLES:
        raise InputError(f"--out writes every recommendation, for Results.load. Name it like {out.stem}.icf.")
    with _agents_failing(metric), processes(n_jobs, scheduler) as n_jobs:
        results = icf_gym.compare(
            players, env, splits=splits, repeats=repeats, seed=seed, n_jobs=n_jobs, out=out, **keywords
        )
    _print_results(results, metric, baseline)


@with_options(PROTOCOL, imports=True)
def scorecard(
    agents: Agents = None,
    task: Annotated[
        list[str] | None,
        Option(
            help="A name such as boredom, or an id with any settings (MyTask-v0:horizon=20,control=pop); "
            "repeat it. By default, all of ours."
        ),
    ] = None,
    controls: Annotated[bool, Option(help="Mark the agents that beat each task's control.")] = True,
    published: Annotated[bool, Option("--published", help="Add our agents' published scores.")] = False,
    splits: Splits = 1,
    repeats: Repeats = 1,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="A folder for the table, the plot and the results.")] = None,
    n_jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **keywords: Any,
) -> None:
    """Run agents on every task, and print their scores on one scale."""
    from icf_gym.evaluation.comparison import DEFAULT_AGENTS

    with _agents_failing(None), processes(n_jobs, scheduler) as n_jobs:
        runs: dict[str, Any] = {"splits": splits, "repeats": repeats, "seed": seed, "n_jobs": n_jobs}
        rows: dict[str, Any] = {"controls": controls, "published": published}
        tasks = _tasks_of(task) if task else None
        print(icf_gym.scorecard(agents or DEFAULT_AGENTS, tasks=tasks, out=out, **rows, **runs, **keywords))


@with_options(PROTOCOL)
def reproduce(
    name: Annotated[
        str, Argument(help="cold-start, drift, top-n, sweep, case-studies, voi, rl or all-agents.")
    ],
    out: Annotated[Path | None, Option(help="A folder for tables, figures and results.")] = None,
    tune: Annotated[bool, Option("--tune", help="Find the settings again, on validation users.")] = False,
    user: Annotated[str | None, Option(metavar="ID", help="Whom case-studies follows.")] = None,
    leave_out: Annotated[
        list[str] | None, Option(metavar="AGENT@TASK", help="A cell for all-agents to skip; repeat it.")
    ] = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
    **keywords: Any,
) -> None:
    """Make one of the papers' tables or figures, or one of ours."""
    with processes(n_jobs, scheduler) as n_jobs:
        made = icf_gym.reproduce(
            name, out, tune=tune, user=user, leave_out=leave_out or (), n_jobs=n_jobs, **keywords
        )
    print(made)
    if out is not None:
        announce(f"Wrote {out}")


@with_options(EVERY_KEYWORD, imports=True)
def tune(
    agent: AgentName,
    search: Annotated[
        list[str] | None,
        Option(
            metavar="SETTING=A,B,..",
            help="Values to try, or LOW..HIGH[:log]; repeat it. By default, the agent's grid.",
        ),
    ] = None,
    env: Env = DEFAULT_ENV,
    metric: Metric = None,
    folds: Annotated[int, Option(help="How many groups of training users are held out in turn.")] = 5,
    trials: Annotated[int, Option(help="How many candidates to try, where there are ranges.")] = 40,
    seed: Seed = 0,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
    **keywords: Any,
) -> None:
    """Search an agent's settings on held-out training users."""
    from icf_gym.agent.registry import parse_settings, parse_value

    space: dict[str, Any] = {}
    for text in search or ():
        setting, _, values = text.partition("=")
        if not values:
            raise InputError(f"Can't read --search {text}. Write it as --search alpha=0.1,0.3,1.")
        is_range = ".." in values and "," not in values
        parsed = map(parse_value, re.split(r"\.\.|:" if is_range else ",", values))
        space[setting.strip()] = tuple(parsed) if is_range else list(parsed)
    with processes(n_jobs, scheduler) as n_jobs:
        tuning = icf_gym.tune(
            agent, space, env, metric=metric, folds=folds, trials=trials, seed=seed, n_jobs=n_jobs, **keywords
        )
    name, _, given = agent.rpartition(":") if "=" in agent else (agent, "", "")
    settings = (parse_settings(given) if given else {}) | tuning.best_settings
    spelt = ",".join(f"{setting}={value}" for setting, value in settings.items())
    print(tuning)
    print(f"\nGive it to compare, with the same data and split, as: {shlex.quote(f'{name}:{spelt}')}")


@with_options(EVERY_KEYWORD, imports=True)
def train(
    agent: AgentName,
    out: Annotated[Path, Option(help="A file for the agent, which compare loads.")],
    env: Env = DEFAULT_ENV,
    seed: Seed = 0,
    tensorboard: Annotated[Path | None, Option(help="A folder for TensorBoard's logs.")] = None,
    overwrite: Overwrite = False,
    **keywords: Any,
) -> None:
    """Fit an agent on the training users, and save it."""
    try:
        icf_gym.train(
            agent, env, out=out, overwrite=overwrite, seed=seed, tensorboard=tensorboard, **keywords
        )
    except KeyboardInterrupt as interruption:
        announce(" ".join(["Interrupted.", *getattr(interruption, "__notes__", ())]))
        raise Exit(130) from None
    print(f"Saved {out}")


@with_options(EVERY_KEYWORD, imports=True)
def collect(
    agent: AgentName,
    env: Env = DEFAULT_ENV,
    episodes: Annotated[int, Option(help="How many to log.")] = 1000,
    epsilon: Annotated[float, Option(help="The chance of a random action.")] = 0.1,
    dataset_id: Annotated[str | None, Option(help="Minari's name for it, like icf/linucb-v0.")] = None,
    seed: Seed = 0,
    **keywords: Any,
) -> None:
    """Log an agent's episodes with training users, as a Minari data set."""
    dataset = icf_gym.collect(
        agent, env, episodes=episodes, epsilon=epsilon, dataset_id=dataset_id, seed=seed, **keywords
    )
    print(f"Wrote {dataset.id}, with {dataset.total_steps:,} steps, to {dataset.storage.data_path}")


def _tasks_of(texts: list[str]) -> dict[str, Any]:
    """Labelled tasks, from names, ids and ID:SETTING=VALUE,... A + joins several wrappers."""
    from icf_gym.agent.registry import parse_settings

    tasks: dict[str, Any] = {}
    for text in texts:
        env, *given = re.split(r":(?=\w+=)", text, maxsplit=1)
        if not given:
            tasks[text] = text
            continue
        task = {"env": env, **parse_settings(given[0])}
        if "wrappers" in task:
            task["wrappers"] = wrappers_of(str(task["wrappers"]).split("+"))
        label = str(task.pop("label", text))
        if label in tasks:
            raise InputError(f"Two tasks have the label {label!r}. Give each its own.")
        tasks[label] = task
    return tasks


@contextmanager
def _agents_failing(metric: str | None) -> Iterator[None]:
    """If some agents fail, the others' scores are still printed."""
    try:
        yield
    except icf_gym.AgentError as error:
        if error.results:
            _print_results(error.results, metric, None)
        raise InputError(f"{error}\n{error.details}".strip()) from None


def _print_results(results: icf_gym.Results, metric: str | None, baseline: str | None) -> None:
    from icf_gym.results import tables

    print(results.report(metric))
    if baseline is not None:
        tests = results.significance(baseline, results.horizon, metric or results.setup["headline"])
        print(f"\nAgainst {baseline}, paired by user:\n\n{tables.numbers(tests)}")
