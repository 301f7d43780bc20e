"""`Results`: what a comparison found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.scale import Scale
from icf_gym.errors import InputError, Remedy, check_choice, check_integer
from icf_gym.results import file, joining, tables
from icf_gym.results.episodes import by_group, estimated, paired_test
from icf_gym.results.marks import marks_in
from icf_gym.results.metrics import USUAL_METRICS, AnyMetric, gini, measure, metric_of, name_of
from icf_gym.results.records import ORACLE, EvaluatedUsers, Run, Trace
from icf_gym.results.statistics import holm
from icf_gym.results.transcripts import transcripts_of
from icf_gym.results.verdict import baseline_name, verdict
from icf_gym.storage import StrPath, expanded, opened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Steps = int | Iterable[int] | None
Metrics = AnyMetric | Iterable[AnyMetric] | None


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
        self.headline: str = self.setup["headline"]
        self.cuts = [users.cut for users in self.evaluated.values() if users.cut]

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
            for group, episodes in by_group(self.episodes(agent, metric, at), by, self.evaluated):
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
            ours, theirs = self.episodes(agent, metric, at), self.episodes(baseline, metric, at)
            columns = paired_test(ours, theirs)
            frames.append(pd.DataFrame({"agent": agent, "metric": name_of(metric), "step": at, **columns}))
        table = pd.concat(frames, ignore_index=True)
        table["p_holm"] = table.groupby(["metric", "step"])["p_value"].transform(holm)
        return table.assign(significant=table["p_holm"] < 0.05)

    def verdict(self, metric: AnyMetric | None = None, step: int | None = None) -> str:
        """In plain words, whether any agent beats the simple baselines, by default at the last step.

        The test is paired by user, and its interval is widened for having picked the best of several.
        """
        metric = metric or self.headline
        at = self.chosen_steps(self.horizon if step is None else [step])
        episodes = {agent: self.episodes(agent, metric, at) for agent in self.agents}
        names = {run.agent: baseline_name(run.description) for run in self.runs}
        baselines = {agent: name for agent, name in names.items() if name}
        return verdict(episodes, baselines, metric_of(metric), by_time=bool(self.cuts))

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
        return tables.wide(self.summary(steps, metric or self.headline, oracle=True))

    def to_latex(self, metric: AnyMetric | None = None, steps: Steps = None) -> str:
        """`table` as a booktabs tabular. The best is bold, and a dagger is significantly behind it."""
        steps = self.chosen_steps(steps)
        return tables.latex(self.table(metric, steps), marks_in(self, metric, steps))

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
        from icf_gym.results.plots import plot_results

        return plot_results(self, metric or self.headline, agents or self.agents, baseline, ax)

    def merge(self, other: Results) -> Results:
        """New results with the agents of both. The data, rules and splits must be the same."""
        return joining.merged(self, other)

    @classmethod
    def concat(cls, parts: Iterable[Results]) -> Results:
        """Join the same agents' runs on other splits or cuts, or with other seeds, which become repeats."""
        return joining.concatenated(list(parts))

    @staticmethod
    def side_by_side(
        parts: Mapping[str, Results], metric: AnyMetric | None = None, latex: bool = False
    ) -> Any:
        """One table, as a DataFrame or in LaTeX, with a column for each data set's or task's last step."""
        return tables.side_by_side(parts, metric, latex)

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write one file. It replaces another only if that holds nothing more, or with `overwrite`."""
        if not overwrite and expanded(path).exists():
            try:
                loses_nothing = len(self.merge(self.load(path)).runs) == len(self.runs)
            except InputError:
                loses_nothing = False
            if not loses_nothing:
                raise InputError(
                    f"{path} holds something else. Use another path.", Remedy("To replace it", overwrite=True)
                )
        file.write(self, path)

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
        return joining.specification(self)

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

    def episodes(self, agent: str, metric: AnyMetric, steps: list[int]) -> pd.DataFrame:
        """A metric's values, by split, repeat and user, with a column per step."""
        frames = {}
        for (split, repeat), trace in self.traces(agent).items():
            evaluated = self.evaluated[split]
            curves = measure(metric, trace, evaluated, self.scale, self.catalogue)
            frames[split, repeat] = pd.DataFrame(curves[:, np.subtract(steps, 1)], evaluated.users, steps)
        return pd.concat(frames, names=["split", "repeat", "user"])

    def final_scores(self) -> dict[str, pd.DataFrame]:
        """For each agent and the oracle, the headline metric at the last step, by split, repeat and user."""
        agents = [*self.agents, ORACLE]
        return {agent: self.episodes(agent, self.headline, [self.horizon]) for agent in agents}

    def report(self, metric: AnyMetric | None = None) -> str:
        """`table` as text, with what was run above it, and below it the verdict and how it was scored."""
        return tables.report(self, metric)

    def __repr__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return tables.report_in_html(self)


def _chosen_metrics(metrics: Metrics) -> list[AnyMetric]:
    return [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics or USUAL_METRICS)
