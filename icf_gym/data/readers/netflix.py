"""The Netflix Prize's format: a line "movie:", then a line "user,rating,date" for each of its ratings."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.layouts import NETFLIX
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.delimited import parse_regular
from icf_gym.data.readers.table import Batch, Table, is_blank, numbered, to_numpy
from icf_gym.data.readers.text import blocks_of
from icf_gym.errors import InputError
from icf_gym.progress import progress_bar

MOVIE_LINE = re.compile(r"\s*\d+:\s*")


def netflix_table(files: Sequence[File]) -> Table:
    columns: dict[str, str | int] = {"user": 0, "item": "the line above", "rating": 1, "timestamp": 2}
    return Table(NETFLIX.name, columns, _batches(files))


def _batches(files: Sequence[File]) -> Iterator[Batch]:
    with progress_bar("Reading Netflix files", len(files), shown=len(files) > 100) as update:
        for file in files:
            yield from _file_batches(file)
            update(advance=1)


def _file_batches(file: File) -> Iterator[Batch]:
    movie, first_line = pa.array([""]), 1
    for block in blocks_of(file):
        # A movie's line becomes a row like the others, with ":" for its rating.
        columns = parse_regular(block.replace(":", ",:,"), ",", 3)
        if columns is None:
            raise _irregular(file, block, first_line)
        users, ratings, dates = columns
        is_movie = to_numpy(pc.equal(ratings, ":"))
        movies = pa.concat_arrays([movie, users.filter(is_movie)])
        items = movies.take(np.cumsum(is_movie))
        found = {"user": users, "item": items, "rating": ratings, "timestamp": dates}
        batch = Batch(found, numbered(f"{file.label}, line", range(first_line, first_line + len(users))))
        yield batch.keep(~is_movie & ~(is_blank(users) & is_blank(ratings)))
        movie, first_line = movies[-1:], first_line + len(users)


def _irregular(file: File, block: str, first_line: int) -> InputError:
    lines = enumerate(block.replace(":", ",:,").split("\n"), first_line)
    number = next((number for number, line in lines if line and line.count(",") != 2), first_line)
    return InputError(f"{file.label}, line {number} is neither 'movie:' nor 'user,rating,date'. Correct it.")
