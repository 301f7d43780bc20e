"""What every reader yields: batches of columns, known by their role."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.features import Features
from icf_gym.data.layouts import Layout
from icf_gym.errors import InputError, Remedy

NO_VALUE = r"(?i)|n/?a|n\.a\.|<na>|-?na[nt]|null|none|\\N|#(n/a|[a-z/0]+[!?])"
"""How R, pandas, databases and spreadsheets write a missing value, or an error."""
_NUMBER = re.compile(r"\s*[+\-\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")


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

    def keep(self, kept: np.ndarray) -> Batch:
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        columns = {role: column.take(rows) for role, column in self.columns.items()}
        return Batch(columns, lambda row: self.locate(int(rows[row])))


def numbered(prefix: str, numbers: Sequence[int] | np.ndarray) -> Callable[[int], str]:
    """A batch's `locate`, where its rows have these numbers in the source."""
    return lambda row: f"{prefix} {numbers[row]}"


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


def as_text(column: pa.Array) -> pa.Array:
    """Cells as trimmed text, with "" for a missing one."""
    if pa.types.is_floating(column.type):
        # Ids become floats wherever a column has a gap, and Arrow would write large ones with an exponent.
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
        column = pc.if_else(pc.is_nan(column), None, pc.coalesce(whole, column.cast(pa.string())))
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def to_numpy(column: pa.Array) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def is_blank(text: pa.Array) -> np.ndarray:
    return to_numpy(pc.binary_length(text)) == 0


def has_no_value(text: pa.Array) -> np.ndarray:
    return to_numpy(pc.match_substring_regex(text, f"^(?:{NO_VALUE})$"))


def is_remark(text: str) -> bool:
    """Whether this starts as "# a note" does, and not as the order number "#1001"."""
    return re.match(r"#+(\s+[^\d\s]|\s*$)", text) is not None


def are_lists(cells: Sequence[str]) -> bool:
    """Whether a third of the cells look like several ids: [1, 2], a|b or N1 N2."""
    pattern = r"^(\[.*[, ].*\]|[^|]*[^| ]\|[^| ].*|(\S*\d\S*[ ,;]+)+\S*\d\S*)$"
    return bool(to_numpy(pc.match_substring_regex(pa.array(cells, pa.string()), pattern)).mean() > 1 / 3)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_lists(cells: Sequence[str], separators: str = "|;,") -> list[list[str]]:
    """A column of lists, written as in Python or with one separator: the first of these that it has."""
    separator = next((mark for mark in separators if any(mark in cell for cell in cells)), separators[0])
    parts = {cell: _split(cell, separator) for cell in set(cells)}
    return [parts[cell] for cell in cells]


def _split(cell: str, separator: str) -> list[str]:
    if not cell.startswith(("[", "'", '"')):
        return [part.strip() for part in cell.split(separator)]
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        # NumPy writes an array without commas.
        nodes = ast.walk(ast.parse(re.sub(r"(['\"])\s+(['\"])", r"\1,\2", cell), mode="eval"))
        if parts := [str(node.value).strip() for node in nodes if isinstance(node, ast.Constant)]:
            return parts
    return [part.strip(" []'\"") for part in cell.split(separator)]


def as_numbers(text: pa.Array) -> np.ndarray:
    """Text as floats, with a decimal point or comma; NaN where it is not a number."""
    try:
        return to_numpy(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "\N{MINUS SIGN}", "-")
        is_number = pc.match_substring_regex(text, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
        return to_numpy(pc.if_else(is_number, text, None).cast(pa.float64()))
