"""Which of a source's files hold the ratings and the titles, and what is known of them already."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from icf_gym.data.declared import Declared
from icf_gym.data.features import Features
from icf_gym.data.layouts import (
    EACHMOVIE,
    JESTER,
    KUAIREC,
    MOVIELENS_100K,
    MOVIELENS_CSV,
    MOVIELENS_DAT,
    NETFLIX,
    ONLINE_RETAIL,
    RECBOLE,
    Layout,
    layout_of,
)
from icf_gym.data.parts import PartCache, partitions_of
from icf_gym.data.paths import Paths
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.columns import ratings_schema
from icf_gym.data.readers.features import movielens_users
from icf_gym.data.readers.formats import file_cells, file_table, first_line
from icf_gym.data.readers.grids import grid_table
from icf_gym.data.readers.items import Details, file_details
from icf_gym.data.readers.jester import JOKES, jester_table
from icf_gym.data.readers.joined import joined_table, like_parts
from icf_gym.data.readers.kuairec import WATCH_RATIO, kuairec_table
from icf_gym.data.readers.netflix import MOVIE_LINE, netflix_table
from icf_gym.data.readers.retail import retail_contents
from icf_gym.data.readers.table import Table
from icf_gym.errors import InputError, listing
from icf_gym.progress import announce

_EACHMOVIE_COLUMNS = {"user": 0, "item": 1, "rating": 2, "timestamp": 4}
_MOVIELENS_HEADER = {"user": "userId", "item": "movieId", "rating": "rating", "timestamp": "timestamp"}
_MOVIELENS_EXTRAS = ("movies.", "users.", "tags.", "links.", "genome-", "checksums.")
_NOT_A_TABLE = re.compile(
    r"\..*|_.*|(readme|licen[cs]e|terms)(\..*)?|.*\.(md|sh|pdf|html?|py|ipynb|png|jpe?g)"
)


class Contents(NamedTuple):
    table: Table
    details: Details
    scales: Sequence[tuple[float, float, float]] | None = None
    """Those of its published layout, if it has one."""
    user_features: Features = Features()


def find_contents(files: Sequence[File], paths: Paths, declared: Declared, source: str) -> Contents:
    """The ratings among `files`, which are what `paths` has once it is unpacked."""
    tables = [file for file in files if len(files) == 1 or not _NOT_A_TABLE.fullmatch(file.name)]
    chosen = [file for file in tables if layout_of(file.name)]
    if all(file.name.startswith("ratings.") for file in chosen):  # a name that anyone may use
        chosen = [file for file in tables if re.search("rating|interaction", file.name)]
        if paths.are_picked or not chosen:
            chosen = tables
        others = [f.label for f in tables if f not in chosen and not f.name.startswith(_MOVIELENS_EXTRAS)]
        if others:
            announce(f"Left out {listing(others, 3)}: other files in {source} are named as its ratings.")
    if not chosen:
        raise InputError(f"{source} is empty. It needs a file of ratings.")
    if declared.is_known_set or _is_netflix(chosen):  # all digits, and up to gigabytes of them
        chosen = [replace(file, declared_encoding=file.declared_encoding or "utf-8") for file in chosen]
    beside = [File(path, str(path), declared.encoding) for path in paths.beside]
    by_name = {file.name: file for file in [*beside, *files]}
    in_order = sorted(chosen, key=lambda file: file.name)
    if all(JESTER.holds_ratings(file.name) for file in chosen):
        return Contents(jester_table(in_order, source), JOKES, JESTER.scales)
    if _is_retail(chosen, declared, source):
        return Contents(*retail_contents(in_order), ONLINE_RETAIL.scales)
    if _is_netflix(chosen):
        return _published(NETFLIX, netflix_table(in_order), in_order[0], by_name)
    if len(chosen) == 1 and (chosen[0].path == paths.root or not partitions_of(chosen[0].label)):
        return _single_file(chosen[0], by_name, declared)
    schema = ratings_schema(declared)
    filled = [file for file in chosen if file.head()] or chosen  # a day with no records, in JSON Lines
    parts = like_parts(filled, schema, PartCache(paths.root), source)
    if declared.layout != "rows":
        frame = pd.concat([part.cells.to_pandas() for part in parts], ignore_index=True)
        return Contents(grid_table(frame, declared, source), {})
    return Contents(joined_table(parts, schema, source), {})


def _single_file(file: File, by_name: Mapping[str, File], declared: Declared) -> Contents:
    """A name alone doesn't prove a layout, since anyone may call a file ratings.csv."""
    layout, columns, schema = layout_of(file.name), declared.columns, ratings_schema(declared)
    if declared.layout != "rows":
        return Contents(grid_table(file_cells(file, schema), declared, file.label), {})
    if layout is EACHMOVIE and columns is None and first_line(file).count("\t") == 4:
        table = file_table(file, schema.choosing(_EACHMOVIE_COLUMNS))
        return _published(layout, table._replace(month_first=True), file, by_name)
    if layout is KUAIREC and columns is None and WATCH_RATIO in first_line(file):
        return _published(layout, kuairec_table(file), file, by_name)
    table = file_table(file, schema)
    if layout is MOVIELENS_100K or layout is RECBOLE:
        return _published(layout, table, file, by_name)
    fits = layout is MOVIELENS_DAT or (layout is MOVIELENS_CSV and table.columns == _MOVIELENS_HEADER)
    if layout and fits and _item_file(layout, file, by_name):
        return _published(layout, table, file, by_name)
    return Contents(table, {})


def _published(layout: Layout, table: Table, file: File, by_name: Mapping[str, File]) -> Contents:
    items = _item_file(layout, file, by_name)
    details = file_details(items) if items else {}
    return Contents(table._replace(layout=layout.name), details, layout.scales, movielens_users(by_name))


def _item_file(layout: Layout, ratings: File, by_name: Mapping[str, File]) -> File | None:
    return next((by_name[name] for name in layout.item_files(ratings.name) if name in by_name), None)


def _is_retail(files: Sequence[File], declared: Declared, source: str) -> bool:
    """The published workbook, or the known set's lines in any files. `columns=` asks for another reading."""
    if declared.columns is not None:
        return False
    if declared.is_known_set:
        return source == "online-retail"
    return all(ONLINE_RETAIL.holds_ratings(file.name) for file in files)


def _is_netflix(files: Sequence[File]) -> bool:
    if len(files) == 1:
        return MOVIE_LINE.fullmatch(files[0].head().decode("latin-1").partition("\n")[0]) is not None
    names = {file.name for file in files}
    return len(names) == len(files) and all(map(NETFLIX.holds_ratings, names))
