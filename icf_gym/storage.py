"""Files that are written whole or not at all, and the versioned format of what users save.

A saved file is a zip of NumPy arrays with one JSON manifest. Nothing in it is pickled.
"""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import platformdirs

from icf_gym.errors import InputError, MissingDataError

StrPath = str | os.PathLike[str]


def cache_folder() -> Path:
    return Path(os.environ.get("ICF_GYM_CACHE") or platformdirs.user_cache_dir("icf-gym")).expanduser()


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


def refuse_to_replace(path: StrPath, remedy: str) -> None:
    if Path(path).expanduser().exists():
        raise InputError(f"{path} exists already. Use another path, or {remedy}.")


def plain(value: Any) -> Any:
    """NumPy numbers and arrays as Python's own, for `json.dumps(default=plain)`."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} can't be written as JSON")


def save_file(
    path: StrPath, kind: str, version: int, manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    with (
        atomic_write(Path(path).expanduser()) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        header = {"format": f"icf-gym {kind}", "format_version": version}
        archive.writestr("manifest.json", json.dumps({**header, **manifest}, default=plain))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_file(path: StrPath, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and arrays of a file of this `kind`, in format `version` or an earlier one."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            found, found_version = manifest["format"], manifest["format_version"]
            arrays = {
                name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
    except FileNotFoundError:
        raise MissingDataError(f"There is no file at {path}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, IsADirectoryError, KeyError, ValueError):
        raise InputError(f"{path} is not an icf-gym {kind} file, or is damaged. Use another path.") from None
    if found != f"icf-gym {kind}":
        raise InputError(f"{path} is an {found} file, not an icf-gym {kind} file. Use another path.")
    if found_version > version:
        raise InputError(
            f"{path} has format version {found_version}, and this release reads up to {version}. "
            "Upgrade icf-gym."
        )
    return manifest, arrays
