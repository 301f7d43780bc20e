"""A source, read from start to finish."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from icf_gym.data.layouts import RECBOLE, layout_of
from icf_gym.data.ratings import Ratings
from icf_gym.data.readers.archives import File, Unpacker
from icf_gym.data.readers.assemble import assemble
from icf_gym.data.readers.columns import ITEMS, RATINGS, Columns
from icf_gym.data.readers.contents import find_contents
from icf_gym.data.readers.frames import frame_table
from icf_gym.data.readers.items import Details, file_details, table_details
from icf_gym.errors import InputError, MissingDataError

RatingScale = tuple[float, float] | None


def read_files(
    name: str,
    paths: Sequence[Path],
    beside: Sequence[Path],
    columns: Columns | None,
    rating_scale: RatingScale,
) -> Ratings:
    with _unpacked(paths) as files:
        found = find_contents(files, [File(path, str(path)) for path in beside], columns, name)
        return assemble(name, found.table, found.details, rating_scale, found.scales)


def read_object(source: Any, columns: Columns | None, rating_scale: RatingScale) -> Ratings:
    """A DataFrame, or a sparse matrix whose row and column numbers are the ids."""
    name = "the DataFrame"
    if issparse(source):
        name, cells = "the matrix", source.tocoo()
        source = pd.DataFrame({"user": cells.row, "item": cells.col, "rating": cells.data})
    elif not isinstance(source, pd.DataFrame):
        raise InputError(
            f"Can't read ratings from a {type(source).__name__}. "
            "Give a data set's name, a path, a pandas DataFrame or a SciPy sparse matrix."
        )
    return assemble(name, frame_table(source, RATINGS.choosing(columns), name), {}, rating_scale)


def read_details(items: Any) -> Details:
    if isinstance(items, pd.DataFrame):
        return table_details(frame_table(items, ITEMS, "the items DataFrame"))
    if not isinstance(items, str | Path):
        raise InputError(f"items must be a path or a DataFrame, not a {type(items).__name__}.")
    if not (path := Path(items).expanduser()).is_file():
        raise MissingDataError(f"There is no file of items at {items}. Check the path.")
    with _unpacked([path]) as files:
        if len(files) != 1:
            raise InputError(f"{items} has {len(files)} files in it. Give the table of items by itself.")
        return file_details(files[0])


@contextmanager
def _unpacked(paths: Sequence[Path]) -> Iterator[list[File]]:
    """Archives are opened only if they are all there is, or hold what a folder lacks."""
    files = [File(path, str(path)) for path in paths]
    # A RecBole file is known only by its ending, which says nothing of the files that go with it.
    has_plain = any(layout_of(file.name) not in (None, RECBOLE) for file in files)
    if has_plain and len(files) > 1:
        yield files
        return
    with tempfile.TemporaryDirectory() as scratch:
        yield [
            plain
            for file in files
            for plain in Unpacker(Path(tempfile.mkdtemp(dir=scratch)), file).files(file)
        ]
