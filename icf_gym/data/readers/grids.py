"""Tables with a row for each user: a matrix of ratings, or lists of items."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa

from icf_gym.data.declared import AS_LISTS, Declared
from icf_gym.data.readers.cells import (
    NO_VALUE,
    are_lists,
    as_text,
    is_blank,
    is_number,
    series_text,
    split_lists,
)
from icf_gym.data.readers.columns import RATINGS, Schema, is_index_name, ratings_schema
from icf_gym.data.readers.formats import frame_table
from icf_gym.data.readers.heading import Row, rows_table
from icf_gym.data.readers.table import Batch, Numbered, Table
from icf_gym.errors import InputError, Remedy

_Test = Callable[[str], bool]


def grid_table(cells: pd.DataFrame | list[Row], declared: Declared, source: str) -> Table:
    if not len(cells):
        raise InputError(f"{source} is empty. It needs a row for each user.")
    schema = ratings_schema(declared)
    if declared.layout == "lists" and "item" in schema.chosen:
        return _column_of_lists(cells, schema.choosing({"rating": None, **schema.chosen}), source)
    if declared.layout == "lists":
        return _lists(_frame_rows(cells) if isinstance(cells, pd.DataFrame) else cells, source)
    ratings = {*declared.unrated, *(declared.values or ()), "true", "false"}

    def is_word(cell: str) -> bool:
        """Whether a cell can only be a label."""
        cell = cell.strip()
        return not (is_number(cell) or re.fullmatch(NO_VALUE, cell) or cell.lower() in ratings)

    if isinstance(cells, pd.DataFrame):
        return _matrix(cells, schema, is_word, Numbered(source, "row", cells.index))
    frame, lines = _matrix_frame(cells, is_word, source)
    return _matrix(frame, schema, is_word, Numbered(source, "line", lines))


def _names(role: str, cell: object) -> bool:
    return bool(RATINGS.candidates(role, [str(cell)]))


def _are_labels(cells: Sequence[str]) -> bool:
    return all(map(str.strip, cells)) and len(set(cells)) == len(cells)


def _matrix_frame(rows: list[Row], is_word: _Test, source: str) -> tuple[pd.DataFrame, list[int]]:
    """The rows under their header, if the first is one, and the line of each."""
    usual = mode(len(row.cells) for row in reversed(rows))
    while len(rows) > 1 and is_word(rows[0].cells[0]):
        if rows[0].width >= max(2, min(usual, rows[1].width) - 1):
            break
        rows = rows[1:]  # a title
    width = max(row.width for row in rows)
    top, firsts = rows[0].cells[:width], [row.cells[0] for row in rows[1:]]
    if len(top) == width - 1 and _are_labels(top):  # R writes no name above its row names
        top = ["", *top]
    corner, *names = (cell.strip() for cell in top)
    is_corner = _names("user", corner) or _names("item", corner) or is_index_name(corner)
    has_header = (
        any(map(is_word, names))
        or (is_word(corner) and (is_corner or not any(map(is_word, firsts))))
        or (not corner and _are_labels(names) and _are_labels(firsts))
        or (width > 6 and top == list(map(str, range(width))))  # pandas's names for columns with none
    )
    rows = rows[1:] if has_header else rows
    for row in rows:
        if len(row.cells) < min(width, usual) or row.width > usual:
            cause = f"{source}, line {row.line} has {len(row.cells)} cells where {usual} are expected."
            raise InputError(f"{cause} Correct it.", AS_LISTS)
    frame = pd.DataFrame([row.cells[:width] for row in rows], dtype=object).reindex(columns=range(width))
    if has_header:
        frame.columns = pd.Index([corner, *names, *[""] * (width - len(top))])
    return frame, [row.line for row in rows]


def _matrix(frame: pd.DataFrame, schema: Schema, is_word: _Test, locate: Numbered) -> Table:
    """Rows and columns that have no labels are numbered from 0."""
    source = locate.source
    users, corner = series_text(frame.index), frame.index.name
    at = _column_of_labels(frame, schema, is_word, source) if len(frame.columns) else None
    if at is not None:
        users, corner = series_text(frame.iloc[:, at]), frame.columns[at]
        frame = frame.iloc[:, np.arange(frame.shape[1]) != at]
    items = series_text(frame.columns.get_level_values(-1))
    for label in (*users[-1:].to_pylist(), *items[-1:].to_pylist()):
        if re.fullmatch("(grand )?total|all|sum|mean|average", label.lower()):
            raise InputError(f"{source} ends in {label!r}, which looks like a summary. Remove or rename it.")
    across, down = ("user", "item") if _names("item", corner) else ("item", "user")

    def batches() -> Iterator[Batch]:
        for at, item in enumerate(items):
            cells = series_text(frame.iloc[:, at])
            columns = {down: users, across: pa.repeat(item, len(users)), "rating": cells}
            yield Batch(columns, locate).keep(~is_blank(cells))

    return Table("a matrix", {down: "the row", across: "the column", "rating": "the cell"}, batches())


def _column_of_labels(frame: pd.DataFrame, schema: Schema, is_word: _Test, source: str) -> int | None:
    names = [str(name) for name in frame.columns]
    if "user" in schema.chosen:
        return Schema(("user",), (), {"user": schema.chosen["user"]}).by_name(names, source).get("user")
    if named := RATINGS.candidates("user", names):
        return named[0]
    first = series_text(frame.iloc[:, 0]).to_pylist()
    if any(map(is_word, first)) and _are_labels(first):
        return 0
    has_own_index = frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))
    if has_own_index or not _are_labels(first):
        return None
    if _names("item", names[0]) or is_index_name(names[0]):
        return 0
    if is_word(names[0]) or (len(first) > 5 and all(map(str.isdigit, first))):
        raise InputError(
            f"The first column of {source} could hold users or ratings.",
            Remedy("If it holds users", columns={"user": 0}),
            Remedy("If it holds ratings", columns={"user": None}),
        )
    return None


def _frame_rows(frame: pd.DataFrame) -> list[Row]:
    """With its header, as in a file."""
    if frame.shape[1] == 1 or _names("user", frame.index.name):
        frame = frame.rename_axis("user").reset_index(allow_duplicates=True)
    names = [str(name) for name in frame.columns]
    header = names if RATINGS.candidates("user", names) else ["user", *names[1:]]
    columns = [series_text(frame.iloc[:, at]).to_pylist() for at in range(len(names))]
    return [Row(line, list(cells)) for line, cells in enumerate([header, *zip(*columns, strict=True)])]


def _under_header(rows: list[Row]) -> list[Row]:
    """With the user first. If one column is named for the items, the others are left out."""
    for at, header in enumerate(rows[:5]):
        if users := RATINGS.candidates("user", header.cells):
            width = max(len(row.cells) for row in rows)
            items = RATINGS.candidates("item", header.cells)
            is_whole = len(items) == 1 and all(row.width <= header.width for row in rows[at:])
            before = [n for n in range(users[0]) if not is_index_name(header.cells[n])]
            places = [users[0], *items] if is_whole else [users[0], *before, *range(users[0] + 1, width)]
            below = rows[at + 1 :]
            return [Row(r.line, [r.cells[n] for n in places if n < len(r.cells)] or [""]) for r in below]
    return rows


def _split(cells: list[str]) -> list[list[str]]:
    if all(re.fullmatch(r"[\d\s\[\]]+", cell) for cell in cells):
        return [re.findall(r"\d+", cell) for cell in cells]
    return split_lists(cells, "|;, " if are_lists(cells) else "|;,")


def _column_of_lists(cells: pd.DataFrame | list[Row], schema: Schema, source: str) -> Table:
    if isinstance(cells, pd.DataFrame):
        table = frame_table(cells, schema, source)
    else:
        table = rows_table(cells, schema, source, "line")
    batches = (_spread(batch, _split(as_text(batch.columns["item"]).to_pylist())) for batch in table.batches)
    return Table("lists of items", table.columns, batches)


def _spread(batch: Batch, lists: Sequence[Sequence[str]]) -> Batch:
    """Each row, once for each item of its list."""
    repeated = batch.take(np.repeat(np.arange(len(lists)), [len(items) for items in lists]))
    items = as_text(pa.array([item for items in lists for item in items], pa.string()))
    return replace(repeated, columns=repeated.columns | {"item": items}).keep(~is_blank(items))


def _lists(rows: list[Row], source: str) -> Table:
    """A user, and then their items: one in each cell, or all in the second."""
    rows = _under_header(rows)
    n_titles = 0
    if 2 * sum(is_number(row.cells[0]) for row in rows) > len(rows):
        n_titles = next(at for at, row in enumerate(rows) if is_number(row.cells[0]))
    if any(is_number(cell) for row in rows[:n_titles] for cell in row.cells[1:2]):
        n_titles = 0  # they are users with names, since items follow them
    rows = [row for row in rows[n_titles:] if row.width > 1]
    lists: Sequence[Sequence[str]] = [row.cells[1:] for row in rows]
    if all(row.width == 2 for row in rows):
        lists = _split([row.cells[1] for row in rows])
    users = pa.array([row.cells[0] for row in rows], pa.string())
    batch = Batch({"user": users}, Numbered(source, "line", [row.line for row in rows]), n_titles)
    columns = {"user": "the first cell", "item": "the other cells"}
    return Table("lists of items", columns, [_spread(batch, lists)])
