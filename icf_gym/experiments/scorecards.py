"""`scorecard`: any agents on every task, on one scale."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from icf_gym.agent.adapting import player_of, players_of
from icf_gym.agent.player import Player
from icf_gym.envs.maker import EnvMaker
from icf_gym.errors import InputError, check_integer, listing
from icf_gym.evaluation.comparison import DEFAULT_AGENTS, AgentInputError, compare
from icf_gym.evaluation.shared_fits import sharing_fits
from icf_gym.evaluation.specification import MOST_FITS, makers_of
from icf_gym.experiments import published_scores
from icf_gym.experiments.columns import Column, columns_of
from icf_gym.experiments.folder import Folder
from icf_gym.experiments.published_scores import PublishedColumn
from icf_gym.experiments.scorecard_table import CONTROL, FLOOR, Scorecard, Scored
from icf_gym.identity import describe
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV
from icf_gym.results.records import ORACLE
from icf_gym.results.results import Results
from icf_gym.results.verdict import BASELINES_BY_TIME
from icf_gym.storage import StrPath


def scorecard(
    agents: Any = DEFAULT_AGENTS,
    *,
    tasks: Any = None,
    controls: bool = True,
    published: bool = False,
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
        tasks: Environment ids, and any of "cold-start", "drift", "handover", "slates", "onboarding",
            "new-items", "boredom", "retail", "timeline", "jester" and "kuairec". By default all of those,
            but "kuairec" only once it has been fetched. A dict gives them labels, and there a task may also
            be a dict of its `env`, `wrappers`, `control`, what it `tests`, and keywords.
        controls: Whether to show each task's control, and mark the agents that beat it.
        published: Whether to add our agents' published scores, and your agents' leads over the best of them.
        splits: How many random splits to run, where a task's users aren't fixed; or successive cuts.
        repeats: How many times to refit on each split.
        seed: For whatever is random in the agents.
        n_jobs: Processes to use; -1 for every core.
        out: A folder for the table, the plot and each task's results. A rerun resumes from it.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the environments of the first seven tasks and of your own, such as `dataset`.
    """
    columns = columns_of(tasks)
    shipped = published_scores.load() if controls or published else {}
    if published and not shipped:
        raise InputError(
            "This copy of icf-gym has no published scores. Run it without them, and name the agents to "
            "compare with."
        )
    purpose = {"experiment": "scorecard", "splits": splits, "seed": seed, **describe(_identified(keywords))}
    folder = None if out is None else Folder(out, purpose)
    card = Scoring(
        players_of(agents),
        keywords,
        folder,
        running={"repeats": repeats, "seed": seed, "n_jobs": n_jobs, "progress": progress},
        splits=splits,
        were_asked_for=tasks is not None,
        controls=controls,
        shipped=shipped,
        shows_published=published,
    ).run(columns)
    if folder is not None:
        folder.write(card.report().files())
    return card


class _Plan(NamedTuple):
    """One column, ready to run."""

    column: Column
    settings: dict[str, Any]
    makers: dict[int, EnvMaker]
    published: PublishedColumn | None
    """Our scores on the very same task."""


