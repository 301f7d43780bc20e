"""The top of a table of text cells: any title, the header if there is one, and where the data starts."""

import re
from collections.abc import Mapping, Sequence
from statistics import mode
from typing import NamedTuple

import pyarrow as pa

from icf_gym.data.declared import OTHER_LAYOUTS, columns_remedy
from icf_gym.data.readers.cells import NO_VALUE, are_lists, is_number, is_remark
from icf_gym.data.readers.columns import Sample, Schema
from icf_gym.data.readers.matching import DATE, match_header
from icf_gym.data.readers.table import Batch, Numbered, Table
from icf_gym.errors import InputError

SAMPLE_ROWS = 200
_NUMBERED_NAMES = re.compile(r",0,1(,\d+)*|,?V1,V2(,V\d+)*")  # pandas's and R's, for columns with none


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without the empty cells at its end."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width


class Heading(NamedTuple):
    places: dict[str, int]
    columns: Mapping[str, str | int]
    width: int
    """A cell beyond this many must be empty."""
    first_line: int
    """Of the data."""
    title_lines: int

    def batch(self, rows: Sequence[Row], source: str, unit: str, comment_lines: int) -> Batch:
        locate = Numbered(source, unit, [row.line for row in rows])
        is_bare = isinstance(self.columns.get("user"), int)
        fewest = 1 + max(at for role, at in self.places.items() if is_bare or role in ("user", "item"))
        for row in (row for row in rows if len(row.cells) != self.width):
            if row.width > self.width or (row.width and len(row.cells) < fewest):
                raise InputError(
                    f"{source}, {unit} {row.line} has {row.width} cells where {self.width} are expected. "
                    "Correct the row, or put quotes round any cell that holds the separator.",
                    *(OTHER_LAYOUTS if is_bare else ()),
                )
            row.cells.extend([""] * (self.width - len(row.cells)))
        columns = {
            role: pa.array([row.cells[at] for row in rows], pa.string()) for role, at in self.places.items()
        }
        return Batch(columns, locate, comment_lines)


def rows_table(rows: list[Row], schema: Schema, source: str, unit: str, n_comments: int = 0) -> Table:
    """From all of a table's rows. `unit` is what messages call one: "line" or "row"."""
    heading = find_heading(rows[:SAMPLE_ROWS], schema, source)
    data = [row for row in rows if row.line >= heading.first_line]
    return Table("", heading.columns, [heading.batch(data, source, unit, heading.title_lines + n_comments)])


def find_heading(rows: Sequence[Row], schema: Schema, source: str, comment: Row | None = None) -> Heading:
    """From a table's first rows that aren't blank. `comment` is the last comment line before them."""
    if not rows:
        raise InputError(f"{source} is empty. It needs rows with {', '.join(schema.roles[:3])}.")
    at = _header_row(rows, schema)
    if at is not None:
        return _with_header(rows[at], rows[at + 1 :], at, schema, source)
    if comment is not None and names_all(comment.cells, schema):
        return _with_header(comment, rows, 0, schema, source)
    usual = mode(row.width for row in rows)
    n_titles = next(at for at, row in enumerate(rows) if row.width == usual or _could_be_data(row))
    first, rest = rows[n_titles], rows[n_titles + 1 :]
    if _NUMBERED_NAMES.fullmatch(",".join(first.cells)) and rest:
        return _without_header(rest, n_titles, schema, source, has_index=not first.cells[0])
    if _looks_like_names(first, rest, schema):
        return _with_header(first, rest, n_titles, schema, source)
    return _without_header([first, *rest], n_titles, schema, source, has_index=False)


def without_comments(rows: Sequence[Row], width: int = 0) -> list[Row]:
    """A row that starts with # stays if it fits a table of this `width`, by default the rows' usual one."""
    if rows and not width:
        width = mode(len(row.cells) for row in rows)
    return [row for row in rows if not row.cells[0].startswith("#") or _fits(row, width)]


