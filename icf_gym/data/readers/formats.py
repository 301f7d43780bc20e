"""A DataFrame or one file as a table, in whichever format its contents have."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from icf_gym.data.limits import MAX_RATINGS, check_limit
from icf_gym.data.readers.archives import File, is_spreadsheet
from icf_gym.data.readers.cells import cell_text, cells_to_text, distinct_cells, from_series, plain_column
from icf_gym.data.readers.columns import Schema
from icf_gym.data.readers.delimited import delimited_rows, delimited_table
from icf_gym.data.readers.heading import Row, names_all, rows_table, without_comments
from icf_gym.data.readers.matching import match_header
from icf_gym.data.readers.table import BATCH_ROWS, Batch, Numbered, Table
from icf_gym.data.readers.text import filled_lines
from icf_gym.errors import InputError, listing

_RECORDS_AT_ONCE = 1 << 16


def file_table(file: File, schema: Schema) -> Table:
    if file.head().startswith(b"PAR1"):
        return _parquet_table(file, schema)
    if is_spreadsheet(file):
        return _sheet_table(file, schema)
    return _json_table(file, schema) if _is_json(file) else delimited_table(file, schema)


def file_cells(file: File, schema: Schema) -> pd.DataFrame | list[Row]:
    """All of a table whose columns have no roles."""
    if file.head().startswith(b"PAR1"):
        with _reading_parquet(file):
            return pd.read_parquet(file.path)
    if is_spreadsheet(file):
        return without_comments(_sheet(file, schema))
    if _is_json(file):
        return pd.DataFrame([record for _, record in _records(file)])
    return delimited_rows(file, schema)


def frame_table(frame: pd.DataFrame, schema: Schema, source: str) -> Table:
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
        return Batch(columns, Numbered(source, "row", rows.index))

    batches = map(batch, range(0, len(frame), BATCH_ROWS))
    return Table("DataFrame", {role: names[at] if has_header else at for role, at in places.items()}, batches)


def _is_json(file: File) -> bool:
    start = "".join(first_line(file).split())
    return start.startswith(('{"', "[{", "{}")) or start in ("[", "[]", "{")


def first_line(file: File) -> str:
    """The first that is neither blank nor a comment."""
    return next((line for _, line in filled_lines(file) if not line.startswith("#")), "")


@contextmanager
def _reading_parquet(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.label} is cut short or damaged ({error}). Write it again.") from None


def _parquet_table(file: File, schema: Schema) -> Table:
    import pyarrow.parquet

    def sample(at: int) -> list[str]:
        start = islice(parquet.iter_batches(BATCH_ROWS, columns=[names[at]]), 1)
        return [cell for rows in start for cell in distinct_cells(plain_column(rows[0]))]

    with _reading_parquet(file):
        parquet = file.opened.enter_context(pyarrow.parquet.ParquetFile(file.path))
        check_limit(file.label, parquet.metadata.num_rows, MAX_RATINGS, "ratings")
        names = parquet.schema_arrow.names
        columns = {role: names[at] for role, at in match_header(schema, names, file.label, sample).items()}

    def batches() -> Iterator[Batch]:
        first = 1
        with _reading_parquet(file):
            for rows in parquet.iter_batches(BATCH_ROWS, columns=list(columns.values())):
                found = {role: plain_column(rows[name]) for role, name in columns.items()}
                yield Batch(found, Numbered(file.label, "row", range(first, first + len(rows))))
                first += len(rows)

    return Table("Parquet", columns, batches())


@contextmanager
def workbook(file: File) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.path.open("rb") as stream:
            yield CalamineWorkbook.from_filelike(stream)
    except CalamineError as error:
        raise InputError(f"{file.label} can't be read as a spreadsheet ({error}). Save it again.") from None


def _sheet(file: File, schema: Schema) -> list[Row]:
    with workbook(file) as book:
        sheets = {name: list(_sheet_rows(book, name)) for name in book.sheet_names}
    filled = [name for name, rows in sheets.items() if rows]
    headed = [name for name in filled if any(names_all(row.cells, schema) for row in sheets[name][:50])]
    chosen = headed or filled
    if len(chosen) > 1:
        raise InputError(
            f"{file.label} has several sheets it could mean: {listing(chosen)}. Save one by itself."
        )
    return sheets[chosen[0]] if chosen else []


def _sheet_table(file: File, schema: Schema) -> Table:
    everything = _sheet(file, schema)
    lines = {row.line for row in without_comments(everything)}
    rows = [row for row in everything if row.line in lines or names_all(row.cells, schema)]
    table = rows_table(rows, schema, file.label, "row", len(everything) - len(rows))
    return table._replace(layout="spreadsheet")


def _sheet_rows(book: Any, name: str) -> Iterator[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    for number, values in enumerate(sheet.to_python(), 1 + (sheet.start or (0,))[0]):
        cells = [cell_text(value) for value in values]
        if any(map(str.strip, cells)):
            yield Row(number, cells)


def _json_table(file: File, schema: Schema) -> Table:
    def sample(at: int) -> list[str]:
        return [cell_text(record.get(names[at])) for _, record in start]

    chunks = batched(_records(file), _RECORDS_AT_ONCE, strict=False)
    start = next(chunks, ())
    names = list(dict.fromkeys(name for _, record in start for name in record))
    columns = {role: names[at] for role, at in match_header(schema, names, file.label, sample).items()}

    def batch(chunk: Sequence[tuple[int, dict[str, Any]]]) -> Batch:
        lines, records = [line for line, _ in chunk], [record for _, record in chunk]
        late = list(set().union(*records) - set(names))
        for role in schema.roles:
            if role not in columns and role not in schema.chosen and schema.candidates(role, late):
                cause = f"{file.label} has no {role} in its first records."
                raise InputError(f"{cause} Add one there, even as null.")
        found = {role: cells_to_text([r.get(name) for r in records]) for role, name in columns.items()}
        return Batch(found, Numbered(file.label, "line", lines))

    return Table("JSON Lines", columns, map(batch, chain([start], chunks)))


def _records(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    # Numbers stay text, so that huge ids survive and NaN is read as in any other file.
    decode = json.JSONDecoder(parse_int=str, parse_constant=str).decode
    for number, line in filled_lines(file):
        if line.startswith("#"):
            continue
        try:
            record = decode(line)
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{file.label}, line {number} is not a JSON object. JSON Lines has one on each "
                "line, as from pandas's to_json(orient='records', lines=True)."
            )
        yield number, record
