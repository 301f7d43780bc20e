"""A source, read from start to finish."""

import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.data.declared import Declared
from icf_gym.data.ids import are_integers
from icf_gym.data.layouts import RECBOLE, layout_of
from icf_gym.data.paths import Paths
from icf_gym.data.ratings import Ratings
from icf_gym.data.readers.archives import File, Unpacker
from icf_gym.data.readers.assemble import assemble
from icf_gym.data.readers.columns import ITEMS, ratings_schema
from icf_gym.data.readers.contents import find_contents
from icf_gym.data.readers.frames import frame_table
from icf_gym.data.readers.grids import grid_table
from icf_gym.data.readers.items import Details, file_details, table_details
from icf_gym.data.readers.table import NO_VALUE
from icf_gym.errors import InputError, MissingDataError, Remedy


def read_files(name: str, paths: Paths, declared: Declared) -> Ratings:
    with _unpacked(paths.files, declared.encoding) as files:
        found = find_contents(files, paths, declared, name)
        return assemble(name, found.table, found.details, declared, found.scales)


def read_object(source: Any, declared: Declared) -> Ratings:
    """A DataFrame, or a matrix whose row and column numbers are the ids."""
    from scipy.sparse import issparse

    name, layout = "the DataFrame", declared.layout
    if issparse(source):
        name, layout, cells = "the matrix", "rows", source.tocoo()
        source = pd.DataFrame({"user": cells.row, "item": cells.col, "rating": cells.data})
    elif isinstance(source, np.ndarray) and source.ndim == 2:
        if layout != "matrix":
            raise InputError("An array has no header.", Remedy("If it is users by items", layout="matrix"))
        name, source = "the matrix", pd.DataFrame(source).rename_axis("user")
    elif not isinstance(source, pd.DataFrame):
        raise InputError(
            f"Can't read ratings from a {type(source).__name__}. Give a data set's name, paths, "
            "a pandas DataFrame, a SciPy sparse matrix, or a NumPy array of users by items."
        )
    schema = ratings_schema(declared)
    table = frame_table(source, schema, name) if layout == "rows" else grid_table(source, declared, name)
    return assemble(name, table, {}, declared)


def read_details(items: Any, rated: Collection[str], encoding: str | None, columns: Any = None) -> Details:
    if isinstance(items, pd.DataFrame):
        return table_details(frame_table(items, ITEMS.choosing(columns), "the items DataFrame"), rated)
    if not isinstance(items, str | Path):
        raise InputError(f"items must be a path or a DataFrame, not a {type(items).__name__}.")
    path = Path(items).expanduser()
    if not path.is_file():
        raise MissingDataError(f"There is no file of items at {items}. Check the path.")
    with _unpacked([path], encoding) as files:
        if len(files) != 1:
            raise InputError(f"{items} has {len(files)} files in it. Give the table of items by itself.")
        return file_details(files[0], rated, columns)


def without_missing_ids(details: Details, rated: Collection[str]) -> Details:
    """As in a table of ratings, NA or NULL may be an item's name, but not among numbers."""
    missing = {label for label in details if re.fullmatch(NO_VALUE, label) and label not in rated}
    if not are_integers([*rated, *(details.keys() - missing)]):
        missing &= {"", "\\N"}
    return {label: item for label, item in details.items() if label not in missing}


@contextmanager
def _unpacked(paths: Sequence[Path], encoding: str | None) -> Iterator[list[File]]:
    """Archives are opened unless they lie beside a published layout's own files."""
    files = [File(path, str(path)) for path in paths]
    # A RecBole file is known only by its ending, which says nothing of the files that go with it.
    has_plain = any(layout_of(file.name) not in (None, RECBOLE) for file in files)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as opened:
        if not has_plain or len(files) == 1:
            files = [plain for file in files for plain in Unpacker(Path(scratch), file).files(file)]
        for file in files:
            opened.push(file.opened)
        yield [replace(file, declared_encoding=encoding) for file in files]
