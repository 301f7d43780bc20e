"""Simulated users (VOI 3.1): a Matchbox model fitted to the ratings answers for every item."""

import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import xxhash

from icf_gym.data.ratings import Ratings
from icf_gym.envs.truth import Answers, GroundTruth
from icf_gym.errors import InputError
from icf_gym.models.matchbox import Marginals, Matchbox, Posterior
from icf_gym.models.ordinal import Levels
from icf_gym.storage import cache_folder, opened, save_file

# Spelt out, and not left to the defaults: changing any of them changes every score.
FROZEN_MODEL = Matchbox(
    rank=30, feedback="ordinal", trait_variance=0.15, bias_variance=0.3, iterations=40, thresholds="shared"
)
_CACHE_VERSION = 1
_fitted: weakref.WeakKeyDictionary[Ratings, dict[str, Posterior]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Simulated(GroundTruth):
    """Every user answers with their expected rating, or with `rounded`, the nearest rating on the scale."""

    model: Matchbox = FROZEN_MODEL
    seed: int = 0
    rounded: bool = False

    pools_users: ClassVar[bool] = True

    def periods(self, ratings: Ratings, horizon: int) -> np.ndarray:
        if self.model.feedback != "ordinal" or np.ptp(ratings.values) == 0:
            raise InputError("Simulating users takes an ordinal model, and ratings with more than one value.")
        return super().periods(ratings, horizon)

    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        posterior, scale = self.posterior(ratings), ratings.scale
        # A user at a time, so that rounding in the matrix product can't depend on who else is asked about.
        levels = posterior.levels
        expected = [levels.of(user).expected(*posterior.scores(user)) for user in users[:, None]]
        signed = np.concatenate(expected, dtype=np.float64).clip(-1, 1)
        if self.rounded:
            signed = levels.rewards[levels.nearest(signed)]
        owners, items = np.indices(signed.shape).reshape(2, -1)
        answers = scale.low + (signed.ravel() + 1) / 2 * (scale.high - scale.low)
        return Answers(owners, np.zeros_like(owners), items, answers.round(6))

    def posterior(self, ratings: Ratings) -> Posterior:
        """The fitted model, cached in memory and on disk by data and settings."""
        key = xxhash.xxh3_128_hexdigest(repr((ratings.fingerprint, self.model, self.seed)).encode())
        known = _fitted.setdefault(ratings, {})
        if key not in known:
            known[key] = self._load_or_fit(ratings, key)
        return known[key]

    def _load_or_fit(self, ratings: Ratings, key: str) -> Posterior:
        path = cache_folder() / f"simulated-v{_CACHE_VERSION}" / key
        # It may be missing or damaged.
        with suppress(InputError, OSError), opened(path, "simulator", _CACHE_VERSION) as (_, arrays):
            parts = list(arrays.values())
            return Posterior(Marginals(*parts[:2]), Marginals(*parts[2:4]), Levels(*parts[4:]))
        users, items, levels = posterior = self.model.posterior(ratings, self.seed)
        parts = [*users, *items, levels.rewards, levels.thresholds]
        with suppress(OSError):  # a full or read-only cache only costs time
            save_file(path, "simulator", _CACHE_VERSION, {}, {str(at): part for at, part in enumerate(parts)})
        return posterior
