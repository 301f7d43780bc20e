"""`Results`: what a comparison found."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.scale import Scale
from icf_gym.errors import InputError, Remedy, check_choice, check_integer
from icf_gym.identity import check_same
from icf_gym.results import file, tables
from icf_gym.results.episodes import by_group, estimated, paired, paired_test
from icf_gym.results.joining import numbers_by_cut, renumbered, united
from icf_gym.results.marks import marks_of
from icf_gym.results.metrics import USUAL_METRICS, AnyMetric, gini, measure, metric_of, name_of
from icf_gym.results.records import EvaluatedUsers, Run, Trace
from icf_gym.results.statistics import holm
from icf_gym.results.transcripts import notes_on_replies, transcripts_of
from icf_gym.results.verdict import baseline_name, verdict
from icf_gym.storage import StrPath, opened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORACLE = "oracle"
Steps = int | Iterable[int] | None
Metrics = AnyMetric | Iterable[AnyMetric] | None
# Everything in a setup must agree between results, except for what these two list.
_ONLY_FOR_READING = (
    "env",
    "data",
    "n_users",
    "eligible_users",
    "scale",
    "simulated",
    "headline",
    "split_seed",
    "cut",
    "until",
)
# Within a split its fingerprint stands for these, however they were spelt. Across splits they must agree too.
_MAKING_THE_SPLITS = ("users", "split", "test_users", "validation_users", "listed_new_items")


@dataclass(eq=False, repr=False)
class Results:
    """Every recommendation of a comparison, from which all tables are worked out. Steps count from 1.

    `setup` records the environment's settings and the data's hash, `versions` the libraries, and each of
    `runs` its agent's settings and seed.
    """

    setup: dict[str, Any]
    versions: dict[str, str]
    catalogue: Catalogue
    evaluated: dict[int, EvaluatedUsers]
    runs: Sequence[Run]

    def __post_init__(self) -> None:
        self.agents = list(dict.fromkeys(run.agent for run in self.runs))
        self.runs = sorted(self.runs, key=lambda run: (self.agents.index(run.agent), run.key))
        self.scale = Scale(**self.setup["scale"])
        self.horizon: int = self.setup["horizon"]
        self._is_by_time = any(users.cut for users in self.evaluated.values())

    def summary(
        self, steps: Steps = None, metrics: Metrics = None, oracle: bool = False, by: Any = None
    ) -> pd.DataFrame:
        """agent, metric, step, mean, ci_low, ci_high; with repeats, `repeat_sd` is their means' spread.

        A metric may be your own function of a `Played`. `by` maps user ids to groups, as a dict, a Series
        or a function, and adds the column `group`. In a split by time, `by="returning"` parts new users
        from returning ones.
        """
        at, frames = self.chosen_steps(steps), []
        agents = [*self.agents, ORACLE] if oracle else self.agents
        for agent, metric in product(agents, _chosen_metrics(metrics)):
            for group, episodes in by_group(self._episodes(agent, metric, at), by, self.evaluated):
                names = {"agent": agent, **group, "metric": name_of(metric), "step": at}
                frames.append(pd.DataFrame(names | estimated(episodes).interval()))
                if any(run.repeat for run in self.runs):
                    frames[-1]["repeat_sd"] = episodes.groupby("repeat").mean().std().to_numpy()
        return pd.concat(frames, ignore_index=True)

    def significance(
        self, baseline: str = "greedy", steps: Steps = None, metrics: Metrics = None
    ) -> pd.DataFrame:
        """Each agent less `baseline`, paired by user: the difference, its interval, and a p-value.

        The test is Wilcoxon's after one fit, and after several a t-test that counts the fits' luck too.
        `p_holm` corrects across agents within a metric and step; `significant` is `p_holm < 0.05`.
        """
        check_choice("baseline", baseline, [*self.agents, ORACLE])
        if self.agents == [baseline]:
            raise InputError(f"There is no other agent to test against {baseline}. Compare two or more.")
        at, frames = self.chosen_steps(steps), []
        others = [agent for agent in self.agents if agent != baseline]
        for agent, metric in product(others, _chosen_metrics(metrics)):
            ours, theirs = self._episodes(agent, metric, at), self._episodes(baseline, metric, at)
            columns = paired_test(ours, theirs)
            frames.append(pd.DataFrame({"agent": agent, "metric": name_of(metric), "step": at, **columns}))
        table = pd.concat(frames, ignore_index=True)
        table["p_holm"] = table.groupby(["metric", "step"])["p_value"].transform(holm)
        return table.assign(significant=table["p_holm"] < 0.05)

    def verdict(self, metric: AnyMetric | None = None, step: int | None = None) -> str:
        """In plain words, whether any agent beats the simple baselines, by default at the last step.

        The test is paired by user, and its interval is widened for having picked the best of several.
        """
        metric = metric or self.setup["headline"]
        at = self.chosen_steps(self.horizon if step is None else [step])
        episodes = {agent: self._episodes(agent, metric, at) for agent in self.agents}
        names = {run.agent: baseline_name(run.description) for run in self.runs}
        baselines = {agent: name for agent, name in names.items() if name}
        return verdict(episodes, baselines, metric_of(metric), self._is_by_time)

    def steps(self, titles: bool = False) -> pd.DataFrame:
        """agent, split, repeat, user, step, position, item, rating, hit. An unrated item's rating is NaN."""
        frames = []
        for run in self.runs:
            user, step, position = np.indices(run.trace.items.shape).reshape(3, -1)
            items, rating, rated = run.trace.items.ravel(), run.trace.rating.ravel(), run.trace.rated.ravel()
            columns = {
                **dict(zip(("agent", "split", "repeat"), run.key, strict=True)),
                "user": self.evaluated[run.split].users[user],
                "step": step + 1,
                "position": position + 1,
                "item": self.catalogue.ids[items],
                "rating": np.where(rated, rating, np.nan),
                "hit": self.scale.feedback(rating, rated).hit,
            }
            if self.setup["questions"]:
                columns["question"] = step < self.setup["questions"]
            if titles:
                columns["title"] = np.array(self.catalogue.titles, object)[items]
                genres = [", ".join(names) for names in self.catalogue.genres]
                columns["genres"] = np.array(genres, object)[items]
            frames.append(pd.DataFrame(columns)[items >= 0])
        return pd.concat(frames, ignore_index=True)

    def transcripts(self) -> pd.DataFrame:
        """For each call of a `Chat`: agent, split, repeat, user, step, prompt, reply, picks and valid."""
        return transcripts_of(self.runs)

    def timings(self) -> pd.DataFrame:
        """agent, split, repeat, fit_seconds, run_seconds, decisions. A decision is one user's slate."""
        rows = [(*run.key, run.fit_seconds, run.run_seconds, run.trace.played.sum()) for run in self.runs]
        columns = ["agent", "split", "repeat", "fit_seconds", "run_seconds", "decisions"]
        return pd.DataFrame(rows, columns=columns)

    def diagnostics(self, step: int | None = None) -> pd.DataFrame:
        """For each agent and the oracle, up to `step`: hits, and what the recommendations were like.

        `unrated` and `repeated` are shares of the recommendations. `coverage` is the share of the catalogue
        that one run recommends to anyone, and `gini` how unequally: 0 if all items are shown equally often.
        `novelty` and `diversity` are the metrics of those names.
        """
        (step,) = self.chosen_steps(self.horizon if step is None else step)
        means = self.summary(step, ["hits", "novelty", "diversity"], oracle=True)
        means = means.set_index(["metric", "agent"])["mean"]

        def shares(trace: Trace) -> list[Any]:
            is_shown = trace.items[:, :step] >= 0
            rated, repeated = trace.rated[:, :step][is_shown], trace.repeated[:, :step][is_shown]
            counts = np.bincount(trace.items[:, :step][is_shown], minlength=len(self.catalogue))
            return [np.mean(~rated & ~repeated), repeated.mean(), np.mean(counts > 0), gini(counts)]

        table = means["hits"].to_frame("hits")
        table[["unrated", "repeated", "coverage", "gini"]] = [
            np.mean([shares(trace) for trace in self.traces(agent).values()], axis=0) for agent in table.index
        ]
        return table.assign(novelty=means["novelty"], diversity=means["diversity"]).reset_index()

    def table(self, metric: AnyMetric | None = None, steps: Steps = None) -> pd.DataFrame:
        """Agents x steps as "mean ± half the interval", with the oracle last. `print` shows it."""
        return tables.wide(self.summary(steps, metric or self.setup["headline"], oracle=True))

    def to_latex(self, metric: AnyMetric | None = None, steps: Steps = None) -> str:
        """`table` as a booktabs tabular. The best is bold, and a dagger is significantly behind it."""
        steps = self.chosen_steps(steps)
        return tables.latex(self.table(metric, steps), self._marks(metric, steps))

    def plot(
        self,
        metric: AnyMetric | None = None,
        ax: "Axes | None" = None,
        baseline: str | None = None,
        agents: Sequence[str] | None = None,
    ) -> "Axes":
        """The curves of all or some `agents`, with 95% bands; with `baseline`, their paired lead over it.

        Overlapping bands can hide a real gap. So in a figure of its own, a second panel has the paired
        differences from the best agent, for those whose bands overlap with its.
        """
        from icf_gym.results.plots import new_axes, plot_curves

        metric, agents = metric or self.setup["headline"], agents or self.agents
        for agent in [*agents, *filter(None, [baseline])]:
            check_choice("agent", agent, [*self.agents, ORACLE])
        periods = np.atleast_2d(next(iter(self.evaluated.values())).periods)
        switches = np.flatnonzero(np.diff(periods).all(axis=0)) + 1  # those that all users share
        panels = [(baseline, self._curves(metric, agents, baseline))]
        if ax is None and baseline is None:
            best, *close = _level_with_the_best(panels[0][1], metric_of(metric).higher_is_better)
            if close:
                panels.append((best, self._curves(metric, close, best)))
        axes = [ax] if ax else new_axes(len(panels))
        for panel, (less, curves) in zip(axes, panels, strict=True):
            plot_curves(curves, metric_of(metric).axis_label, agents, switches.tolist(), less, panel)
        return axes[0]

    def merge(self, other: Results) -> Results:
        """New results with the agents of both. The data, rules and splits must be the same."""
        check_same(self.specification(), other.specification(), "These results come from", "Keep them apart.")
        return self.with_runs(united([*self.runs, *other.runs]))

    @classmethod
    def concat(cls, parts: Iterable[Results]) -> Results:
        """Join the same agents' runs on other splits or cuts, or with other seeds, which become repeats."""
        if not (parts := list(parts)):
            raise InputError("There are no results to join.")
        if all(part._is_by_time for part in parts):
            splits = [users for part in parts for users in part.evaluated.values()]
            numbers = numbers_by_cut(splits, min(min(part.evaluated) for part in parts))
            parts = [part._with_split_numbers(numbers) for part in parts]
        evaluated = dict(sorted(ChainMap(*(part.evaluated for part in parts)).items()))
        first = parts[0]
        for part in parts:
            own_splits = {split: evaluated[split] for split in part.evaluated}
            expected = replace(first, evaluated=own_splits).specification()
            expected |= {name: first.setup[name] for name in _MAKING_THE_SPLITS if name in first.setup}
            found = part.setup | part.specification()
            check_same(expected, found, "These results come from", "Keep them apart.")
        runs = united(renumbered([run for part in parts for run in part.runs], evaluated))
        return replace(first, evaluated=evaluated, runs=runs)

    @staticmethod
    def side_by_side(
        parts: Mapping[str, Results], metric: AnyMetric | None = None, latex: bool = False
    ) -> Any:
        """One table, as a DataFrame or in LaTeX, with a column for each data set's or task's last step."""
        columns = [part.table(metric, part.horizon).add_prefix(f"{name}: ") for name, part in parts.items()]
        table = pd.concat(columns, axis=1).fillna("")
        table = table.loc[[*table.index.drop(ORACLE), ORACLE]]
        if not latex:
            return table
        marks = [part._marks(metric, [part.horizon], f"{name}: ") for name, part in parts.items()]
        return tables.latex(table, ChainMap(*marks))

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write one file. It replaces another only if that holds nothing more, or with `overwrite`."""
        if not overwrite and Path(path).expanduser().exists():
            try:
                loses_nothing = len(self.merge(self.load(path)).runs) == len(self.runs)
            except InputError:
                loses_nothing = False
            if not loses_nothing:
                raise InputError(
                    f"{path} holds something else. Use another path.", Remedy("To replace it", overwrite=True)
                )
        file.write(path, self.setup, self.versions, self.catalogue, self.evaluated, self.runs)

    @classmethod
    def load(cls, path: StrPath) -> Results:
        with opened(path, "results", file.VERSION) as stored:
            results = cls(*file.parts_of(*stored))
            results.report()  # so that damage shows now
        return results

    def with_runs(self, runs: Sequence[Run]) -> Results:
        return replace(self, runs=runs)

    def specification(self) -> dict[str, Any]:
        """All that must be the same for two agents' scores to be comparable."""
        ignored = (*_ONLY_FOR_READING, *_MAKING_THE_SPLITS)
        rules = {name: value for name, value in self.setup.items() if name not in ignored}
        return {
            "data, or its scale": rules.pop("data_hash"),
            "titles of the items": self.catalogue.titles,
            "splits of the users": {split: users.fingerprint for split, users in self.evaluated.items()},
            **rules,
        }

    def chosen_steps(self, steps: Steps) -> list[int]:
        if steps is None:
            usual = [step for step in (10, 20, 40, 120) if self.setup["questions"] < step < self.horizon]
            return [*usual, self.horizon]
        chosen = list(steps) if isinstance(steps, Iterable) else [steps]
        for step in chosen or [None]:  # type: ignore[list-item]
            check_integer("A step", step, 1, self.horizon)
        return list(dict.fromkeys(map(int, chosen)))

    def traces(self, agent: str) -> dict[tuple[int, int], Trace]:
        """An agent's episodes, by split and repeat."""
        if agent == ORACLE:
            return {(split, 0): users.oracle for split, users in self.evaluated.items()}
        return {(run.split, run.repeat): run.trace for run in self.runs if run.agent == agent}

    def final_scores(self) -> dict[str, pd.DataFrame]:
        """For each agent and the oracle, the headline metric at the last step, by split, repeat and user."""
        metric = self.setup["headline"]
        return {agent: self._episodes(agent, metric, [self.horizon]) for agent in [*self.agents, ORACLE]}

    def report(self, metric: AnyMetric | None = None) -> str:
        """`table` as text, with what was run above it, and below it the verdict and how it was scored."""
        title, table = tables.title(self.setup, self.evaluated), tables.text(self._printed_table(metric))
        return "\n\n".join([title, table, self.verdict(metric), self._notes()])

    def __repr__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        title = tables.title(self.setup, self.evaluated)
        return tables.html(self._printed_table(None), title, self._notes(), self.verdict())

    def _printed_table(self, metric: AnyMetric | None) -> pd.DataFrame:
        """In a split by time, the last step is also given for new and for returning users."""
        table = self.table(metric)
        if self._is_by_time:
            apart = self.summary(self.horizon, metric or self.setup["headline"], oracle=True, by="returning")
            for group, rows in apart.groupby("group"):
                table = table.join(tables.wide(rows).add_prefix(f"{group}: "))
        return table

    def _marks(self, metric: AnyMetric | None, steps: list[int], prefix: str = "") -> dict[Any, str]:
        metric = metric or self.setup["headline"]
        marks: dict[Any, str] = {}
        sign = 1 if metric_of(metric).higher_is_better else -1
        episodes = {agent: sign * self._episodes(agent, metric, steps) for agent in self.agents}
        for step in steps:
            scores = {agent: values[[step]] for agent, values in episodes.items()}
            marks |= marks_of(f"{prefix}{name_of(metric)}@{step}", scores)
        return marks

    def _notes(self) -> str:
        scoring = tables.notes(self.setup, self.evaluated, self._fitted_once())
        return "\n".join([*notes_on_replies(self.runs), scoring])

    def _with_split_numbers(self, by_fingerprint: Mapping[str, int]) -> Results:
        numbers = {split: by_fingerprint[users.fingerprint] for split, users in self.evaluated.items()}
        evaluated = {numbers[split]: users for split, users in self.evaluated.items()}
        runs = [replace(run, split=numbers[run.split]) for run in self.runs]
        return replace(self, evaluated=evaluated, runs=runs)

    def _fitted_once(self) -> bool:
        return len({run.key[1:] for run in self.runs}) <= 1

    def _curves(
        self, metric: AnyMetric, agents: Sequence[str], baseline: str | None
    ) -> dict[str, pd.DataFrame]:
        steps, curves = list(range(1, self.horizon + 1)), {}
        for agent in (agent for agent in agents if agent != baseline):
            values = self._episodes(agent, metric, steps)
            values = paired(values, self._episodes(baseline, metric, steps)) if baseline else values
            curves[agent] = pd.DataFrame({"step": steps, **estimated(values).interval()})
        return curves

    def _episodes(self, agent: str, metric: AnyMetric, steps: list[int]) -> pd.DataFrame:
        """A metric's values, by split, repeat and user, with a column per step."""
        frames = {}
        for (split, repeat), trace in self.traces(agent).items():
            evaluated = self.evaluated[split]
            curves = measure(metric, trace, evaluated, self.scale, self.catalogue)
            frames[split, repeat] = pd.DataFrame(curves[:, np.subtract(steps, 1)], evaluated.users, steps)
        return pd.concat(frames, names=["split", "repeat", "user"])


def _chosen_metrics(metrics: Metrics) -> list[AnyMetric]:
    return [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics or USUAL_METRICS)


def _level_with_the_best(curves: Mapping[str, pd.DataFrame], higher_is_better: bool) -> list[str]:
    """The best agent at the last step, then those whose intervals overlap with its."""
    last = pd.DataFrame({agent: rows.iloc[-1] for agent, rows in curves.items()}).T
    last = last.sort_values("mean", ascending=not higher_is_better)
    best = last.iloc[0]
    return [best.name, *last[1:].query("ci_high >= @best.ci_low and ci_low <= @best.ci_high").index]