def _fits(row: Row, width: int) -> bool:
    is_id_or_missing = re.fullmatch(rf"{NO_VALUE}|#\w*\d", row.cells[0]) is not None
    has_width = row.width <= width <= len(row.cells)
    return row.width > 1 and (is_id_or_missing or (has_width and not is_remark(row.cells[0])))


def names_all(cells: Sequence[str], schema: Schema) -> bool:
    """Whether these cells are clearly a header."""
    return all(schema.candidates(role, cells) for role in schema.required) and schema.recognised(cells) >= 2


def _header_row(rows: Sequence[Row], schema: Schema) -> int | None:
    for at, row in enumerate(rows[:50]):
        # A title such as "user, item and rating" can pass for a header, but then the real one follows.
        is_title = any(names_all(below.cells, schema) for below in rows[at + 1 : at + 2])
        if names_all(row.cells, schema) and not is_title:
            is_among_data = any(_could_be_data(r) and r.width == row.width > 2 for r in rows[1:at])
            return None if is_among_data else at
    return None


def _could_be_data(row: Row) -> bool:
    return row.width >= 2 and any(map(is_number, row.cells))


def _looks_like_names(first: Row, rest: Sequence[Row], schema: Schema) -> bool:
    if any(map(is_number, first.cells)):
        return False
    below = zip(first.cells, *(row.cells for row in rest if len(row.cells) >= first.width), strict=False)
    over_numbers = any(
        name.strip() not in ("", "NA") and any(map(is_number, cells)) for name, *cells in below
    )
    return over_numbers or schema.recognised(first.cells) > 0


def _with_header(header: Row, rows: Sequence[Row], n_titles: int, schema: Schema, source: str) -> Heading:
    names = [name.strip() for name in header.cells[: header.width]]
    is_wider = any(row.width > len(names) for row in rows)
    has_row_names = len({row.cells[0] for row in rows}) == len(rows) > 1
    if is_wider and has_row_names and all(len(row.cells) > len(names) for row in rows):
        names.insert(0, "")  # R writes no name above its row names
    places = match_header(schema, names, source, _sample(rows))
    columns = {role: names[at] for role, at in places.items()}
    return Heading(places, columns, len(names), header.line + 1, n_titles)


def _without_header(
    rows: Sequence[Row], n_titles: int, schema: Schema, source: str, has_index: bool
) -> Heading:
    skip, width = int(has_index), max(row.width for row in rows)
    if width - skip > len(schema.roles) and schema.extras and not schema.chosen and not schema.words:
        _check_dated([_sample(rows)(at) for at in range(skip, width)], source)
    schema = schema.finding_words(width - skip, lambda at: _sample(rows)(at + skip), source)
    places = {role: at + skip for role, at in schema.by_position(width - skip, source).items()}
    columns = {role: at - skip for role, at in places.items()}
    return Heading(places, columns, width, rows[0].line, n_titles)


def _check_dated(columns: list[Sequence[str]], source: str) -> None:
    """A wide table with dates is a log, and neither a matrix nor lists."""
    dates = [at for at, cells in enumerate(columns) if all(map(DATE.fullmatch, cells))]
    others = [at for at in range(len(columns)) if at not in dates]
    if dates and len(others) > 2:
        is_counted = len(set(columns[0])) == len(columns[0]) and all(map(str.isdigit, columns[0]))
        user, item = others[1:3] if is_counted else others[:2]
        remedy = columns_remedy(
            "To give them, for example", {"user": user, "item": item}, rating=None, timestamp=dates[0]
        )
        if are_lists(columns[item]):
            remedy.keywords["layout"] = "lists"
        raise InputError(f"{source} has {len(columns)} columns, and no header that names them.", remedy)


def _sample(rows: Sequence[Row]) -> Sample:
    return lambda at: [row.cells[at] for row in rows if at < len(row.cells)]
