"""The exposure model, with features in the means of both its priors."""

from dataclasses import dataclass

import numpy as np

from icf_gym.data.features import FeatureColumns
from icf_gym.data.ratings import Ratings
from icf_gym.models.exposure.belief import ExposureBelief, FittedExposure
from icf_gym.models.exposure.model import Exposure
from icf_gym.models.feature_code import FeatureCode
from icf_gym.models.recalling import PERSISTENCE

_PENALTIES = np.logspace(-1, 5, 13)


@dataclass(frozen=True)
class ExposureWithFeatures(Exposure):
    """Items' features join their genres and years, and a user's features predict their vector."""

    stored_as = "exposure-with-features"

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedWithFeatures:
        of_items = ratings.item_features.of(ratings.item_ids).columns
        coded = FeatureCode.of(of_items)(of_items, ratings.n_items)
        fitted, sample, eligible, vectors = self._fit(ratings, coded, seed)

        of_users = sample.user_features.of(sample.user_ids).columns
        code = FeatureCode.of(of_users)
        inputs, vectors = code(of_users, sample.n_users).astype(float), vectors.astype(float)
        # All users teach what a feature does, but new users are like the eligible ones in how much they rate.
        for group in (eligible, ~eligible):
            if group.any():
                inputs[group] -= inputs[group].mean(axis=0)
                vectors[group] -= vectors[group].mean(axis=0)
        return FittedWithFeatures(**fitted.settings(), code=code, effects=ridge_effects(inputs, vectors))


@dataclass(frozen=True, eq=False)
class FittedWithFeatures(FittedExposure):
    stored_as = "fitted exposure with features"

    code: FeatureCode
    effects: np.ndarray
    """What each coded feature adds to the mean of a user's vector."""

    def _belief(self, n_users: int) -> FeaturesBelief:
        plain = super()._belief(n_users)
        belief = FeaturesBelief(plain.channels, plain.users, self.cut)
        belief.fitted = self
        return belief


class FeaturesBelief(ExposureBelief):
    fitted: FittedWithFeatures

    def read_user_features(self, features: FeatureColumns) -> None:
        self.users.mean[:] = self.fitted.code(features, len(self.users.mean)) @ self.fitted.effects

    def recall(self, past: Ratings) -> None:
        self.users.mean[past.user_counts > 0] *= 1 - PERSISTENCE  # the past shows the features' effect too
        super().recall(past)


def ridge_effects(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Ridge regression, with the penalty that best predicts each row from the others (Allen, 1974)."""
    left, sizes, right = np.linalg.svd(inputs, full_matrices=False)
    projected = left.T @ targets

    def left_out_error(penalty: float) -> float:
        kept = sizes**2 / (sizes**2 + penalty)
        residuals = targets - (left * kept) @ projected
        return float(np.square(residuals / (1 - left**2 @ kept)[:, None]).sum())

    penalty = min(_PENALTIES, key=left_out_error)
    return (right.T * (sizes / (sizes**2 + penalty))) @ projected
