"""`tune`: search an agent's settings on held-out training users."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import Agent
from icf_gym.agent.player import AgentPlayer, Untrained, describe_agent, fresh_for
from icf_gym.agent.registry import construct, name_of
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_integer, check_seed
from icf_gym.evaluation.oracle import evaluated_users
from icf_gym.evaluation.scheduling import Failure, Job, run_jobs
from icf_gym.evaluation.search_space import MAX_CANDIDATES, Settings, explore, is_grid, space_of
from icf_gym.evaluation.specification import task_of
from icf_gym.identity import describe, differences
from icf_gym.isolation import seeded
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV
from icf_gym.results import metrics, tables
from icf_gym.results.metrics import AnyMetric, measure, metric_of
from icf_gym.results.statistics import estimate


@dataclass(frozen=True)
class Search:
    """The settings of an agent that may be tried, and how to judge them."""

    agent: Agent
    space: Mapping[str, Any]
    metric: AnyMetric
    folds: int
    trials: int
    seed: int

    def candidate(self, settings: Mapping[str, Any]) -> Agent:
        with seeded(self.seed):  # a constructor may draw a network's weights
            return construct(type(self.agent), {**self.agent.settings(), **settings})

    def run(self, task: Task, n_jobs: int | None, progress: bool) -> tuple[dict[str, Any], pd.DataFrame]:
        """The best settings, and every candidate's score at the horizon, best first."""
        smaller = replace(task, seed=self.seed).folds(self.folds)
        folds = [(fold, fold.validation) for fold in smaller if fold.validation]
        evaluated = [evaluated_users(maker) for _, maker in folds]
        ratings = task.ratings
        sign = 1 if metric_of(self.metric).higher_is_better else -1
        tried: list[Settings] = []
        scored: list[np.ndarray] = []

        def judge(batch: list[Settings]) -> np.ndarray:
            players = [Untrained(self.candidate(settings)) for settings in batch]
            jobs = (
                [Job((n, at), player, *fold, (self.seed, at)) for n, player in enumerate(players)]
                for at, fold in enumerate(folds)
            )
            scores = {}
            for (n, at), outcome in run_jobs(jobs, n_jobs):
                if isinstance(outcome, Failure):
                    raise outcome.error
                curves = measure(self.metric, outcome.trace, evaluated[at], ratings.scale, ratings.catalogue)
                scores[n, at] = curves[:, -1]
                update(advance=1)
            values = np.column_stack(
                [np.concatenate([scores[n, at] for at in range(self.folds)]) for n in range(len(batch))]
            )
            tried.extend(batch)
            scored.append(values)
            return sign * estimate(values, np.arange(len(values))).mean

        n_candidates = math.prod(map(len, self.space.values())) if is_grid(self.space) else self.trials
        title = f"Tuning {name_of(type(self.agent))}"
        with progress_bar(title, n_candidates * self.folds, progress) as update:
            explore(self.space, self.trials, self.seed, judge)
        table = _ranked(tried, np.hstack(scored), sign)
        return tried[table.index[0]], table.reset_index(drop=True)


def _ranked(candidates: list[Settings], values: np.ndarray, sign: int) -> pd.DataFrame:
    """From users x candidates: each one's mean, and its paired difference from the best, which is first."""
    users = np.arange(len(values))
    table = pd.DataFrame(candidates).assign(**estimate(values, users).interval())
    order = table.sort_values("mean", ascending=sign < 0, kind="stable").index
    mean, low, high = estimate(values - values[:, [order[0]]], users).interval().values()
    return table.assign(difference=mean, difference_low=low, difference_high=high).loc[order]


class Tuning(AgentPlayer):
    """What `tune` found: `best_settings`, and `table` with every candidate. It goes straight into `compare`.

    The table has the settings; mean, ci_low and ci_high; and difference, difference_low and
    difference_high, which are of the candidate less the best, paired by user.

    On another split, some of the users it was tuned on are test users, so there it searches again.
    """

    def __init__(self, search: Search, task: Task, n_jobs: int | None = None, progress: bool = False) -> None:
        self.search = search
        self.best_settings, self.table = search.run(task, n_jobs, progress)
        self.agent = search.candidate(self.best_settings)
        self.name = f"{name_of(type(self.agent))} (tuned)"
        self._tuned_on = task.ratings.fingerprint

    def description(self) -> dict[str, Any]:
        search = describe({name: value for name, value in vars(self.search).items() if name != "agent"})
        return {"name": self.name, "settings": {"agent": describe_agent(self.agent), "search": search}}

    def unfitted(self, task: Task) -> Agent:
        """An agent whose settings owe nothing to users outside this task."""
        if task.ratings.fingerprint == self._tuned_on:
            return super().unfitted(task)
        return fresh_for(self.search.candidate(self.search.run(task, 1, progress=False)[0]), task)

    def __repr__(self) -> str:
        best = f"Best {metrics.name_of(self.search.metric)} on held-out training users: {self.best_settings}"
        table = tables.numbers(self.table.head(10).drop(columns=["ci_low", "ci_high"]))
        return f"{best}\n\n{table}\n\nDifferences from the best are paired by user, with 95% intervals."


def tune(
    agent: Any,
    search: Mapping[str, Any] | None = None,
    env: str = DEFAULT_ENV,
    *,
    wrappers: Wrappers | None = None,
    metric: AnyMetric | None = None,
    folds: int = 5,
    trials: int = 40,
    seed: int = 0,
    n_jobs: int | None = -1,
    progress: bool = True,
    **keywords: Any,
) -> Tuning:
    """Try settings on eligible training users, held out in turn.

    Args:
        agent: A name, an `Agent` or its class. Settings that aren't searched stay as they are.
        search: Each setting with a list of values, a range `(low, high)` or `(low, high, "log")`, or a
            distribution from Optuna or SciPy. Left out, it is the agent's `search_space`.
        env: An environment's id. Its test users play no part.
        wrappers: As for `compare`.
        metric: What to maximise at the last step; by default the environment's headline metric.
        folds: How many groups the held-out users form. Each distinct model is fitted once per group.
        trials: How many candidates Optuna proposes. Where there are only lists, every combination is tried.
        seed: For fitting and playing.
        n_jobs: Processes to use; every core by default.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the environment, such as `horizon=20`.
    """
    check_seed("seed", seed)
    check_integer("folds", folds, 2)
    template = player_of(agent, refits=True).template()
    check_integer("trials", trials, 1, MAX_CANDIDATES)
    space = space_of(search or template.search_space, Untrained(template).labelling_settings())
    maker = EnvMaker.of(env, wrappers, **keywords)
    planned = Search(template, space, metric or maker.headline, folds, trials, seed)
    metric_of(planned.metric)
    if changed := differences(*map(describe, (template.settings(), planned.candidate({}).settings()))):
        raise InputError(
            f"{name_of(type(template))} changes its argument {changed[0]}, and keeps it under the same name, "
            "so it can't be made again with other settings. Keep the changed value under another name."
        )
    return Tuning(planned, task_of(maker), n_jobs, progress)
