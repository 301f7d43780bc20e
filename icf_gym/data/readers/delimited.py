"""Delimited text. Arrow parses blocks that are regular, and the csv module the rest, line by line."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from icf_gym.data.limits import MAX_LINE_LENGTH
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.cells import as_text, is_blank, is_number, is_remark
from icf_gym.data.readers.columns import Schema
from icf_gym.data.readers.heading import SAMPLE_ROWS, Heading, Row, find_heading, names_all, without_comments
from icf_gym.data.readers.table import Batch, Numbered, Table
from icf_gym.data.readers.text import blocks_of
from icf_gym.errors import InputError

# Where two fit equally well the earlier wins, since commas and spaces also turn up inside cells.
_SEPARATORS = {"\t": "tabs", "::": "::", ";": "semicolons", "|": "pipes", ",": "commas", " ": "spaces"}
_UNIT_SEPARATOR = "\x1f"  # stands in for "::", since the parsers take one character


def delimited_rows(file: File, schema: Schema) -> list[Row]:
    blocks = list(blocks_of(file))
    return without_comments(_Parser(file, _separator(file, _top(blocks), schema), blocks).all_rows())


def delimited_table(file: File, schema: Schema) -> Table:
    blocks = blocks_of(file)
    start = list(islice(blocks, 1))
    sample = _top(start)
    separator = _separator(file, sample, schema)
    sampler = _Parser(file, separator, [sample])
    rows = sampler.sample()
    if not rows:
        _Parser(file, separator, start).all_rows()  # raises if there is a better reason than an empty file
    heading = find_heading(rows, schema, file.label, sampler.last_comment_before(rows))
    batches = _Parser(file, separator, chain(start, blocks)).batches(heading)
    return Table(f"{file.encoding} text separated by {_SEPARATORS[separator]}", heading.columns, batches)


def _top(blocks: list[str]) -> str:
    return "".join(f"{line}\n" for line in "".join(blocks[:1]).split("\n", 10 * SAMPLE_ROWS)[:-1])


def _separator(file: File, sample: str, schema: Schema) -> str:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    has_known_names = all(isinstance(schema.chosen.get(role), str) for role in schema.required)
    if schema.takes_every_column or has_known_names:  # trying each on every day's rows would double the time
        first, second, *_ = f"{sample}\n".split("\n", 2)
        for separator in "\t;|,":
            if separator in second and names_all(first.split(separator), schema):  # or it may be a title
                return separator
    present = [separator for separator in _SEPARATORS if separator in sample or separator == "\t"]
    return max(present, key=lambda separator: _fit(_Parser(file, separator, [sample]).sample(), schema))


def parse_regular(block: str, delimiter: str, width: int) -> list[pa.Array] | None:
    """A block's columns as text, if every line has `width` cells, each quoted whole or not at all."""
    cell = f'"([^"\\n]|"")*"|[^"\\n{delimiter}]*'
    if '"' in block and not pc.match_substring_regex(block, f"^(({cell})[{delimiter}\\n])*$").as_py():
        return None
    names = [str(at) for at in range(width)]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2 * MAX_LINE_LENGTH),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return [column.combine_chunks() for column in table.columns]
    return None


def _fit(rows: list[Row], schema: Schema) -> tuple[bool, ...]:
    """How well a separator explains the first rows, most telling sign first."""
    is_split = [len(row.cells) > 1 for row in rows]
    has_ratings = [len(row.cells) > 2 and any(map(is_number, row.cells[2:4])) for row in rows]
    most_alike = max(Counter(len(row.cells) for row in rows).values(), default=0)
    has_header = any(
        any(is_split[at + 1 :]) and names_all(row.cells, schema) for at, row in enumerate(rows[:50])
    )
    mostly_split = 2 * sum(is_split) >= len(rows) > 0
    mostly_rated = 2 * sum(has_ratings) >= len(rows)
    # A list's own separator may be the commoner one, but then the user's cell is left with the table's.
    splits_users = schema.has_lists and not any(re.search("[,;|\t]", row.cells[0]) for row in rows[-5:])
    return mostly_split, has_header, splits_users, mostly_rated, most_alike > 0.8 * len(rows), any(is_split)


