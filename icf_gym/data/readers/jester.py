"""Jester's data set 1: three sheets with no header. A row is a user's count of ratings, then each joke's."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.layouts import JESTER
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.formats import workbook
from icf_gym.data.readers.table import Batch, Table, numbered
from icf_gym.errors import InputError, listing

_N_FILES, _N_JOKES, _UNRATED = 3, 100, 99

# Some of the jokes are offensive, so their texts are never used as titles.
JOKES = {str(joke): ItemDetails(f"Joke {joke}") for joke in range(1, _N_JOKES + 1)}


def jester_table(files: Sequence[File], source: str) -> Table:
    """Users are numbered from 1 through `files`, so a missing file would give them other ids."""
    names = [file.name for file in files]
    if not len(names) == len(set(names)) == _N_FILES:
        raise InputError(f"{source} has {listing(names)}. It needs one each of {JESTER.files}.")
    columns = {"user": "the row", "item": "the column", "rating": "the cell"}
    return Table(JESTER.name, columns, _batches(files))


def _batches(files: Sequence[File]) -> Iterator[Batch]:
    first_user = 1
    for file in files:
        cells = _cells(file)
        rows, jokes = np.nonzero(cells != _UNRATED)
        found = {"user": first_user + rows, "item": 1 + jokes, "rating": cells[rows, jokes]}
        columns = {role: pa.array(column) for role, column in found.items()}
        yield Batch(columns, numbered(f"{file.label}, row", 1 + rows))
        first_user += len(cells)


def _cells(file: File) -> np.ndarray:
    """Users x jokes."""
    with workbook(file) as book:
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    try:
        return np.array(rows, float).reshape(len(rows), 1 + _N_JOKES)[:, 1:]
    except TypeError, ValueError:
        raise InputError(
            f"{file.label} should have {1 + _N_JOKES} numbers in each row. Restore the original file."
        ) from None
