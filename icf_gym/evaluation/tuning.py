"""`tune`: search an agent's settings on held-out training users."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import Agent
from icf_gym.agent.player import Player, Untrained, describe_agent, fresh_for
from icf_gym.agent.registry import construct, name_of
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_choice, check_integer, check_seed
from icf_gym.evaluation.oracle import evaluated_users
from icf_gym.evaluation.scheduling import Failure, Job, run_jobs
from icf_gym.evaluation.specification import headline, task_of
from icf_gym.identity import describe, differences
from icf_gym.isolation import seeded
from icf_gym.models import Model
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV
from icf_gym.results import tables
from icf_gym.results.metrics import METRICS, measure
from icf_gym.results.statistics import estimate

MAX_CANDIDATES = 100_000


@dataclass(frozen=True)
class Search:
    """A grid of an agent's settings, and how to judge them."""

    agent: Agent
    space: Mapping[str, Sequence[Any]]
    metric: str
    folds: int
    seed: int

    def candidate(self, settings: Mapping[str, Any]) -> Agent:
        with seeded(self.seed):  # a constructor may draw a network's weights
            return construct(type(self.agent), {**self.agent.settings(), **settings})

    def run(self, task: Task, n_jobs: int | None, progress: bool) -> tuple[dict[str, Any], pd.DataFrame]:
        """The best settings, and every candidate's score at the horizon, best first."""
        grid = [dict(zip(self.space, values, strict=True)) for values in product(*self.space.values())]
        candidates = [Untrained(self.candidate(settings)) for settings in grid]
        evaluated = []

        def jobs(fold: Task) -> list[Job]:
            assert fold.validation is not None
            evaluated.append(evaluated_users(fold.validation))
            at = len(evaluated) - 1
            return [
                Job((n, at), agent, fold, fold.validation, (self.seed, at))
                for n, agent in enumerate(candidates)
            ]

        scores = {}
        with progress_bar(f"Tuning {name_of(type(self.agent))}", len(grid) * self.folds, progress) as update:
            folds = replace(task, seed=self.seed).folds(self.folds)
            for (number, at), outcome in run_jobs(map(jobs, folds), n_jobs):
                if isinstance(outcome, Failure):
                    raise outcome.error
                scores[number, at] = measure(self.metric, outcome.trace, evaluated[at], task.ratings.scale)[
                    :, -1
                ]
                update(advance=1)
        values = np.stack(
            [np.concatenate([scores[n, at] for at in range(self.folds)]) for n in range(len(grid))]
        )
        table = pd.DataFrame(grid).assign(**estimate(values.T, np.arange(values.shape[1])).interval())
        table = table.sort_values("mean", ascending=False, kind="stable")
        return grid[table.index[0]], table.reset_index(drop=True)


class Tuning(Player):
    """What `tune` found: `best_settings`, and `table` with every candidate. It goes straight into `compare`.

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
            return fresh_for(deepcopy(self.agent), task)
        return fresh_for(self.search.candidate(self.search.run(task, 1, progress=False)[0]), task)

    def models(self) -> list[Model]:
        return self.agent.models()

    def template(self) -> Agent:
        return self.agent

    def __repr__(self) -> str:
        best = f"Best {self.search.metric} on held-out training users: {self.best_settings}"
        return f"{best}\n\n{tables.numbers(self.table.head(10))}"


def tune(
    agent: Any,
    search: Mapping[str, Any] | None = None,
    env: str = DEFAULT_ENV,
    *,
    wrappers: Wrappers | None = None,
    metric: str | None = None,
    folds: int = 5,
    seed: int = 0,
    n_jobs: int | None = -1,
    progress: bool = True,
    **keywords: Any,
) -> Tuning:
    """Try every combination of settings on eligible training users, held out in turn.

    Args:
        agent: A name, an `Agent` or its class. Settings that aren't searched stay as they are.
        search: Each setting with the values to try. Left out, it is the agent's `search_space`.
        env: An environment's id. Its test users play no part.
        wrappers: As for `compare`.
        metric: What to maximise at the last step; by default the environment's headline metric.
        folds: How many groups the held-out users form. Each distinct model is fitted once per group.
        seed: For fitting and playing.
        n_jobs: Processes to use; every core by default.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the environment, such as `horizon=20`.
    """
    check_seed("seed", seed)
    check_integer("folds", folds, 2)
    template = player_of(agent).template()
    space = {name: _values(values) for name, values in (search or template.search_space).items()}
    if not space or not all(space.values()):
        raise InputError("Say which settings to try, such as search={'alpha': [0.1, 0.3, 1.0]}.")
    if np.prod([len(values) for values in space.values()], dtype=float) > MAX_CANDIDATES:
        raise InputError(
            f"The search is past the limit of {MAX_CANDIDATES:,} combinations. Try fewer values."
        )
    maker = EnvMaker.of(env, wrappers, **keywords)
    planned = Search(template, space, metric or headline(maker), folds, seed)
    check_choice("metric", planned.metric, METRICS)
    if changed := differences(*map(describe, (template.settings(), planned.candidate({}).settings()))):
        raise InputError(
            f"{name_of(type(template))} changes its argument {changed[0]}, and keeps it under the same name, "
            "so it can't be made again with other settings. Keep the changed value under another name."
        )
    return Tuning(planned, task_of(maker), n_jobs, progress)


def _values(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return values.tolist()
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
