"""What a comparison keeps: every recommendation with its answer, and what it takes to score them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

ORACLE = "oracle"


@dataclass(frozen=True, eq=False)
class Trace:
    """Episodes. The first four arrays are users x steps x slate, and the others users x steps."""

    items: np.ndarray
    """-1 after an episode has ended."""
    rating: np.ndarray
    rated: np.ndarray
    repeated: np.ndarray
    reward: np.ndarray
    """What the outermost wrapper paid, or NaN where that isn't known."""
    played: np.ndarray
    """How many of its steps this step took: 1, and 0 after the end."""

    @classmethod
    def blank(cls, n_users: int, horizon: int, slate_size: int) -> Trace:
        shape = n_users, horizon, slate_size
        answers = np.zeros(shape), np.zeros(shape, bool), np.zeros(shape, bool)
        return cls(np.full(shape, -1, np.int32), *answers, np.zeros(shape[:2]), np.zeros(shape[:2], np.int16))

    @classmethod
    def joined(cls, traces: list[Trace]) -> Trace:
        return cls(*map(np.concatenate, zip(*(vars(trace).values() for trace in traces), strict=True)))


@dataclass(frozen=True, eq=False)
class Cut:
    """Where one split by time falls. Times are in seconds since 1970."""

    time: float
    end: float | None
    """When the period that answers ends; None if with the data."""
    n_eligible: int
    returning: np.ndarray
    """Whether each evaluated user has events before the cut."""


@dataclass(frozen=True, eq=False)
class EvaluatedUsers:
    """One split's evaluated users, with the facts about their ground truth that metrics need."""

    users: np.ndarray
    periods: np.ndarray
    """The period in force at each step; or users x steps, where each user has their own."""
    likes: np.ndarray
    """Users x periods."""
    ndcg_weight: np.ndarray
    """Users x periods."""
    popularity: np.ndarray
    """The share of the training users who rated each item, with one added to both counts."""
    oracle: Trace
    fingerprint: str
    """A hash of who was evaluated, who was trained on, and which items were new; and of any cut."""
    questions: int
    """How many of the first steps count in no metric."""
    cut: Cut | None = None

    def at_each_step(self, by_period: np.ndarray) -> np.ndarray:
        """From users x periods to users x steps x 1."""
        return by_period[np.arange(len(by_period))[:, None], self.periods][..., None]


@dataclass(frozen=True, eq=False)
class Run:
    """One agent, fitted once, playing one split's users."""

    agent: str
    split: int
    repeat: int
    trace: Trace
    fit_seconds: float
    run_seconds: float
    description: dict[str, Any]
    """The agent's class, settings and seed, which tell it from another of the same name."""
    transcript: list[dict[str, Any]] = field(default_factory=list)
    """A `Chat`'s user, step, prompt, reply and picks."""

    @property
    def key(self) -> tuple[str, int, int]:
        return self.agent, self.split, self.repeat
