"""Files with the same named columns, as the one table that they would be if joined."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.parts import Part, PartCache, locator, runs
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.cells import NO_VALUE, as_text, distinct_cells, matches, plain_column
from icf_gym.data.readers.columns import ITEMS, Schema
from icf_gym.data.readers.formats import file_table
from icf_gym.data.readers.matching import match_header
from icf_gym.data.readers.table import BATCH_ROWS, Batch, Numbered, Table
from icf_gym.errors import InputError, listing
from icf_gym.progress import announce, progress_bar

_LIKE_FILES = "Give one file, or a pattern or list of like files."
_NAMED_FOR_ITEMS = re.compile(r"(?i)(item|product|catalog|movie|book)[^/\\]*$")


def like_parts(files: Sequence[File], schema: Schema, kept: PartCache, source: str) -> list[Part]:
    """The cells of each file that holds ratings, with its columns in the order of the first."""
    parts = []
    as_cells = replace(schema, takes_every_column=True, words=frozenset())
    with progress_bar(f"Reading {source}", len(files), shown=len(files) > 50) as update:
        for file in files:
            parse = partial(_parse, file, as_cells, source)
            options = (file.declared_encoding, schema.chosen)  # the header is known by the chosen names
            parts.append(kept.get(file.label, file.path, options, parse).with_partitions())
            update(advance=1)
    kept.prune()
    logs = [part for part in parts if not _lists_items(part, schema, parts)] or parts
    for label in sorted({part.label for part in parts} - {part.label for part in logs}):
        announce(f"Left out {label}, which has no users. For titles and genres, give it as items.")
    names = logs[0].cells.column_names
    for part in logs:
        if odd := set(names).symmetric_difference(part.cells.column_names):
            raise InputError(
                f"{source} has several files, but {logs[0].label} and {part.label} are unlike: only one has "
                f"{listing(map(repr, sorted(odd)), 6)}. {_LIKE_FILES} Give a table of products as items."
            )
    return [part._replace(cells=part.cells.select(names)) for part in logs]


def joined_table(parts: Sequence[Part], schema: Schema, source: str) -> Table:
    @cache
    def sample(at: int) -> list[str]:
        starts = (plain_column(part.cells[at][: BATCH_ROWS // len(parts)]) for part in parts)
        return distinct_cells(pa.concat_arrays([as_text(start) for start in starts]))

    names = parts[0].cells.column_names
    places = match_header(schema, names, source, sample)
    for role in ("user", "item"):
        parts = _with_like_ids(parts, places[role])

    def batches() -> Iterator[Batch]:
        n_comments = sum(part.comment_lines for part in parts)
        for run in runs(parts, BATCH_ROWS):
            cells = pa.concat_tables(part.cells for part in run)
            for first in range(0, len(cells), BATCH_ROWS):
                rows = cells.slice(first, BATCH_ROWS)
                columns = {role: plain_column(rows[at]) for role, at in places.items()}
                yield Batch(columns, locator(run, first), n_comments)
                n_comments = 0

    kinds = dict.fromkeys(part.layout.replace("ascii", "utf-8") for part in parts)
    layout = f"{len(parts):,} files of {listing(kinds)}"
    return Table(layout, {role: names[at] for role, at in places.items()}, batches())


def _parse(file: File, schema: Schema, source: str) -> Part:
    with file.opened:
        table = file_table(file, schema)
        names = {role: name for role, name in table.columns.items() if role.isdigit()}
        if not names or len(set(names.values())) < len(names):
            raise InputError(
                f"{source} has several files, but {file.label} has no header with a name for each column. "
                f"{_LIKE_FILES}"
            )
        batches = list(table.batches)
    filled = [batch for batch in batches if len(batch.columns["0"])]
    no_rows = [pa.array([], pa.string())]
    cells = {
        name: pa.chunked_array([batch.columns[role] for batch in filled] or no_rows)
        for role, name in names.items()
    }
    lines = [cast(Numbered, batch.locate) for batch in filled]
    unit = lines[0].unit if lines else "line"
    places = pa.chunked_array([np.asarray(numbered.numbers) for numbered in lines], pa.int64())
    n_comments = sum(batch.comment_lines for batch in batches)
    return Part(file.label, table.layout, unit, n_comments, pa.table(cells), places)


def _lists_items(part: Part, schema: Schema, parts: Sequence[Part]) -> bool:
    """Whether it is a table of items. A day whose column of users was renamed must not pass for one."""
    names = part.cells.column_names
    if schema.candidates("user", names) or not ITEMS.candidates("item", names):
        return False
    others = [set(other.cells.column_names) for other in parts if other is not part]
    shared = [name for name in names if any(name in other for other in others)]
    if set(names) in others or schema.candidates("timestamp", shared) or schema.candidates("rating", shared):
        return False
    return ITEMS.recognised(names) > 1 or _NAMED_FOR_ITEMS.search(part.label) is not None


def _with_like_ids(parts: Sequence[Part], at: int) -> Sequence[Part]:
    """pandas writes the id 7 as 7.0 on just those days when its column has a gap."""

    def all_are(pattern: str, ids: pa.ChunkedArray) -> bool:
        return bool(matches(as_text(ids.unique()), f"^(?:{pattern}|{NO_VALUE})$").all())

    have_endings = [all_are(r"-?\d+\.0", part.cells[at]) for part in parts]
    others = [part for part, has in zip(parts, have_endings, strict=True) if not has]
    if not any(have_endings) or not all(all_are(r"-?\d+", part.cells[at]) for part in others):
        return parts
    name = parts[0].cells.column_names[at]
    ids = (pc.replace_substring_regex(as_text(part.cells[at]), r"\.0$", "") for part in parts)
    return [p._replace(cells=p.cells.set_column(at, name, i)) for p, i in zip(parts, ids, strict=True)]
