"""The shape of an episode, and nDCG."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.envs.observations import OBSERVATIONS, Encoding
from icf_gym.envs.simulated import Simulated
from icf_gym.envs.truth import GroundTruth, Replay
from icf_gym.errors import SettingsError, check_choice, check_integer

DEFAULT_ITEMS_SHOWN = 120
NAMED_TRUTHS = {"replay": Replay(), "simulated": Simulated(), "simulated-rounded": Simulated(rounded=True)}


@dataclass(frozen=True)
class Rules:
    horizon: int
    slate_size: int
    reward: str
    observation: str
    truth: GroundTruth
    questions: int
    """How many of the first steps pay nothing, and count in no metric."""
    allow_repeats: bool
    users_at_once: int | None
    """The size of the waves in which `compare` brings users, if it matters."""
    warm_start: int
    """How many of a user's ratings are revealed at reset."""

    @classmethod
    def of(
        cls,
        horizon: int | None = None,
        slate_size: int = 1,
        reward: str = "hit",
        observation: str = "feedback",
        truth: str | GroundTruth = "replay",
        questions: int = 0,
        allow_repeats: bool = False,
        users_at_once: int | None = None,
        warm_start: int = 0,
    ) -> "Rules":
        """Checked rules from an environment's keywords."""
        check_integer("slate_size", slate_size)
        if horizon is None:
            horizon = max(1, DEFAULT_ITEMS_SHOWN // slate_size)
        check_integer("horizon", horizon)
        check_choice("reward", reward, ("hit", "rating", "ndcg"))
        check_choice("observation", observation, OBSERVATIONS)
        if not isinstance(truth, GroundTruth):
            check_choice("truth", truth, NAMED_TRUTHS)
            truth = NAMED_TRUTHS[truth]
        check_integer(f"With a horizon of {horizon} steps, questions", questions, 0, horizon - 1)
        check_choice("value of allow_repeats", allow_repeats, (True, False))
        if users_at_once is not None:
            check_integer("users_at_once", users_at_once)
        check_integer("warm_start", warm_start, 0)
        further = int(questions), bool(allow_repeats), users_at_once, int(warm_start)
        return cls(int(horizon), int(slate_size), reward, observation, truth, *further)

    @property
    def n_shown(self) -> int:
        """How many items a whole episode shows."""
        return self.horizon * self.slate_size

    def encoding(self, n_items: int, kind: str | None = None) -> Encoding:
        return OBSERVATIONS[kind or self.observation](n_items, self.warm_start + self.n_shown)

    def check_catalogue(self, n_items: int) -> None:
        check_integer("warm_start", self.warm_start, 0, n_items - 1)
        n_items -= self.warm_start
        if (self.slate_size if self.allow_repeats else self.n_shown) > n_items:
            most = n_items // self.slate_size
            raise SettingsError(
                f"A horizon of {self.horizon} steps of {self.slate_size} needs "
                f"{self.n_shown:,} items, but the catalogue has {n_items:,}.",
                {"horizon": most} if most else {"slate_size": n_items, "horizon": 1},
            )


def discounted_gain(signed: Any, position: Any) -> Any:
    """One term of DCG (ICF Eq. 36), with positions from 0. A dislike has negative gain."""
    return (2.0**signed - 1.0) / np.log2(position + 2.0)


def ndcg_weight(signed: np.ndarray, slate_size: int) -> np.ndarray:
    """1 / Z of ICF Eq. 36, from users' signed values for all items on the last axis; 0 where Z <= 0."""
    best = -np.sort(np.partition(-signed, slate_size - 1)[..., :slate_size])
    ideal = discounted_gain(best, np.arange(slate_size)).sum(axis=-1)
    return np.divide(1.0, ideal, out=np.zeros_like(ideal), where=ideal > 0)
