"""Which of a source's files hold the ratings and the titles, and what is known of them already."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from icf_gym.data import layouts
from icf_gym.data.declared import Declared
from icf_gym.data.layouts import Layout, layout_of
from icf_gym.data.parts import PartCache, partitions_of
from icf_gym.data.paths import Paths
from icf_gym.data.readers import published
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.columns import ratings_schema
from icf_gym.data.readers.features import movielens_users
from icf_gym.data.readers.formats import file_cells, file_table, first_line
from icf_gym.data.readers.grids import grid_table
from icf_gym.data.readers.items import published_details
from icf_gym.data.readers.joined import joined_table, like_parts
from icf_gym.data.readers.table import Table
from icf_gym.errors import InputError, listing
from icf_gym.progress import announce

_EACHMOVIE_COLUMNS = {"user": 0, "item": 1, "rating": 2, "timestamp": 4}
_MOVIELENS_HEADER = {"user": "userId", "item": "movieId", "rating": "rating", "timestamp": "timestamp"}
_MOVIELENS_EXTRAS = ("movies.", "users.", "tags.", "links.", "genome-", "checksums.")
_NOT_A_TABLE = re.compile(
    r"\..*|_.*|(readme|licen[cs]e|terms)(\..*)?|.*\.(md|sh|pdf|html?|py|ipynb|png|jpe?g)"
)


def ratings_table(files: Sequence[File], paths: Paths, declared: Declared, source: str) -> Table:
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
    if all(layouts.JESTER.holds_ratings(file.name) for file in chosen):
        return published.jester_table(in_order, source)
    if _is_retail(chosen, declared, source):
        return published.retail_table(in_order)
    if _is_netflix(chosen):
        return _published(layouts.NETFLIX, published.netflix_table(in_order), in_order[0], by_name)
    if len(chosen) == 1 and (chosen[0].path == paths.root or not partitions_of(chosen[0].label)):
        return _single_file(chosen[0], by_name, declared)
    schema = ratings_schema(declared)
    filled = [file for file in chosen if file.head()] or chosen  # a day with no records, in JSON Lines
    parts = like_parts(filled, schema, PartCache(paths.root), source)
    if declared.layout != "rows":
        frame = pd.concat([part.cells.to_pandas() for part in parts], ignore_index=True)
        return grid_table(frame, declared, source)
    return joined_table(parts, schema, source)


def _single_file(file: File, by_name: Mapping[str, File], declared: Declared) -> Table:
    """A name alone doesn't prove a layout, since anyone may call a file ratings.csv."""
    layout, columns, schema = layout_of(file.name), declared.columns, ratings_schema(declared)
    if declared.layout != "rows":
        return grid_table(file_cells(file, schema), declared, file.label)
    if layout is None:
        return file_table(file, schema)
    if layout is layouts.EACHMOVIE and columns is None and first_line(file).count("\t") == 4:
        table = file_table(file, schema.choosing(_EACHMOVIE_COLUMNS))
        return _published(layout, table._replace(month_first=True), file, by_name)
    if layout is layouts.KUAIREC and columns is None and published.WATCH_RATIO in first_line(file):
        return _published(layout, published.kuairec_table(file), file, by_name)
    table = file_table(file, schema)
    is_movielens_csv = layout is layouts.MOVIELENS_CSV and table.columns == _MOVIELENS_HEADER
    fits = is_movielens_csv or layout is layouts.MOVIELENS_DAT
    if layout in (layouts.MOVIELENS_100K, layouts.RECBOLE) or (fits and _item_file(layout, file, by_name)):
        return _published(layout, table, file, by_name)
    return table


def _published(layout: Layout, table: Table, file: File, by_name: Mapping[str, File]) -> Table:
    items = _item_file(layout, file, by_name)
    details = published_details(items) if items else None
    users = movielens_users(by_name)
    return table._replace(layout=layout.name, published=layout, details=details, user_features=users)


def _item_file(layout: Layout, ratings: File, by_name: Mapping[str, File]) -> File | None:
    return next((by_name[name] for name in layout.item_files(ratings.name) if name in by_name), None)


def _is_retail(files: Sequence[File], declared: Declared, source: str) -> bool:
    """The published workbook, or the known set's lines in any files. `columns=` asks for another reading."""
    if declared.columns is not None:
        return False
    if declared.is_known_set:
        return source == "online-retail"
    return all(layouts.ONLINE_RETAIL.holds_ratings(file.name) for file in files)


def _is_netflix(files: Sequence[File]) -> bool:
    if len(files) == 1:
        return re.match(rb"[ \t]*\d+:[ \t\r]*(\n|$)", files[0].head()) is not None
    names = {file.name for file in files}
    return len(names) == len(files) and all(map(layouts.NETFLIX.holds_ratings, names))
