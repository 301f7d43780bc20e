"""Which of a source's files hold the ratings and the titles, and what is known of them already."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from icf_gym.data.readers.archives import File
from icf_gym.data.readers.columns import RATINGS, Columns
from icf_gym.data.readers.formats import file_table, first_line
from icf_gym.data.readers.netflix import MOVIE_LINE, netflix_table
from icf_gym.data.readers.table import Table
from icf_gym.errors import InputError, listing

_EACHMOVIE_COLUMNS = {"user": 0, "item": 1, "rating": 2, "timestamp": 4}
_MOVIELENS_HEADER = {"user": "userId", "item": "movieId", "rating": "rating", "timestamp": "timestamp"}
_NETFLIX_FILE = re.compile(r"(mv|combined_data)_\d+\.txt")
_KNOWN_FILE = re.compile(rf"u\.data|ratings\.(dat|csv)|vote\.txt|.*\.inter|{_NETFLIX_FILE.pattern}")
_NOT_A_TABLE = re.compile(r"\..*|_.*|(readme|licen[cs]e|terms)(\..*)?|.*\.(md|pdf|html?|py|ipynb|png|jpe?g)")


class Layout(NamedTuple):
    table: Table
    items: File | None = None
    scales: Sequence[tuple[float, float, float]] = ()
    """The published scales of data in this layout: lowest, highest and the step between ratings."""


def find_layout(
    files: Sequence[File], beside: Sequence[File], columns: Columns | None, source: str
) -> Layout:
    """The ratings among `files`. Titles may also come from the files `beside` them."""
    tables = [file for file in files if len(files) == 1 or not _NOT_A_TABLE.fullmatch(file.name)]
    chosen = [file for file in tables if _KNOWN_FILE.fullmatch(file.name)]
    chosen = chosen or [file for file in tables if re.search("rating|interaction", file.name)] or tables
    by_name = {file.name: file for file in [*beside, *files]}
    if _is_netflix(chosen):
        titles = by_name.get("movie_titles.txt") or by_name.get("movie_titles.csv")
        return Layout(netflix_table(sorted(chosen, key=lambda file: file.name)), titles, [(1, 5, 1)])
    if not chosen:
        raise InputError(f"{source} is empty. It needs a file of ratings.")
    if len(chosen) > 1:
        names = listing((file.label for file in chosen), 6)
        raise InputError(
            f"{source} has several files that could hold the ratings: {names}. Give one of them."
        )

    (file,) = chosen
    if file.name == "vote.txt" and columns is None and first_line(file).count("\t") == 4:
        table = file_table(file, RATINGS.choosing(_EACHMOVIE_COLUMNS))
        return Layout(
            table._replace(layout="EachMovie", month_first=True), by_name.get("movie.txt"), [(0, 1, 0.2)]
        )
    table = file_table(file, RATINGS.choosing(columns))
    if file.name == "u.data":
        return Layout(table._replace(layout="MovieLens 100K"), by_name.get("u.item"), [(1, 5, 1)])
    if file.name == "ratings.dat" and "movies.dat" in by_name:
        return Layout(
            table._replace(layout="MovieLens 1M or 10M"), by_name["movies.dat"], [(1, 5, 1), (0.5, 5, 0.5)]
        )
    if file.name == "ratings.csv" and table.columns == _MOVIELENS_HEADER and "movies.csv" in by_name:
        return Layout(table._replace(layout="MovieLens CSV"), by_name["movies.csv"], [(0.5, 5, 0.5)])
    if file.name.endswith(".inter"):
        return Layout(table._replace(layout="RecBole"), by_name.get(file.name.removesuffix("inter") + "item"))
    return Layout(table)


def _is_netflix(files: Sequence[File]) -> bool:
    if len(files) == 1:
        return MOVIE_LINE.fullmatch(files[0].head().decode("latin-1").partition("\n")[0]) is not None
    names = {file.name for file in files}
    return len(names) == len(files) > 0 and all(map(_NETFLIX_FILE.fullmatch, names))
