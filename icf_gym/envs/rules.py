"""The shape of an episode, and nDCG."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.envs.observations import OBSERVATIONS, Encoding
from icf_gym.envs.simulated import Simulated
from icf_gym.envs.truth import GroundTruth, Replay
from icf_gym.envs.variants import VARIANTS, Variant
from icf_gym.errors import InputError, SettingsError, check_choice, check_integer
from icf_gym.keywords import KEYWORDS, EpisodeKeywords

DEFAULT_ITEMS_SHOWN = 120
NAMED_TRUTHS = {"replay": Replay(), "simulated": Simulated(), "simulated-rounded": Simulated(rounded=True)}


@dataclass(frozen=True)
class Rules(EpisodeKeywords):
    """An episode's keywords, checked and with nothing left open."""

    horizon: int = DEFAULT_ITEMS_SHOWN
    truth: GroundTruth = NAMED_TRUTHS["replay"]

    @classmethod
    def of(cls, *arguments: Any, **keywords: Any) -> Rules:
        given = EpisodeKeywords(*arguments, **keywords)
        check_integer("slate_size", given.slate_size)
        horizon = max(1, DEFAULT_ITEMS_SHOWN // given.slate_size) if given.horizon is None else given.horizon
        check_integer("horizon", horizon)
        check_choice("reward", given.reward, ("hit", "rating", "ndcg"))
        check_choice("observation", given.observation, OBSERVATIONS)
        if given.users_at_once is not None:
            check_integer("users_at_once", given.users_at_once)
        truth = given.truth
        if not isinstance(truth, GroundTruth):
            check_choice("truth", truth, NAMED_TRUTHS)
            truth = NAMED_TRUTHS[truth]
        settled = vars(given) | {"horizon": horizon, "truth": truth}
        rules = cls(**{name: _as_python(value) for name, value in settled.items()})
        for variant in rules.variants():
            variant.check()
        return rules

    def variants(self) -> list[Variant]:
        return [
            kind(self) for name, kind in VARIANTS.items() if getattr(self, name) != KEYWORDS[name].default
        ]

    @property
    def n_shown(self) -> int:
        """How many items a whole episode shows."""
        return self.horizon * self.slate_size

    @property
    def n_revealed(self) -> int:
        """How many answers it starts with."""
        return sum(variant.n_revealed() for variant in self.variants())

    @property
    def uses_up_items(self) -> bool:
        return all(variant.uses_up_items for variant in self.variants())

    @property
    def changes_mask(self) -> bool:
        return any(variant.changes_mask for variant in self.variants())

    def encoding(self, n_items: int, kind: str | None = None) -> Encoding:
        return OBSERVATIONS[kind or self.observation](n_items, self.n_revealed + self.n_shown)

    def check_catalogue(self, n_items: int) -> None:
        n_left = n_items - self.n_revealed
        if n_left < 1:
            raise InputError(f"The catalogue has {n_items:,} items, so reveal fewer than that at the start.")
        if (self.n_shown if self.uses_up_items else self.slate_size) > n_left:
            most = n_left // self.slate_size
            raise SettingsError(
                f"A horizon of {self.horizon} steps of {self.slate_size} needs "
                f"{self.n_shown:,} items, but the catalogue has {n_left:,}.",
                {"horizon": most} if most else {"slate_size": n_left, "horizon": 1},
            )


def _as_python(value: Any) -> Any:
    """NumPy's numbers would slow every step of a single environment."""
    return value.item() if isinstance(value, np.generic) else value


def discounted_gain(signed: Any, position: Any) -> Any:
    """One term of DCG (ICF Eq. 36), with positions from 0. A dislike has negative gain."""
    return (2.0**signed - 1.0) / np.log2(position + 2.0)


def ndcg_weight(signed: np.ndarray, slate_size: int) -> np.ndarray:
    """1 / Z of ICF Eq. 36, from users' signed values for all items on the last axis; 0 where Z <= 0."""
    best = -np.sort(np.partition(-signed, slate_size - 1)[..., :slate_size])
    ideal = discounted_gain(best, np.arange(slate_size)).sum(axis=-1)
    return np.divide(1.0, ideal, out=np.zeros_like(ideal), where=ideal > 0)
