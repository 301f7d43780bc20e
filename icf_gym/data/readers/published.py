"""The ratings of known data sets whose files need a reader of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.layouts import JESTER, NETFLIX, ONLINE_RETAIL
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.cells import as_numbers, as_text, is_blank
from icf_gym.data.readers.columns import RATINGS
from icf_gym.data.readers.delimited import parse_regular
from icf_gym.data.readers.formats import file_table, workbook
from icf_gym.data.readers.table import Batch, Numbered, Table
from icf_gym.data.readers.text import blocks_of
from icf_gym.errors import InputError, listing
from icf_gym.progress import progress_bar

WATCH_RATIO = "watch_ratio"
_LIKED_FROM = 2
_N_JESTER_FILES, _N_JOKES, _UNRATED_JOKE = 3, 100, 99


def jester_table(files: Sequence[File], source: str) -> Table:
    """Data set 1: three sheets with no header. A row is a user's count of ratings, then each joke's.

    Users are numbered from 1 through `files`, so a missing file would give them other ids.
    """
    names = [file.name for file in files]
    if not len(names) == len(set(names)) == _N_JESTER_FILES:
        raise InputError(f"{source} has {listing(names)}. It needs one each of {JESTER.files}.")
    columns = {"user": "the row", "item": "the column", "rating": "the cell"}
    # Some of the jokes are offensive, so their texts are never used as titles.
    jokes = {str(joke): ItemDetails(f"Joke {joke}") for joke in range(1, _N_JOKES + 1)}
    return Table(JESTER.name, columns, _jester_batches(files), JESTER, jokes)


def _jester_batches(files: Sequence[File]) -> Iterator[Batch]:
    first_user = 1
    for file in files:
        with workbook(file) as book:
            sheet = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
        try:
            cells = np.array(sheet, float).reshape(len(sheet), 1 + _N_JOKES)[:, 1:]
        except TypeError, ValueError:
            cause = f"{file.label} should have {1 + _N_JOKES} numbers in each row."
            raise InputError(f"{cause} Restore the original file.") from None
        rows, jokes = np.nonzero(cells != _UNRATED_JOKE)
        found = {"user": first_user + rows, "item": 1 + jokes, "rating": cells[rows, jokes]}
        columns = {role: pa.array(column) for role, column in found.items()}
        yield Batch(columns, Numbered(file.label, "row", 1 + rows))
        first_user += len(cells)


def kuairec_table(file: File) -> Table:
    """The small matrix. As in its authors' demo, a video is liked if it played for twice its length."""
    names = {"user": "user_id", "item": "video_id", "rating": WATCH_RATIO, "timestamp": "timestamp"}
    table = file_table(file, RATINGS.choosing(names))
    columns = {**table.columns, "rating": f"{WATCH_RATIO} >= {_LIKED_FROM}"}
    return table._replace(columns=columns, batches=map(_as_likes, table.batches))


def _as_likes(batch: Batch) -> Batch:
    text = as_text(batch.columns["rating"])
    ratios, is_empty = as_numbers(text), is_blank(text)
    if (wrong := np.isnan(ratios) & ~is_empty).any():
        raise batch.error(wrong, "rating", "the watch ratio {} is not a number. Correct it or empty it.")
    likes = pa.array((ratios >= _LIKED_FROM).astype(np.int8), mask=is_empty)
    return replace(batch, columns={**batch.columns, "rating": likes})


def netflix_table(files: Sequence[File]) -> Table:
    """A line "movie:", then a line "user,rating,date" for each of its ratings."""

    def batches() -> Iterator[Batch]:
        with progress_bar("Reading Netflix files", len(files), shown=len(files) > 100) as update:
            for file in files:
                yield from _netflix_batches(file)
                update(advance=1)

    return Table(NETFLIX.name, {"user": 0, "item": "the line above", "rating": 1, "timestamp": 2}, batches())


def _netflix_batches(file: File) -> Iterator[Batch]:
    movie, first_line = pa.array([""]), 1
    for block in blocks_of(file):
        # A movie's line becomes a row like the others, with ":" for its rating.
        columns = parse_regular(block.replace(":", ",:,"), ",", 3)
        if columns is None:
            raise _irregular(file, block, first_line)
        users, ratings, dates = columns
        is_movie = np.asarray(pc.equal(ratings, ":"))
        movies = pa.concat_arrays([movie, users.filter(is_movie)])
        items = movies.take(np.cumsum(is_movie))
        found = {"user": users, "item": items, "rating": ratings, "timestamp": dates}
        batch = Batch(found, Numbered(file.label, "line", range(first_line, first_line + len(users))))
        yield batch.keep(~is_movie & ~(is_blank(users) & is_blank(ratings)))
        movie, first_line = movies[-1:], first_line + len(users)


def _irregular(file: File, block: str, first_line: int) -> InputError:
    lines = enumerate(block.replace(":", ",:,").split("\n"), first_line)
    number = next((number for number, line in lines if line and line.count(",") != 2), first_line)
    return InputError(f"{file.label}, line {number} is neither 'movie:' nor 'user,rating,date'. Correct it.")


def retail_table(files: Sequence[File]) -> Table:
    """Invoice lines. A purchase is a line with a customer and a positive quantity."""
    columns = {"user": "CustomerID", "item": "StockCode", "timestamp": "InvoiceDate"}
    schema = RATINGS.choosing({**columns, "rating": None, "quantity": "Quantity", "title": "Description"})
    batches = (batch for file in files for batch in file_table(file, schema).batches)
    return Table(ONLINE_RETAIL.name, columns, batches, ONLINE_RETAIL)
