"""Features as a few centred numbers each, for a linear model or a network."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from icf_gym.data.features import FeatureColumns, is_category
from icf_gym.packing import Storable

_MOST_VALUES = 40
_FEWEST_ROWS = 5  # a rarer value of a category teaches little, and could single someone out
_MOST_AXES = 32
_FURTHEST = 4.0  # in standard deviations, so that one wild number can't decide everything


@dataclass(frozen=True, eq=False)
class FeatureCode(Storable):
    """A category becomes flags, a number its standard score, and an embedding its principal components.

    Text is left out, and whatever is missing is coded as 0, the average.
    """

    stored_as = "feature code"

    values: dict[str, list[str]]
    """Those of each category that get a flag."""
    centres: dict[str, np.ndarray]
    axes: dict[str, np.ndarray]

    @classmethod
    def of(cls, columns: FeatureColumns) -> Self:
        code = cls({}, {}, {})
        for name, column in columns.items():
            if is_category(column):
                counts = Counter(column[column != ""]).most_common(_MOST_VALUES)
                code.values[name] = sorted(value for value, count in counts if count >= _FEWEST_ROWS)
            elif column.dtype == object:
                continue
            rows = code._numbers(name, column)
            rows = rows[~np.isnan(rows).any(axis=1)]
            if len(rows) >= _FEWEST_ROWS and np.ptp(rows, axis=0).any():
                code.centres[name] = rows.mean(axis=0)
                is_flags = name in code.values
                code.axes[name] = np.eye(rows.shape[1]) if is_flags else _axes(rows - code.centres[name])
        return code

    def __call__(self, columns: FeatureColumns, n_rows: int) -> np.ndarray:
        """Rows x numbers."""
        parts = [np.zeros((n_rows, 0))]
        for name, axes in self.axes.items():
            if name in columns:
                parts.append((self._numbers(name, columns[name]) - self.centres[name]) @ axes)
            else:
                parts.append(np.zeros((n_rows, axes.shape[1])))
        return np.nan_to_num(np.hstack(parts)).clip(-_FURTHEST, _FURTHEST).astype(np.float32)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        furthest = np.full(sum(axes.shape[1] for axes in self.axes.values()), _FURTHEST)
        return -furthest, furthest

    def _numbers(self, name: str, column: np.ndarray) -> np.ndarray:
        if name not in self.values:
            return column.reshape(len(column), -1).astype(float)
        flags = column[:, None] == np.array(self.values[name], object)
        return np.where(column[:, None] == "", np.nan, flags)


def _axes(centred: np.ndarray) -> np.ndarray:
    """The leading principal axes, scaled so that the variances along them add up to 1."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    axes = axes[:, ::-1][:, :_MOST_AXES]
    return axes * np.copysign(1, axes.sum(axis=0)) / np.sqrt(variances[-_MOST_AXES:].sum())
