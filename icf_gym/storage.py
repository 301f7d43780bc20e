"""Files that are written whole or not at all, and the versioned format of what users save.

A saved file is a zip of NumPy arrays with one JSON manifest. Nothing in it is pickled.
"""

import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import platformdirs

from icf_gym.errors import InputError, MissingDataError, Remedy

StrPath = str | os.PathLike[str]


def expanded(path: StrPath) -> Path:
    """With ~ as the home folder. `Path.expanduser` fails on a name like ~ratings.csv, which is no user's."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    return expanded(os.environ.get("ICF_GYM_CACHE") or platformdirs.user_cache_dir("icf-gym"))


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with atomic_write(path) as file:
        file.write(text.encode(encoding))


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other processes from writing to `path` meanwhile. A path that can't be written fails now."""
    from filelock import FileLock, Timeout

    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'run'}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {path}. Wait for it, or use another path.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            Path(lock.lock_file).unlink()
        lock.release()


def refuse_to_replace(path: StrPath) -> None:
    if expanded(path).exists():
        raise InputError(f"{path} exists already. Use another path.", Remedy("To replace it", overwrite=True))


def plain(value: Any) -> Any:
    """NumPy numbers and arrays as Python's own, for `json.dumps(default=plain)`."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} can't be written as JSON")


def save_file(
    path: StrPath, kind: str, version: int, manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    with (
        atomic_write(expanded(path)) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        header = {"format": f"icf-gym {kind}", "format_version": version}
        archive.writestr("manifest.json", json.dumps({**header, **manifest}, default=plain))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


@contextmanager
def opened(path: StrPath, kind: str, version: int) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """The manifest and arrays of a file of this `kind`, in format `version` or an earlier one.

    A part that turns out to be missing or misshapen inside the block is reported as damage.
    """
    damaged = f"{path} is not an icf-gym {kind} file, or is damaged."
    try:
        manifest, arrays = _contents(expanded(path))
    except FileNotFoundError:
        raise MissingDataError(f"There is no file at {path}. Check the path.") from None
    except PermissionError, MemoryError:
        raise
    except Exception as error:  # zipfile and its decompressors raise errors of nearly every kind
        raise InputError(f"{damaged} Use another path.") from error
    try:
        if (found := manifest["format"]) != f"icf-gym {kind}":
            raise InputError(f"{path} is an {found} file, not an icf-gym {kind} file. Use another path.")
        if manifest["format_version"] > version:
            raise InputError(
                f"{path} has format version {manifest['format_version']}, and this release reads up to "
                f"{version}. Upgrade icf-gym."
            )
        yield manifest, arrays
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        cause = f" It lacks {error}." if isinstance(error, KeyError) else ""
        raise InputError(f"{damaged}{cause} Use another path.") from error


def _contents(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        # Each part is read to its end before it is parsed, because only then is its checksum checked.
        arrays = {
            name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name.endswith(".npy")
        }
    return manifest, arrays
