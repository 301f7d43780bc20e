"""Side information: what is known of users or items, apart from their ratings."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xxhash

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ids import as_label, positions

if TYPE_CHECKING:
    import pandas as pd

FeatureColumns = dict[str, np.ndarray]
"""By name: numbers as floats, embeddings as rows of floats, and words as objects. NaN or "" is missing."""


def is_category(column: np.ndarray) -> bool:
    """Words are a category if each comes twice on average. Otherwise they are text."""
    if column.dtype != object:
        return False
    filled = column[column != ""]
    return 2 * len(set(filled)) <= len(filled)


def columns_of(rows: Sequence[Mapping[str, Any]]) -> FeatureColumns:
    """From each person's features, as `info["user_features"]` has them."""
    return {
        name: np.array([row[name] for row in rows], object if isinstance(first, str) else None)
        for name, first in rows[0].items()
    }


@dataclass(frozen=True, eq=False, repr=False)
class Features(Immutable):
    """A table with a row for each of `labels`, which are ids as text."""

    labels: tuple[str, ...] = ()
    columns: FeatureColumns = field(default_factory=dict)
    is_supplied: bool = False
    """Whether they were given by a keyword, and didn't just come with a known data set."""

    def __post_init__(self) -> None:
        for column in self.columns.values():
            column.flags.writeable = False

    @cached_property
    def _index(self) -> dict[str, int]:
        return {label: row for row, label in enumerate(self.labels)}

    @cached_property
    def fingerprint(self) -> str | None:
        if not self.columns:
            return None
        digest = xxhash.xxh3_128(json.dumps([self.labels, self.is_supplied]).encode())
        for name, column in sorted(self.columns.items()):
            cells = json.dumps(column.tolist()).encode() if column.dtype == object else column.tobytes()
            digest.update(json.dumps(name).encode())
            digest.update(cells)
        return digest.hexdigest()

    def of(self, ids: Iterable[Any]) -> Self:
        """The rows of these ids alone, in their order. An unknown id has every feature missing."""
        if not self.columns:
            return self
        labels = tuple(map(as_label, ids))
        rows = positions(self._index, labels)
        columns = {name: column[rows] for name, column in self.columns.items()}
        for column in columns.values():
            column[rows < 0] = "" if column.dtype == object else np.nan
        return replace(self, labels=labels, columns=columns)

    def renamed(self, ids: Iterable[Any]) -> Self:
        """The same rows under other ids, and without any column that repeats the old ones."""
        columns = {name: column for name, column in self.columns.items() if not self._are_ids(column)}
        return replace(self, labels=tuple(map(as_label, ids)), columns=columns)

    def row(self, at: int) -> dict[str, Any]:
        return {
            name: column.item(at) if column.ndim == 1 else column[at] for name, column in self.columns.items()
        }

    def to_frame(self, ids: np.ndarray) -> "pd.DataFrame":
        """A row for each of `ids`, which are its index."""
        import pandas as pd

        frame = pd.DataFrame(index=ids)
        for name, column in self.of(ids).columns.items():
            if column.dtype == object:
                words = np.where(column == "", np.array(None), column)
                frame[name] = pd.Categorical(words) if is_category(column) else words
            else:
                frame[name] = list(column.copy())
        return frame

    def to_json(self) -> dict[str, Any]:
        columns = {name: (column.dtype.str, column.tolist()) for name, column in self.columns.items()}
        return {"labels": self.labels, "columns": columns}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        columns = {name: np.array(cells, dtype) for name, (dtype, cells) in stored["columns"].items()}
        return cls(tuple(stored["labels"]), columns)

    def _are_ids(self, column: np.ndarray) -> bool:
        if column.ndim > 1:
            return False
        cells = zip(map(as_label, column), self.labels, strict=True)
        return all(cell in (label, "", "nan") for cell, label in cells)
