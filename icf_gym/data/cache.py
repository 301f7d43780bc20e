"""Parsed ratings on disk, one checked and memory-mappable file per source.

An entry is a line with its header's hash, a line of JSON, then the arrays, each aligned to 64 bytes.
"""

import json
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.features import Features
from icf_gym.data.ids import id_array
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.data.scale import Scale
from icf_gym.storage import atomic_write, cache_folder

VERSION = 7
"""Raise it when the layout changes, or when a reader would give another result."""

_EVENTS = "events: "
_SMALL_BYTES = 64 << 20
_in_use: weakref.WeakValueDictionary[tuple[Path, str], Ratings] = weakref.WeakValueDictionary()


def cached(source: Path, files: Sequence[Path], options: Any, parse: Callable[[], Ratings]) -> Ratings:
    """What `parse` gives, which runs only if `files` have changed or the entry is missing or damaged."""
    key = key_of((str(source.resolve()), options))
    entry, stamp = cache_folder() / f"parsed-v{VERSION}" / key, _stamp(files)
    ratings = _in_use.get((entry, stamp)) or _read(entry, stamp)
    if ratings is None:
        ratings = parse()
        with suppress(OSError):  # a full or read-only cache only costs time
            _write(entry, stamp, ratings)
        ratings = _read(entry, stamp) or ratings
    _in_use[entry, stamp] = ratings
    return ratings


def key_of(facts: Any) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(facts).encode())


def _stamp(files: Sequence[Path]) -> str:
    """Contents identify small sources. For large ones, sizes and change times do."""
    stats = [file.stat() for file in files]
    is_small = sum(stat.st_size for stat in stats) < _SMALL_BYTES
    digest = xxhash.xxh3_128()
    for file, stat in zip(files, stats, strict=True):
        digest.update(ascii((str(file.absolute()), stat.st_size)).encode())
        digest.update(file.read_bytes() if is_small else f"{stat.st_mtime_ns} {stat.st_ctime_ns}".encode())
    return digest.hexdigest()


def _write(entry: Path, stamp: str, ratings: Ratings) -> None:
    arrays = ratings.arrays() | {_EVENTS + name: array for name, array in (ratings.repeats or {}).items()}
    header = {
        "stamp": stamp,
        "fingerprints": [ratings.fingerprint, ratings.events.fingerprint],
        "name": ratings.name,
        "user_ids": ratings.user_ids.tolist(),
        "catalogue": ratings.catalogue.to_json(),
        "user_features": ratings.user_features.to_json(),
        "scale": asdict(ratings.scale),
        "reading": asdict(ratings.reading),
        "arrays": {name: (array.dtype.str, len(array)) for name, array in arrays.items()},
    }
    line = json.dumps(header).encode() + b"\n"
    with atomic_write(entry) as file:
        file.write(xxhash.xxh3_128_hexdigest(line).encode() + b"\n" + line)
        for array in arrays.values():
            file.write(bytes(-file.tell() % 64))
            file.write(array.data)


def _read(entry: Path, stamp: str) -> Ratings | None:
    try:
        with entry.open("rb") as file:
            line_hash, line = file.readline(64).strip(), file.readline()
            if line_hash != xxhash.xxh3_128_hexdigest(line).encode():
                return None
            header = json.loads(line)
            if header["stamp"] != stamp:
                return None
            arrays: dict[str, Any] = {"timestamps": None}
            offset = file.tell()
            for name, (dtype, length) in header["arrays"].items():
                offset += -offset % 64
                mapped = np.memmap(file, dtype, "r", offset, (length,))
                arrays[name] = np.array(mapped) if length < 1 << 21 else np.asarray(mapped)
                offset += mapped.nbytes
    except OSError, ValueError:
        return None
    repeats = {name.removeprefix(_EVENTS): arrays.pop(name) for name in list(arrays) if _EVENTS in name}
    ratings = Ratings(
        name=header["name"],
        user_ids=id_array(header["user_ids"]),
        catalogue=Catalogue.from_json(header["catalogue"]),
        scale=Scale(**header["scale"]),
        reading=Reading(**header["reading"]),
        repeats=repeats or None,
        user_features=Features.from_json(header["user_features"]),
        **arrays,
    )
    return ratings if [ratings.fingerprint, ratings.events.fingerprint] == header["fingerprints"] else None
