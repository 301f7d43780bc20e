"""Which files a path, a pattern or a list stands for."""

import csv
import difflib
import glob
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from icf_gym.data.known import KNOWN_SETS
from icf_gym.data.layouts import LAYOUTS, names_to_open
from icf_gym.data.limits import MAX_FILES, check_limit
from icf_gym.errors import InputError, MissingDataError, listing
from icf_gym.storage import expanded


class Paths(NamedTuple):
    root: Path
    """The file or folder that was given, or the folder that several share. It stays as days are added."""
    files: list[Path]
    """Those that may hold ratings."""
    beside: list[Path]
    """Others, which may hold titles."""
    are_picked: bool = False
    """Whether a list or a pattern named the files, so that none is passed over for its name."""

    def apart_from(self, items: Any) -> Paths:
        """With a table of items or users no longer among the ratings' files."""
        if not is_path(items) or len(self.files) == 1:
            return self
        table = expanded(items).resolve()
        same = [file for file in self.files if file.resolve() == table]
        files = [file for file in self.files if file not in same]
        return self._replace(files=files, beside=[*self.beside, *same])


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_list_of_paths(source: Any) -> bool:
    return isinstance(source, list | tuple) and all(map(is_path, source))


def find_paths(source: Any) -> Paths:
    """A path that exists is taken as it is, whatever commas or wildcards its name has."""
    if is_list_of_paths(source):
        return _picked([match for entry in source for match in _matches(entry)])
    path = expanded(source)
    if _exists(source):
        return paths_at(path)
    entries = next(csv.reader([str(source).replace("\n", " ")]), [])  # as a command spells a list
    if len(entries) > 1 and _exists(entries[0]):
        return find_paths(entries)
    return _picked(_matches(source))


def paths_at(path: Path) -> Paths:
    if path.is_dir():
        return Paths(path, _files_in(path), [])
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the ratings to a file first.")
    wanted = {name for layout in LAYOUTS for name in layout.item_files(path.name.lower())}
    beside = sorted(p for p in path.parent.iterdir() if p.name.lower() in wanted and p.is_file())
    return Paths(path, [path], beside)


def _exists(source: Any) -> bool:
    return bool(str(source)) and expanded(source).exists()


def _picked(paths: Sequence[Path]) -> Paths:
    """The files in their order, and each once."""
    if not paths:
        raise InputError("The list of files is empty. Give at least one.")
    if len(paths) == 1 and "=" not in paths[0].parent.name:  # a partition's folder is one of its columns
        return paths_at(paths[0])
    files: dict[Path, Path] = {}
    for path in paths:
        for file in [path] if path.is_file() else paths_at(path).files:
            files.setdefault(file.resolve(), file)
        check_limit("The list", len(files), MAX_FILES, "files")
    root = Path(os.path.commonpath([path.parent.resolve() for path in paths]))
    return Paths(root, list(files.values()), [], are_picked=True)


def _matches(source: Any) -> list[Path]:
    path = expanded(source)
    if _exists(source):
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207, as Path.glob takes no whole path
    if str(source) and matches:
        return [Path(match) for match in matches]
    names = [*KNOWN_SETS, "synthetic"]
    neighbours = [str(other) for other in islice(path.parent.glob("*"), 1000)]
    nearest = difflib.get_close_matches(str(source), names + neighbours, n=1, cutoff=0.7)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise MissingDataError(
        f"There is no file or data set {str(source)!r}.{hint} Known data sets: {listing(names)}."
    )


def _files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += islice(filter(Path.is_file, (Path(parent, name) for name in names)), MAX_FILES + 1)
        check_limit(str(folder), len(found), MAX_FILES, "files")
    needed = names_to_open(path.name.lower() for path in found)
    return sorted((path for path in found if path.name.lower() in needed), key=str)
