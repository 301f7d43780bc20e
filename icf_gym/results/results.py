"""`Results`: what a comparison found."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.scale import Scale
from icf_gym.errors import InputError, check_choice, check_integer
from icf_gym.identity import check_same
from icf_gym.results import file, tables
from icf_gym.results.metrics import METRICS, measure
from icf_gym.results.records import EvaluatedUsers, Run, Trace
from icf_gym.results.statistics import Estimate, estimate, holm, signed_rank_p
from icf_gym.storage import StrPath, opened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORACLE = "oracle"
Steps = int | Iterable[int] | None
Metrics = str | Iterable[str] | None
# The rest of a setup is rules. These only say how the data and the splits came about.
_ONLY_FOR_READING = (
    *("env", "data", "data_hash", "n_users", "eligible_users", "scale", "users", "simulated", "headline"),
    *("split", "split_seed", "test_users", "validation_users", "min_ratings"),
)


class Results:
    """Every recommendation of a comparison, from which all tables are worked out. Steps count from 1.

    `setup` records the environment's settings and the data's hash, `versions` the libraries, and each of
    `runs` its agent's settings and seed.
    """

    def __init__(
        self,
        setup: dict[str, Any],
        versions: dict[str, str],
        catalogue: Catalogue,
        evaluated: dict[int, EvaluatedUsers],
        runs: Sequence[Run],
    ) -> None:
        self.setup, self.versions, self.catalogue, self.evaluated = setup, versions, catalogue, evaluated
        self.agents = list(dict.fromkeys(run.agent for run in runs))
        self.runs = sorted(runs, key=lambda run: (self.agents.index(run.agent), run.key))
        self.scale = Scale(**setup["scale"])
        self.horizon: int = setup["horizon"]

    def summary(self, steps: Steps = None, metrics: Metrics = None, oracle: bool = False) -> pd.DataFrame:
        """agent, metric, step, mean, ci_low, ci_high; with repeats, `repeat_sd` is their means' spread."""
        at, frames = self.chosen_steps(steps), []
        for agent in self.agents + [ORACLE] * oracle:
            for metric in _chosen_metrics(metrics):
                episodes = self._episodes(agent, metric, at)
                frames.append(
                    pd.DataFrame(
                        {"agent": agent, "metric": metric, "step": at, **_estimate(episodes).interval()}
                    )
                )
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
        check_choice("baseline", baseline, self.agents)
        if len(self.agents) < 2:
            raise InputError(f"There is no other agent to test against {baseline}. Compare two or more.")
        at, frames = self.chosen_steps(steps), []
        for agent in (agent for agent in self.agents if agent != baseline):
            for metric in _chosen_metrics(metrics):
                pairs = self._pairs(agent, baseline, metric, at)
                difference = _estimate(pairs)
                mean, low, high = difference.interval().values()
                p_values = _signed_rank_ps(pairs) if self._fitted_once() else difference.p_value()
                columns = {"difference": mean, "ci_low": low, "ci_high": high, "p_value": p_values}
                frames.append(pd.DataFrame({"agent": agent, "metric": metric, "step": at, **columns}))
        table = pd.concat(frames, ignore_index=True)
        table["p_holm"] = table.groupby(["metric", "step"])["p_value"].transform(holm)
        return table.assign(significant=table["p_holm"] < 0.05)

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
                columns["genres"] = np.array([", ".join(names) for names in self.catalogue.genres], object)[
                    items
                ]
            frames.append(pd.DataFrame(columns)[items >= 0])
        return pd.concat(frames, ignore_index=True)

    def timings(self) -> pd.DataFrame:
        """agent, split, repeat, fit_seconds, run_seconds, decisions. A decision is one user's slate."""
        rows = [(*run.key, run.fit_seconds, run.run_seconds, run.trace.played.sum()) for run in self.runs]
        return pd.DataFrame(
            rows, columns=["agent", "split", "repeat", "fit_seconds", "run_seconds", "decisions"]
        )

    def diagnostics(self, step: int | None = None) -> pd.DataFrame:
        """For each agent and the oracle, up to `step`: hits, and three shares.

        `unrated` and `repeated` are shares of the recommendations. `coverage` is the share of the catalogue
        that one run recommends to anyone.
        """
        (step,) = self.chosen_steps(self.horizon if step is None else step)
        table = self.summary(step, "hits", oracle=True)[["agent", "mean"]].rename(columns={"mean": "hits"})

        def shares(trace: Trace) -> list[float]:
            items, rated, repeated = trace.items[:, :step], trace.rated[:, :step], trace.repeated[:, :step]
            return [
                np.mean((~rated & ~repeated)[items >= 0]),
                repeated[items >= 0].mean(),
                len(np.unique(items[items >= 0])) / len(self.catalogue),
            ]

        table[["unrated", "repeated", "coverage"]] = [
            np.mean([shares(trace) for trace in self.traces(agent).values()], axis=0)
            for agent in table["agent"]
        ]
        return table

    def table(self, metric: str | None = None, steps: Steps = None) -> pd.DataFrame:
        """Agents x steps as "mean ± half the interval", with the oracle last. This is what `print` shows."""
        return tables.wide(self.summary(steps, metric or self.setup["headline"], oracle=True))

    def to_latex(self, metric: str | None = None, steps: Steps = None) -> str:
        """`table` as a booktabs tabular."""
        return tables.latex(self.table(metric, steps))

    def plot(
        self,
        metric: str | None = None,
        ax: "Axes | None" = None,
        baseline: str | None = None,
        agents: Sequence[str] | None = None,
    ) -> "Axes":
        """The curves of all or some `agents`, with 95% bands; with `baseline`, their paired lead over it."""
        from icf_gym.results.plots import plot_curves

        metric = metric or self.setup["headline"]
        every_step, agents = list(range(1, self.horizon + 1)), agents or self.agents
        for agent in [*agents, *filter(None, [baseline])]:
            check_choice("agent", agent, self.agents)
        curves = {}
        for agent in (agent for agent in agents if agent != baseline):
            values = (
                self._pairs(agent, baseline, metric, every_step)
                if baseline
                else self._episodes(agent, metric, every_step)
            )
            curves[agent] = pd.DataFrame({"step": every_step, **_estimate(values).interval()})
        switches = np.flatnonzero(np.diff(next(iter(self.evaluated.values())).periods)) + 1
        return plot_curves(curves, metric, agents, switches.tolist(), baseline, ax)

    def merge(self, other: "Results") -> "Results":
        """New results with the agents of both. The data, rules and splits must be the same."""
        check_same(self.specification(), other.specification(), "These results come from", "Keep them apart.")
        mine, described = {run.key: run for run in self.runs}, {r.agent: r.description for r in self.runs}
        for run in other.runs:
            twin = mine.get(run.key, run)
            same = {"picks": np.array_equal(twin.trace.items, run.trace.items)}
            check_same(
                described.get(run.agent, {}) | same,
                run.description | {"picks": True},
                f"Both results have an agent called {run.agent!r}, but with",
                "Give one another label, by passing compare a dict.",
            )
        return self.with_runs([*self.runs, *(run for run in other.runs if run.key not in mine)])

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write one file. It replaces another only if that holds nothing more, or with `overwrite`."""
        if not overwrite and Path(path).expanduser().exists():
            try:
                loses_nothing = len(self.merge(self.load(path)).runs) == len(self.runs)
            except InputError:
                loses_nothing = False
            if not loses_nothing:
                raise InputError(f"{path} holds something else. Use another path, or pass overwrite=True.")
        file.write(path, self.setup, self.versions, self.catalogue, self.evaluated, self.runs)

    @classmethod
    def load(cls, path: StrPath) -> "Results":
        with opened(path, "results", file.VERSION) as stored:
            results = cls(*file.parts_of(*stored))
            results.report()  # so that damage shows now
        return results

    def with_runs(self, runs: Sequence[Run]) -> "Results":
        return Results(self.setup, self.versions, self.catalogue, self.evaluated, runs)

    def specification(self) -> dict[str, Any]:
        """All that must be the same for two agents' scores to be comparable."""
        rules = {name: value for name, value in self.setup.items() if name not in _ONLY_FOR_READING}
        splits = {split: users.fingerprint for split, users in self.evaluated.items()}
        return {"data, or its scale": self.setup["data_hash"], "splits of the users": splits, **rules}

    def chosen_steps(self, steps: Steps) -> list[int]:
        if steps is None:
            return [step for step in (10, 20, 40, 120) if self.setup["questions"] < step < self.horizon] + [
                self.horizon
            ]
        chosen = list(steps) if isinstance(steps, Iterable) else [steps]
        for step in chosen or [None]:  # type: ignore[list-item]
            check_integer("A step", step, 1, self.horizon)
        return list(dict.fromkeys(map(int, chosen)))

    def traces(self, agent: str) -> dict[tuple[int, int], Trace]:
        """An agent's episodes, by split and repeat."""
        if agent == ORACLE:
            return {(split, 0): cohort.oracle for split, cohort in self.evaluated.items()}
        return {(run.split, run.repeat): run.trace for run in self.runs if run.agent == agent}

    def report(self, metric: str | None = None) -> str:
        """`table` as text, with what was run above it and how it was scored below."""
        parts = (
            tables.title(self.setup, self.evaluated),
            tables.text(self.table(metric)),
            self._notes(),
        )
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return tables.html(self.table(), tables.title(self.setup, self.evaluated), self._notes())

    def _fitted_once(self) -> bool:
        return len({run.key[1:] for run in self.runs}) <= 1

    def _notes(self) -> str:
        return tables.notes(self.setup, self._fitted_once())

    def _pairs(self, agent: str, baseline: str, metric: str, steps: list[int]) -> pd.DataFrame:
        """Both agents' episodes, with values only for the users of a split for whom both have one."""
        sides = [self._episodes(name, metric, steps) for name in (agent, baseline)]
        ours, theirs = (side.groupby(["split", "user"]).count() > 0 for side in sides)
        kept = [side.where((ours & theirs).loc[side.index.droplevel("repeat")].to_numpy()) for side in sides]
        return pd.concat(kept, keys=[False, True], names=["baseline"])

    def _episodes(self, agent: str, metric: str, steps: list[int]) -> pd.DataFrame:
        """A metric's values, by split, repeat and user, with a column per step."""
        frames = {
            (split, repeat): pd.DataFrame(
                measure(metric, trace, self.evaluated[split], self.scale)[:, np.subtract(steps, 1)],
                self.evaluated[split].users,
                steps,
            )
            for (split, repeat), trace in self.traces(agent).items()
        }
        return pd.concat(frames, names=["split", "repeat", "user"])


def _chosen_metrics(metrics: Metrics) -> list[str]:
    return [metrics] if isinstance(metrics, str) else list(metrics or METRICS)


def _estimate(episodes: pd.DataFrame) -> Estimate:
    index = episodes.index.to_frame(index=False)
    users, splits, repeats = (pd.factorize(index[level])[0] for level in ("user", "split", "repeat"))
    less = index["baseline"].to_numpy() if "baseline" in index else None
    # The repeats of a split share its training users, so the split may be the larger source of luck.
    return estimate(episodes.to_numpy(), users, [splits * (repeats.max() + 1) + repeats, splits], less)


def _signed_rank_ps(pairs: pd.DataFrame) -> list[float]:
    gaps = pairs.xs(False) - pairs.xs(True)
    return [signed_rank_p(gaps[step].to_numpy(), np.arange(len(gaps))) for step in gaps]
