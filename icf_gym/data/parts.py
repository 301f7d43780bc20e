"""The files of a source that has several, each parsed once and kept on disk.

An entry is a line with a hash, then the file's cells in Arrow's format. What the cells mean is not kept,
since that is decided over all the files together.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import xxhash

from icf_gym.data.cache import VERSION, key_of
from icf_gym.progress import announce, noting
from icf_gym.storage import atomic_write, cache_folder

_HEAD_BYTES = 64  # keeps the cells aligned
_MAPPED_FROM_BYTES = 1 << 22
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    label: str
    layout: str
    unit: str
    """What messages call a place in the file: "line" or "row"."""
    comment_lines: int
    cells: pa.Table
    places: pa.ChunkedArray
    """The number of each row's line."""

    def with_partitions(self) -> Part:
        """With a column for each folder like `day=2024-01-01` that the file is in."""
        cells = self.cells
        for name, value in partitions_of(self.label).items():
            if name not in cells.column_names:
                cells = cells.append_column(name, pa.repeat(value, len(cells)))
        return self._replace(cells=cells)


def partitions_of(label: str) -> dict[str, str]:
    partitions = {}
    for folder in reversed(re.split(r"[/\\]", label)[:-1]):
        name, equals, value = folder.partition("=")
        if not equals:
            break
        partitions[unquote(name)] = "" if value == _NO_PARTITION else unquote(value)
    return partitions


def runs(parts: Sequence[Part], most_rows: int) -> Iterator[list[Part]]:
    """Neighbours whose columns have the same types, about `most_rows` at a time."""
    run: list[Part] = []
    n_rows = 0
    for part in parts:
        if run and (n_rows + len(part.cells) > most_rows or part.cells.schema != run[0].cells.schema):
            yield run
            run, n_rows = [], 0
        run.append(part)
        n_rows += len(part.cells)
    yield run


def locator(parts: Sequence[Part], first: int) -> Callable[[int], str]:
    """Where a row stands in its own file, counting from row `first` of the parts joined."""
    starts = np.cumsum([0, *(len(part.cells) for part in parts)]) - first

    def locate(row: int) -> str:
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{parts[at].label}, {parts[at].unit} {parts[at].places[row - starts[at]]}"

    return locate


class PartCache:
    """One entry for each file of a source. A file's new entry replaces its old one."""

    def __init__(self, root: Path) -> None:
        self._folder = cache_folder() / f"parts-v{VERSION}" / key_of(str(root.resolve()))
        self._used: set[Path] = set()

    def get(self, label: str, path: Path, options: Any, parse: Callable[[], Part]) -> Part:
        """What `parse` gives, which runs only if the file or `options` have changed."""
        origin = str(Path(label).absolute())
        entry = self._folder / key_of(origin)
        self._used.add(entry)
        with path.open("rb") as file:
            contents = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
        stamp = key_of((contents, options))
        stored = _read(entry)
        if stored is None or _facts(stored)["stamp"] != stamp:
            with noting() as notices:
                part = parse()
            facts = {"stamp": stamp, "origin": origin, "notices": notices, "part": part[1:-2]}
            stored = part.cells.add_column(0, "", part.places)
            stored = stored.replace_schema_metadata({"facts": json.dumps(facts)})
            with suppress(OSError):  # a full or read-only cache only costs time
                _write(entry, stored)
                stored = _read(entry) or stored
        for notice in _facts(stored)["notices"]:
            announce(notice)
        layout, unit, comment_lines = _facts(stored)["part"]
        return Part(label, layout, unit, comment_lines, stored.remove_column(0), stored.column(0))

    def prune(self) -> None:
        """Delete the entries of files that are gone. Those that a list merely left out stay."""
        for entry in set(self._folder.glob("[!.]*")) - self._used:
            stored = _read(entry)
            if stored is None or not Path(_facts(stored)["origin"]).is_file():
                with suppress(OSError):
                    entry.unlink()


def _facts(stored: pa.Table) -> dict[str, Any]:
    return dict(json.loads(stored.schema.metadata[b"facts"]))


def _head(body: pa.Buffer) -> bytes:
    return xxhash.xxh3_128_hexdigest(body).encode().ljust(_HEAD_BYTES - 1) + b"\n"


def _write(entry: Path, stored: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, stored.schema) as writer:
        writer.write_table(stored)
    body = sink.getvalue()
    with atomic_write(entry) as file:
        file.write(_head(body))
        file.write(body)


def _read(entry: Path) -> pa.Table | None:
    with suppress(OSError):
        opener = pa.OSFile if entry.stat().st_size < _MAPPED_FROM_BYTES else pa.memory_map
        with opener(str(entry)) as file:
            head, body = file.read(_HEAD_BYTES), file.read_buffer()
        if head == _head(body):
            return pa.ipc.open_stream(body).read_all()
    return None
