"""The interface of an agent, which serves a batch of users at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.data.features import FeatureColumns
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.envs.provenance import Provenance, recording
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.identity import describe
from icf_gym.models import Model
from icf_gym.models.ranking import top_items
from icf_gym.packing import Storable, constructor_of, pack


class Agent(Storable, ABC):
    """Write `act`. Override the other methods as needed, and call the ones here first.

    Give the class a `version`, and raise it with each change, to let `compare(out=...)` reuse its runs.
    """

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The settings that `tune` tries unless it is given others."""
    env_needs = EnvNeeds()
    learned: ClassVar[tuple[str, ...]] = ("horizon", "slate_size", "popularity")

    # In slots, which keeps them apart from the attributes that are the agent's own.
    __slots__ = ("_checked_attributes", "_constructor_arguments", "_kept_scores", "_provenance")
    _constructor_arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _provenance: Provenance
    _checked_attributes: set[Any] | None
    _kept_scores: list[np.ndarray]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        if (arguments or keywords) and cls.__init__ is object.__init__:
            raise TypeError(f"{cls.__name__}() takes no arguments")
        agent = super().__new__(cls)
        agent._checked_attributes = None
        agent._constructor_arguments = arguments, keywords
        return agent

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.fit is not Agent.fit and not hasattr(cls.fit, "is_on_record"):
            cls.fit = _on_record(cls.fit)  # type: ignore[method-assign]

    if not TYPE_CHECKING:  # or type checkers would allow any attribute

        def __setattr__(self, name: str, value: Any) -> None:
            super().__setattr__(name, value)
            checked = getattr(self, "_checked_attributes", None)
            # By id, since a copy that plays during training is never saved.
            if checked and id(self) in checked and name in vars(self) and (name, type(value)) not in checked:
                checked.add((name, type(value)))
                pack(value, f"{type(self).__name__}.{name}")

    def fit(self, task: Task) -> None:
        """Learn from the training users. This one sets `popularity`, and calls `read_rules`."""
        self.popularity = task.popularity
        earlier = provenance_of(self)
        self._provenance = replace(Provenance.of(task.ratings), rules=rules_of(task))
        if earlier is not None:
            self._provenance = self._provenance.including(earlier)
        self.read_rules(task)

    def read_rules(self, task: Task) -> None:
        """Take note of the rules to play by. This one sets `horizon` and `slate_size`.

        A trained agent gets this call again from each task that it plays, so read the rules here.
        """
        self.horizon = task.horizon
        self.slate_size = task.slate_size

    def fit_in_rounds(self, task: Task) -> Iterator[dict[str, float]]:
        """`fit`, yielding "steps" and scores whenever the agent could be saved. For long training."""
        self.fit(task)
        yield {}

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        """Meet a batch of new users.

        Args:
            n_users: How many rows the arrays will have, until the next reset.
            rng: The source of all random numbers. This one keeps it as `self.rng`.
        """
        self.rng = rng

    @abstractmethod
    def act(self, allowed: np.ndarray) -> np.ndarray:
        """Choose what to show.

        Args:
            allowed: Users x items, True for what may be shown.

        Returns:
            Users x slate item indices. `best` makes them from scores.
        """

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        """Take in a step's answers.

        Args:
            items: Users x slate. They need not be the items that `act` chose.
            feedback: Their `rating`, `rated`, `hit` and `signed`, each users x slate.
        """

    def read_user_features(self, features: FeatureColumns) -> None:
        """Take in what is known of the users. Where the data has features, it is called before `recall`.

        Args:
            features: By name, with users on the first axis. NaN or "" is missing.
        """

    def recall(self, past: Ratings) -> None:
        """Take in what the users did before they came. In a split by time, it is called after `reset`.

        Args:
            past: A row for each user, empty for a new one. `past.events` has every repeat, with its time.
        """

    def on_start(self, turn: Turn) -> None:
        """Called after `reset`. It gives `recall` any past, and `update` what `warm_start` reveals."""
        if features := turn.user_features:
            self.read_user_features(features)
        if (past := turn.past()) is not None:
            self.recall(past)
        if (revealed := turn.revealed()) is not None:
            tell(self, *revealed)

    def on_turn(self, turn: Turn) -> Any:
        """`act`, with all that the run loop knows. To read `turn.observations`, set `env_needs` too."""
        return np.array(self.act(turn.allowed))

    def on_answers(self, turn: Turn) -> None:
        """`update`, with all that the run loop knows. Answers that are held back teach nothing."""
        if turn.is_answered():
            self.update(*turn.answers())

    def best(self, scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The slate of highest scores; ties go to the more popular. Scores are per item, or users x items."""
        as_floats = np.broadcast_to(scores, allowed.shape).astype(np.result_type(scores, np.float32))
        return self._top(as_floats, allowed)

    def scores_behind(self) -> np.ndarray | None:
        """Give the users x items scores behind the last `act`, for `recommend`. None if it has none."""
        return next(iter(getattr(self, "_kept_scores", ())), None)

    def transcript(self) -> list[dict[str, Any]]:
        """Give what was said in its episodes, for `results.transcripts()`. Only a `Chat` has any."""
        return []

    def models(self) -> list[Model]:
        """List the models that `fit` will ask the task for, so that agents can share one fit."""
        return []

    def models_for(self, task: Task) -> list[Model]:
        """`models`, for an agent whose choice of them depends on the task."""
        return self.models()

    def settings(self) -> dict[str, Any]:
        """Keywords that would construct this agent again: attributes of those names, or what was given."""
        signature = constructor_of(type(self))
        arguments, keywords = getattr(self, "_constructor_arguments", ((), {}))
        bound = signature.bind_partial(*arguments, **keywords)
        bound.apply_defaults()
        given: dict[str, Any] = {}
        for name, parameter in signature.parameters.items():
            is_known = name in bound.arguments or name in vars(self)
            if parameter.kind == parameter.VAR_KEYWORD:
                given |= bound.arguments[name]
            elif is_known and parameter.kind != parameter.VAR_POSITIONAL:
                given[name] = bound.arguments.get(name)
        return {name: vars(self).get(name, value) for name, value in given.items()}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.settings().items())})"

    def _top(self, scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        if not hasattr(self, "popularity"):
            raise InputError(f"{type(self).__name__} isn't fitted. Its fit must call super().fit(task).")
        if hasattr(self, "_kept_scores"):
            self._kept_scores[:] = [scores.copy()]
        return top_items(scores, allowed, self.slate_size, self.popularity)


def provenance_of(agent: Agent) -> Provenance | None:
    """The users that an agent was fitted on, or None if it wasn't."""
    return getattr(agent, "_provenance", None)


def set_provenance(agent: Agent, provenance: Provenance) -> None:
    agent._provenance = provenance


def rules_of(task: Task) -> dict[str, Any]:
    """The rules that change what a good agent does, though its arrays keep their shapes."""
    rules = {"questions": task.questions, "boredom": task.boredom, "allow_repeats": task.rules.allow_repeats}
    return describe(rules)


@contextmanager
def learning(agent: Agent) -> Iterator[None]:
    """Add to the agent's provenance every environment that is used meanwhile."""
    with recording() as served:
        try:
            yield
        finally:  # an interrupted training has learned too
            if provenance_of(agent) is not None:
                agent._provenance = agent._provenance.including_served(served)


def _on_record(fit: Callable[..., Any]) -> Any:
    @wraps(fit)
    def recorded(agent: Agent, *arguments: Any, **keywords: Any) -> Any:
        with learning(agent):
            return fit(agent, *arguments, **keywords)

    vars(recorded)["is_on_record"] = True
    return recorded


def keep_scores(agent: Agent) -> None:
    """Make `best` keep a copy of what it ranks, for `scores_behind`."""
    agent._kept_scores = []


def tell(agent: Agent, items: np.ndarray, feedback: Feedback) -> None:
    """Give an agent any number of answers, in the slates that it was fitted for."""
    for start in range(0, items.shape[1], agent.slate_size):
        step = np.s_[:, start : start + agent.slate_size]
        agent.update(items[step], Feedback(*(part[step] for part in feedback)))


@contextmanager
def kept_storable(agent: Agent) -> Iterator[None]:
    """Refuse an attribute that can't be saved as soon as it is set, and not after hours of training."""
    pack(agent)
    agent._checked_attributes = {id(agent)}
    try:
        yield
    finally:
        agent._checked_attributes = None
