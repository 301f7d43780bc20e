"""`tune`: search an agent's settings on held-out training users."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.data.scale import Feedback
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_choice, check_integer, check_seed
from icf_gym.evaluation import tables
from icf_gym.evaluation.agent import Agent
from icf_gym.evaluation.entrants import entrant_of
from icf_gym.evaluation.metrics import METRICS, headline, measure
from icf_gym.evaluation.registry import construct, name_of
from icf_gym.evaluation.runner import survey
from icf_gym.evaluation.scenarios import scenario_of
from icf_gym.evaluation.scheduling import Failure, Job, run_jobs
from icf_gym.evaluation.statistics import clustered_mean
from icf_gym.models import Model
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV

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
        return construct(type(self.agent), {**self.agent.settings(), **settings})

    def run(self, task: Task, n_jobs: int | None, progress: bool) -> tuple[dict[str, Any], pd.DataFrame]:
        """The best settings, and every candidate's score at the horizon, best first."""
        grid = [dict(zip(self.space, values, strict=True)) for values in product(*self.space.values())]
        candidates = [self.candidate(settings) for settings in grid]
        cohorts = []

        def jobs(fold: Task) -> list[Job]:
            assert fold.validation is not None
            cohorts.append(survey(fold.validation))
            at = len(cohorts) - 1
            return [
                Job((n, at), agent, fold.validation, fold, (self.seed, at))
                for n, agent in enumerate(candidates)
            ]

        scores = {}
        with progress_bar(f"Tuning {name_of(type(self.agent))}", len(grid) * self.folds, progress) as update:
            folds = replace(task, seed=self.seed).folds(self.folds)
            for (number, at), outcome in run_jobs(map(jobs, folds), n_jobs):
                if isinstance(outcome, Failure):
                    raise outcome.error
                scores[number, at] = measure(self.metric, outcome.trace, cohorts[at], task.ratings.scale)[
                    :, -1
                ]
                update(advance=1)
        values = np.stack(
            [np.concatenate([scores[n, at] for at in range(self.folds)]) for n in range(len(grid))]
        )
        table = pd.DataFrame(grid).assign(**clustered_mean(values.T, np.arange(values.shape[1]))._asdict())
        table = table.sort_values("mean", ascending=False, kind="stable")
        return grid[table.index[0]], table.reset_index(drop=True)


class Tuning(Agent):
    """What `tune` found: `best_settings`, and `table` with every candidate. It goes straight into `compare`.

    On another split, some of the users it was tuned on are test users, so there it searches again.
    """

    def __init__(self, search: Search, task: Task, n_jobs: int | None = None, progress: bool = False) -> None:
        self.search = search
        self.best_settings, self.table = search.run(task, n_jobs, progress)
        self.agent = search.candidate(self.best_settings)
        self.label = f"{name_of(type(self.agent))} (tuned)"
        self._tuned_on = task.ratings.fingerprint

    def agent_for(self, task: Task) -> Agent:
        """An unfitted agent whose settings owe nothing to users outside this task."""
        if task.ratings.fingerprint == self._tuned_on:
            return deepcopy(self.agent)
        return self.search.candidate(self.search.run(task, 1, progress=False)[0])

    def fit(self, task: Task) -> None:
        self.agent = self.agent_for(task)
        self.agent.fit(task)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        self.agent.reset(n_users, rng)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        return self.agent.act(allowed)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self.agent.update(items, feedback)

    def models(self) -> list[Model]:
        return self.agent.models()

    def settings(self) -> dict[str, Any]:
        return {"agent": self.agent, "search": self.search}

    def __repr__(self) -> str:
        best = f"Best {self.search.metric} on held-out training users: {self.best_settings}"
        return f"{best}\n\n{tables.numbers(self.table.head(10))}"


def untrained(agent: Any, task: Task) -> Agent:
    """A fresh agent to fit to `task`, from a name, an `Agent`, its class or a `Tuning`."""
    entrant = entrant_of(agent)
    if not isinstance(entrant, Agent):
        raise InputError(
            "This takes an agent's name or an icf_gym.Agent, and not one that is trained already."
        )
    fresh = entrant.agent_for(task) if isinstance(entrant, Tuning) else deepcopy(entrant)
    Agent.fit(fresh, task)
    return fresh


def tune(
    agent: Any,
    search: Mapping[str, Any] | None = None,
    env: str = DEFAULT_ENV,
    *,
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
        metric: What to maximise at the last step; by default the environment's headline metric.
        folds: How many groups the held-out users form. Each distinct model is fitted once per group.
        seed: For fitting and playing.
        n_jobs: Processes to use; every core by default.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the environment, such as `horizon=20`.
    """
    check_seed("seed", seed)
    check_integer("folds", folds, 2)
    entrant = entrant_of(agent)
    if not isinstance(entrant, Agent):
        raise InputError("Only a name or an icf_gym.Agent can be tuned: this one is trained already.")
    space = {name: _values(values) for name, values in (search or entrant.search_space).items()}
    if not space or not all(space.values()):
        raise InputError("Say which settings to try, such as search={'alpha': [0.1, 0.3, 1.0]}.")
    if np.prod([len(values) for values in space.values()], dtype=float) > MAX_CANDIDATES:
        raise InputError(
            f"The search is past the limit of {MAX_CANDIDATES:,} combinations. Try fewer values."
        )
    scenario = scenario_of(env, **keywords)
    metric = metric or headline(scenario.rules)
    check_choice("metric", metric, METRICS)
    return Tuning(Search(entrant, space, metric, folds, seed), Task.of(scenario), n_jobs, progress)


def _values(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return values.tolist()
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
