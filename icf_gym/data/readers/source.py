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
from icf_gym.data.features import Features
from icf_gym.data.ids import are_integers
from icf_gym.data.layouts import RECBOLE, layout_of
from icf_gym.data.paths import Paths
from icf_gym.data.ratings import Ratings
from icf_gym.data.readers.archives import File, Unpacker
from icf_gym.data.readers.assemble import assemble
from icf_gym.data.readers.cells import NO_VALUE
from icf_gym.data.readers.columns import ITEMS, ratings_schema
from icf_gym.data.readers.contents import ratings_table
from icf_gym.data.readers.features import USERS, file_frame, user_table
from icf_gym.data.readers.formats import file_table, frame_table
from icf_gym.data.readers.grids import grid_table
from icf_gym.data.readers.items import Details, has_own_form, item_features, published_details, table_details
from icf_gym.errors import InputError, MissingDataError, Remedy, listing
from icf_gym.storage import expanded


def read_files(name: str, paths: Paths, declared: Declared) -> Ratings:
    with _unpacked(paths.files, declared.encoding) as files:
        return assemble(name, ratings_table(files, paths, declared, name), declared)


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
    return assemble(name, table, declared)


def read_items(
    items: Any, rated: Collection[str], encoding: str | None, columns: Any = None
) -> tuple[Details, Features]:
    schema = ITEMS.choosing(columns)
    if isinstance(items, pd.DataFrame):
        table = frame_table(items, schema, "the items DataFrame")
        return table_details(table, rated), item_features(items, table, rated)
    with _one_file("items", items, encoding) as file:
        if columns is None and has_own_form(file):
            return published_details(file), Features()
        table = file_table(file, schema)
        details = table_details(table, rated)
        frame = file_frame(file, schema, [str(name) for name in table.columns.values()])
        return details, item_features(frame, table, rated)


def read_user_features(source: Any, ratings: Ratings, encoding: str | None) -> Features:
    own_name = str(ratings.reading.columns.get("user", "user"))
    if not isinstance(source, pd.DataFrame):
        with _one_file("user_features", source, encoding) as file:
            source = file_frame(file, USERS, ids=[own_name])
    features = user_table(source, own_name)
    if ratings.user_index.keys().isdisjoint(features.labels):
        raise InputError(
            f"user_features has ids {listing(features.labels, 3) or None}, and none is among those who "
            f"rated: {listing(ratings.user_ids, 3)}. Use the same ids in both."
        )
    return features


@contextmanager
def _one_file(keyword: str, source: Any, encoding: str | None) -> Iterator[File]:
    if not isinstance(source, str | Path):
        raise InputError(f"{keyword} must be a path or a DataFrame, not a {type(source).__name__}.")
    path = expanded(source)
    if not path.is_file():
        raise MissingDataError(f"There is no file of {keyword} at {source}. Check the path.")
    with _unpacked([path], encoding) as files:
        if len(files) != 1:
            raise InputError(f"{source} has {len(files)} files in it. Give the table of {keyword} by itself.")
        yield files[0]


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