@dataclass
class Scoring:
    """The making of one scorecard."""

    players: dict[str, Player]
    keywords: Mapping[str, Any]
    folder: Folder | None
    running: Mapping[str, Any]
    """For `compare`."""
    splits: int = 1
    were_asked_for: bool = False
    controls: bool = True
    shipped: Mapping[str, PublishedColumn] = field(default_factory=dict)
    shows_published: bool = False
    left_out: Collection[tuple[str, str]] = ()
    """Pairs of an agent and a task."""
    notes: list[str] = field(default_factory=list)

    def run(self, columns: Mapping[str, Column]) -> Scorecard:
        check_integer("splits", self.splits, 1, MOST_FITS)
        self.players.setdefault(FLOOR, player_of(FLOOR))
        self._check_labels()
        if any(column.name and not column.dataset for column in columns.values()):
            makers_of(DEFAULT_ENV, None, self.splits, dict(self.keywords))  # a mistake that all would share
        plans = {task: plan for task, column in columns.items() if (plan := self._plan(task, column))}
        if not plans:
            raise InputError(" ".join(["No task can be run.", *self.notes]))
        scored = {}
        with sharing_fits(), progress_bar("Tasks", len(plans), self.running.get("progress", True)) as update:
            for task, plan in plans.items():
                scored[task] = self._score(task, plan)
                update(advance=1)
        return Scorecard(scored, self.notes)

    def _check_labels(self) -> None:
        if CONTROL in self.players:
            raise InputError(f"The label {CONTROL!r} is the controls' row. Give your agent another.")
        taken = {FLOOR: "the scale's 0"}
        if self.shows_published:
            rows = [agent for column in self.shipped.values() for agent in column.scores]
            taken = dict.fromkeys(rows, "a published agent's") | taken
        for label, player in self.players.items():
            if label in taken and player.description() != player_of(label).description():
                raise InputError(f"The label {label!r} is {taken[label]}. Give your agent another.")

    def _plan(self, task: str, column: Column) -> _Plan | None:
        try:
            settings = column.settings(self.keywords, self.were_asked_for)
            makers = column.makers(settings, self.splits)
        except InputError as reason:
            if not column.name:
                raise reason.prefixed(f"Can't run the task {task!r}. ") from None
            self.notes.append(f"No {task}: {reason}")
            return None
        if not self.shipped:
            return _Plan(column, settings, makers, None)
        specification = published_scores.planned_specification(makers)
        published = next((one for one in self.shipped.values() if not one.differences(specification)), None)
        if self.shows_published and published is None:
            if namesake := self.shipped.get(column.name or task):
                raise InputError(
                    f"The published scores for {task} come from other settings "
                    f"({listing(namesake.differences(specification))}). Use its own data, rules and one "
                    "split; or leave out this task, or the published scores."
                )
            self.notes.append(f"No published scores for {task}.")
        return _Plan(column, settings, makers, published)

    def _score(self, task: str, plan: _Plan) -> Scored:
        players = dict(self.players)
        if any(maker.scenario.timeline for maker in plan.makers.values()):
            players = players_of(BASELINES_BY_TIME) | players
        control = plan.column.control if self.controls else None
        borrows_control = control is not None and self._has_published_control(plan)
        if control is not None and not borrows_control:
            players[CONTROL] = player_of(control)
        results = self._compare(task, plan, self._able(task, plan, players))
        scores = results.final_scores()
        rows = plan.published.rows(results.horizon) if plan.published else {}
        if borrows_control:
            scores[CONTROL] = rows[CONTROL]
        ours = [agent for agent in rows if self.shows_published and agent not in (CONTROL, ORACLE)]
        scores = {agent: rows[agent] for agent in ours} | scores
        results = results.with_runs([run for run in results.runs if run.agent != CONTROL])
        return Scored(results, scores, plan.column.tests, ours)

    def _has_published_control(self, plan: _Plan) -> bool:
        """Ours was fitted once with seed 0, so it stands for other fits only among the published rows."""
        published = plan.published
        if published is None or CONTROL not in published.scores or published.control != plan.column.control:
            return False
        return self.shows_published or (self.running["seed"], self.running["repeats"]) == (0, 1)

    def _able(self, task: str, plan: _Plan, players: Mapping[str, Player]) -> dict[str, Player]:
        able = {}
        for label, player in players.items():
            try:
                if (label, task) in self.left_out:
                    raise InputError("it was left out of this run.")
                for maker in plan.makers.values():
                    player.check(maker)
                able[label] = player
            except InputError as error:
                self.notes.append(f"No {task} for {label}: {error}")
        return able

    def _compare(self, task: str, plan: _Plan, players: Mapping[str, Player]) -> Results:
        column = plan.column
        out = self.folder.claim() / _file_name(task, column) if self.folder else None
        keywords = {"splits": len(plan.makers), "out": out, **plan.settings, **self.running}
        try:
            return compare(players, column.env, wrappers=column.wrappers, **keywords)
        except AgentInputError as error:
            if error.results is None or FLOOR in error.causes:
                raise
            self.notes += [f"No {task} for {label}: {cause}" for label, cause in error.causes.items()]
            return error.results


def _file_name(task: str, column: Column) -> str:
    """A column of ours that has moved on to a later id gets a new file, beside any from the earlier one."""
    version = column.env.rpartition("-")[2]
    suffix = f"-{version}" if column.name and version != "v0" else ""
    return f"results-{quote(task, safe='')}{suffix}.icf"


def _identified(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords, with the data known by its hash."""
    if "dataset" not in keywords:
        return dict(keywords)
    resolved = EnvMaker.of(DEFAULT_ENV, **keywords).spec.kwargs
    return resolved | {"dataset": resolved["dataset"].fingerprint}
