"""What every reader yields: batches of columns, known by their role."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.features import Features
from icf_gym.data.layouts import Layout
from icf_gym.data.readers.cells import as_text, is_blank
from icf_gym.errors import InputError, Remedy

BATCH_ROWS = 1 << 21


@dataclass(frozen=True)
class Batch:
    columns: dict[str, pa.Array]
    locate: Callable[[int], str]
    """Where a row of this batch stands in the source, such as "ratings.csv, line 7"."""
    comment_lines: int = 0

    def error(self, flagged: np.ndarray, role: str, problem: str, *remedies: Remedy) -> InputError:
        """An error about the first flagged row. `problem` has {} where its cell goes."""
        row = int(np.argmax(flagged))
        cell = repr(self.columns[role][row].as_py())[:80]
        return InputError(f"{self.locate(row)}: {problem.replace('{}', cell, 1)}", *remedies)

    def blank_rows(self) -> np.ndarray:
        return np.all([is_blank(as_text(column)) for column in self.columns.values()], axis=0)

    def take(self, rows: np.ndarray) -> Batch:
        columns = {role: column.take(rows) for role, column in self.columns.items()}
        return Batch(columns, lambda row: self.locate(int(rows[row])), self.comment_lines)

    def keep(self, kept: np.ndarray) -> Batch:
        return self if kept.all() else self.take(np.flatnonzero(kept))


@dataclass(frozen=True)
class Numbered:
    """A batch's `locate`, where its rows have these numbers in one source."""

    source: str
    unit: str
    numbers: Sequence[int] | np.ndarray

    def __call__(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"


class Table(NamedTuple):
    layout: str
    columns: Mapping[str, str | int]
    """Each role, with its column's name, or its position if it has none."""
    batches: Iterable[Batch]
    published: Layout | None = None
    details: Mapping[str, ItemDetails] | None = None
    """The titles and genres that a published layout comes with."""
    user_features: Features = Features()
    month_first: bool = False
    """Whether 03/04/96 is known to be in March."""


class Growing:
    """A column that grows in place. Joining a list of parts would hold it twice."""

    def __init__(self, dtype: type) -> None:
        self._dtype, self._bytes = np.dtype(dtype), bytearray()

    def __len__(self) -> int:
        return len(self._bytes) // self._dtype.itemsize

    def add(self, values: np.ndarray) -> None:
        self._bytes += np.ascontiguousarray(values, self._dtype).data

    def finish(self) -> np.ndarray:
        """The column, which this then lets go of."""
        column, self._bytes = np.frombuffer(self._bytes, self._dtype), bytearray()
        return column
