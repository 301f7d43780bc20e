"""What a comparison keeps: every recommendation with its answer, and what it takes to score them."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Trace:
    """Episodes, each array users x steps x slate."""

    items: np.ndarray
    rating: np.ndarray
    rated: np.ndarray
    repeated: np.ndarray

    @classmethod
    def joined(cls, traces: list["Trace"]) -> "Trace":
        return cls(*map(np.concatenate, zip(*(vars(trace).values() for trace in traces), strict=True)))


@dataclass(frozen=True, eq=False)
class Cohort:
    """One split's evaluated users, with the facts about their ground truth that metrics need."""

    users: np.ndarray
    periods: np.ndarray
    """The period in force at each step."""
    likes: np.ndarray
    """Users x periods."""
    ndcg_weight: np.ndarray
    """Users x periods."""
    oracle: Trace
    fingerprint: str
    """A hash of who was evaluated and who was trained on."""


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

    @property
    def key(self) -> tuple[str, int, int]:
        return self.agent, self.split, self.repeat
