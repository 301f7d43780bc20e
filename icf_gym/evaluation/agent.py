"""The interface of an agent, which serves a batch of users at once."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from icf_gym.data.scale import Feedback
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_choice
from icf_gym.evaluation.bound_search import BoundSearch
from icf_gym.evaluation.ranking import top_items
from icf_gym.models import PMF, Model, make_model


class Agent(ABC):
    """Write `act`. Override the other methods as needed, and call the ones here first.

    Keep each constructor argument in an attribute of the same name, so that results can record it.
    """

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The settings that `tune` tries unless it is given others."""

    def fit(self, task: Task) -> None:
        """Learn from the training users."""
        self.horizon = task.horizon
        self.slate_size = task.slate_size
        self.popularity = task.popularity

    def fit_in_rounds(self, task: Task) -> Iterator[dict[str, float]]:
        """`fit`, yielding "steps" and scores whenever the agent could be saved. For long training."""
        self.fit(task)
        yield {}

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        """Meet a batch of new users. Draw all random numbers from `rng`."""
        self.rng = rng

    @abstractmethod
    def act(self, allowed: np.ndarray) -> np.ndarray:
        """From a users x items mask of what may be shown, to users x slate item indices."""

    def update(self, items: np.ndarray, feedback: Feedback) -> None:  # noqa: B027
        """Take in the answers to `items`, users x slate. They need not be the items that `act` chose."""

    def best(self, scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The slate of highest scores; ties go to the more popular. Scores are per item, or users x items."""
        return self._top(
            np.broadcast_to(scores, allowed.shape).astype(np.result_type(scores, np.float32)), allowed
        )

    def models(self) -> list[Model]:
        """The models that `fit` will ask the task for, so that agents can share one fit."""
        return []

    def settings(self) -> dict[str, Any]:
        """Keywords that would construct this agent again."""
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names if name in vars(self)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.settings().items())})"

    def _top(self, scores: np.ndarray, allowed: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        if not hasattr(self, "popularity"):
            raise InputError(f"{type(self).__name__} isn't fitted. Its fit must call super().fit(task).")
        return top_items(scores, allowed, self.slate_size, self.popularity, shown)


class BeliefAgent(Agent):
    """A policy over any model's belief: write `scores`, from `self.belief`.

    `model` is a name or an instance. Further keywords change its settings.
    """

    default_model: ClassVar[Model] = PMF()

    def __init__(self, model: str | Model | None = None, **model_settings: Any) -> None:
        self.model = make_model(self.default_model if model is None else model)
        own = [
            name for name, p in inspect.signature(type(self)).parameters.items() if p.kind != p.VAR_KEYWORD
        ]
        for name in model_settings:
            check_choice("setting", name, [*own, *(field.name for field in fields(self.model))])
        self.model = make_model(self.model, **model_settings)

    def scores(self) -> np.ndarray:
        """A new users x items array, which `act` overwrites. The highest are recommended."""
        return self.belief.upper_bound(self.optimism())

    def optimism(self) -> float:
        """How many standard deviations the default `scores` adds. Overriding only this is fastest."""
        return 0.0

    def fit(self, task: Task) -> None:
        super().fit(task)
        self.fitted = task.fit(self.model)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self.belief = self.fitted.belief(n_users)
        self.n_answers = 0
        self._shown = np.zeros((0, n_users), np.intp)
        self._search = None
        if self.ranks_by_bound() and BoundSearch.suits(self.belief, n_users):
            self._search = BoundSearch(self.belief, self.popularity)  # type: ignore[arg-type]

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if self._search and self._search.belief is self.belief and self.optimism() >= 0:
            slates = self._search.top(self.optimism(), allowed, self.slate_size)
            if slates.min() >= 0:
                return slates
        return self._top(self.scores(), allowed, self._shown)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self.belief.update(items, feedback)
        self.n_answers += items.shape[1]
        if self._search is None:
            self._shown = np.concatenate([self._shown, items.T])

    def models(self) -> list[Model]:
        return [self.model]

    def settings(self) -> dict[str, Any]:
        takes_model = any(
            name == "model" or parameter.kind == parameter.VAR_KEYWORD
            for name, parameter in inspect.signature(type(self)).parameters.items()
        )
        return super().settings() | ({"model": self.model} if takes_model else {})

    def ranks_by_bound(self) -> bool:
        """Whether `scores` is the default one, whose best items can be found without it."""
        return type(self).scores is BeliefAgent.scores
