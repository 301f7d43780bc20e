"""Cells of any type, as text, numbers or lists."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.ids import as_label

NO_VALUE = r"(?i)|n/?a|n\.a\.|<na>|-?na[nt]|null|none|\\N|#(n/a|[a-z/0]+[!?])"
"""How R, pandas, databases and spreadsheets write a missing value, or an error."""
_NUMBER = re.compile(r"\s*[+\-\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")


def plain_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One piece of memory, with categories spelt out and a | after each entry of a list."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return cells_to_text(column.to_pylist())
    return column.cast(pa.string()) if pa.types.is_null(column.type) else column


def cells_to_text(cells: list[object]) -> pa.Array:
    return pa.array([cell_text(cell) for cell in cells], pa.string())


def cell_text(cell: object) -> str:
    if isinstance(cell, list | tuple | set):
        return "".join(f"{as_label(part)}|" for part in cell)
    return "" if cell is None else as_label(cell)


def from_series(series: pd.Series) -> pa.Array:
    try:
        return plain_column(pa.array(series, from_pandas=True))
    except pa.ArrowException, OverflowError:  # mixed types, or integers past 64 bits
        return cells_to_text(series.astype(object).where(series.notna(), None).tolist())


def series_text(series: pd.Series | pd.Index) -> pa.Array:
    return as_text(from_series(pd.Series(series)))


def as_text(column: pa.Array) -> pa.Array:
    """Cells as trimmed text, with "" for a missing one."""
    if pa.types.is_floating(column.type):
        # Ids become floats wherever a column has a gap, and Arrow would write large ones with an exponent.
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
        column = pc.if_else(pc.is_nan(column), None, pc.coalesce(whole, column.cast(pa.string())))
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def distinct_cells(column: pa.Array) -> list[str]:
    """The commonest first."""
    counted = as_text(column).value_counts()
    return counted.sort("descending", by="counts").field("values")[:1000].to_pylist()


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which cells have `pattern` in them."""
    return np.asarray(pc.match_substring_regex(text, pattern))


def is_blank(text: pa.Array) -> np.ndarray:
    return np.asarray(pc.binary_length(text)) == 0


def has_no_value(text: pa.Array) -> np.ndarray:
    return matches(text, f"^(?:{NO_VALUE})$")


def is_remark(text: str) -> bool:
    """Whether this starts as "# a note" does, and not as the order number "#1001"."""
    return re.match(r"#+(\s+[^\d\s]|\s*$)", text) is not None


def are_lists(cells: Sequence[str]) -> bool:
    """Whether a third of the cells look like several ids: [1, 2], a|b or N1 N2."""
    pattern = r"^(\[.*[, ].*\]|[^|]*[^| ]\|[^| ].*|(\S*\d\S*[ ,;]+)+\S*\d\S*)$"
    return bool(matches(pa.array(cells, pa.string()), pattern).mean() > 1 / 3)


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
        return np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "\N{MINUS SIGN}", "-")
        are_numbers = pc.match_substring_regex(text, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
        return np.asarray(pc.if_else(are_numbers, text, None).cast(pa.float64()))
