"""Tables that are already in memory."""

from typing import TYPE_CHECKING

import pyarrow as pa

from icf_gym.data.ids import as_label
from icf_gym.data.readers.columns import Schema
from icf_gym.data.readers.matching import match_header
from icf_gym.data.readers.table import Batch, Table, as_text

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 1 << 21


def frame_table(frame: "pd.DataFrame", schema: Schema, source: str) -> Table:
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if schema.recognised([str(name) for name in index_names]):
        frame = frame.reset_index(index_names)
    names = [str(name) for name in frame.columns]
    has_header = list(frame.columns) != list(range(len(names)))

    def sample(at: int) -> list[str]:
        return distinct_cells(from_series(frame.iloc[:BATCH_ROWS, at]))

    if has_header:
        places = match_header(schema, names, source, sample)
    else:
        places = schema.finding_words(len(names), sample, source).by_position(len(names), source)

    def batch(start: int) -> Batch:
        rows = frame.iloc[start : start + BATCH_ROWS]
        columns = {role: from_series(rows.iloc[:, at]) for role, at in places.items()}
        return Batch(columns, lambda row: f"{source}, row {rows.index[row]}")

    batches = map(batch, range(0, len(frame), BATCH_ROWS))
    return Table("DataFrame", {role: names[at] if has_header else at for role, at in places.items()}, batches)


def distinct_cells(column: pa.Array) -> list[str]:
    """The commonest first."""
    counted = as_text(column).value_counts()
    return counted.sort("descending", by="counts").field("values")[:1000].to_pylist()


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


def from_series(series: "pd.Series") -> pa.Array:
    try:
        return plain_column(pa.array(series, from_pandas=True))
    except pa.ArrowException, OverflowError:  # mixed types, or integers past 64 bits
        return cells_to_text(series.astype(object).where(series.notna(), None).tolist())