class _Parser:
    def __init__(self, file: File, separator: str, blocks: Iterable[str]) -> None:
        self._source = file.label
        self._delimiter = _UNIT_SEPARATOR if separator == "::" else separator
        self._blocks = (block.replace(separator, self._delimiter) for block in blocks)
        self._lines: deque[str] = deque()
        self._taken: list[str] = []
        self._n_read = 0
        self._comments: list[tuple[int, str]] = []

    def sample(self) -> list[Row]:
        """The first rows, as far as they can be read."""
        rows: list[Row] = []
        with suppress(InputError):
            for row in islice(self._rows(next(self._blocks), strict=False), SAMPLE_ROWS):
                rows.append(row)  # one by one, to keep those before an error
        return without_comments(rows)

    def all_rows(self) -> list[Row]:
        return [row for block in self._blocks for row in self._rows(block)]

    def last_comment_before(self, rows: list[Row]) -> Row | None:
        above = [(line, text) for line, text in self._comments if rows and line < rows[0].line]
        if not above:
            return None
        line, text = above[-1]
        return Row(line, next(self._reader(iter([text.lstrip("# ")]), strict=False), []))

    def batches(self, heading: Heading) -> Iterator[Batch]:
        n_skipped = heading.title_lines
        for block in self._blocks:
            if n_top := max(0, heading.first_line - 1 - self._n_read):
                *top, block = block.split("\n", n_top)
                n_skipped += sum(line.startswith("#") for line in top)
                self._n_read += len(top)
            if (batch := self._regular(block, heading, n_skipped)) is None:
                rows = list(self._rows(block))
                data = without_comments(rows, heading.width)
                n_comments = len(self._comments) + len(rows) - len(data)
                batch = heading.batch(data, self._source, "line", n_skipped + n_comments)
            yield batch
            n_skipped, self._comments = 0, []

    def _regular(self, block: str, heading: Heading, n_skipped: int) -> Batch | None:
        has_comments = block.startswith(("#", '"#')) or "\n#" in block or '\n"#' in block
        if has_comments or (self._delimiter == " " and ("  " in block or '"' in block)):
            return None
        width = block.count(self._delimiter, 0, block.find("\n")) + 1
        columns = parse_regular(block, self._delimiter, width) if width >= heading.width else None
        if columns is None or not all(is_blank(as_text(extra)).all() for extra in columns[heading.width :]):
            return None
        if self._delimiter == " " and is_blank(columns[0]).any():
            return None
        lines = range(self._n_read + 1, self._n_read + 1 + len(columns[0]))
        self._n_read += len(lines)
        found = {role: columns[at] for role, at in heading.places.items()}
        return Batch(found, Numbered(self._source, "line", lines), n_skipped)

    def _rows(self, block: str, strict: bool = True) -> Iterator[Row]:
        """The block's rows. One whose quotes are still open at its end draws on the next block."""
        self._lines.extend(block.split("\n")[:-1])
        reader = self._reader(self._feed(), strict)
        while self._lines:
            line, text = self._n_read + 1, self._lines[0]
            if is_remark(text):
                self._comments.append((line, self._lines.popleft()))
                self._n_read += 1
                continue
            self._taken.clear()
            try:
                cells = next(reader)
            except csv.Error:
                self._lines.extendleft(reversed(self._taken[1:]))
                self._n_read, reader = line, self._reader(self._feed(), strict)
                cells = self._unusually_quoted(text, line)
            if any(map(str.strip, cells)):
                yield Row(line, cells)

    def _unusually_quoted(self, text: str, line: int) -> list[str]:
        """A line with MySQL's backslashes, or one in which quotation marks are ordinary characters."""
        if '\\"' in text:
            with suppress(csv.Error):
                return next(self._reader(iter([text]), strict=True, escape="\\"))
        cells = text.split(self._delimiter)
        if self._delimiter == "\t" or not any(cell.count('"') % 2 for cell in cells):
            return cells
        raise InputError(
            f"{self._source}, line {line}: a quotation mark opens a cell and doesn't close it. "
            'Close it, and write a mark inside quotes twice ("").'
        )

    def _feed(self) -> Iterator[str]:
        while True:
            if not self._lines:
                self._lines.extend(next(self._blocks, "").split("\n")[:-1])
            if not self._lines:
                return
            self._n_read += 1
            self._taken.append(self._lines.popleft())
            yield self._taken[-1].strip(" ") + "\n"

    def _reader(self, lines: Iterator[str], strict: bool, escape: str | None = None) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self._delimiter, skipinitialspace=True, strict=strict, escapechar=escape
        )
