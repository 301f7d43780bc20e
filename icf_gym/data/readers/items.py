"""Titles and genres: from a table of the user's own, or from the file that a known data set has for them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import pandas as pd

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.features import Features
from icf_gym.data.ids import without_float_ending
from icf_gym.data.layouts import EACHMOVIE, KUAIREC, MOVIELENS_100K, MOVIELENS_DAT, NETFLIX, RECBOLE, Layout
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.cells import as_text, split_lists
from icf_gym.data.readers.columns import ITEMS
from icf_gym.data.readers.features import features_of, ids_in, with_index
from icf_gym.data.readers.formats import file_table, first_line
from icf_gym.data.readers.table import Table
from icf_gym.data.readers.text import filled_lines
from icf_gym.errors import InputError

Details = dict[str, ItemDetails]

_GENRES_100K = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror "
    "Musical Mystery Romance Sci-Fi Thriller War Western"
)
_GENRES_EACHMOVIE = "Action Animation Art_Foreign Classic Comedy Drama Family Horror Romance Thriller"


def has_own_form(file: File) -> bool:
    """Whether it is named as a known data set's file of items, and isn't read as any other table."""
    return any(file.name in layout.item_files(file.name) for layout in _READERS)


def published_details(file: File) -> Details:
    for layout, read in _READERS.items():
        if file.name in layout.item_files(file.name):
            is_western = layout not in (KUAIREC, RECBOLE)
            return read(replace(file, code_pages=("cp1252",)) if is_western else file)
    return table_details(file_table(file, ITEMS))


def item_features(frame: pd.DataFrame, table: Table, rated: Collection[str]) -> Features:
    """The columns of `frame` that have no role in `table`. A table with no header has none."""
    frame, names = with_index(frame), list(table.columns.values())
    if not set(names) <= set(frame.columns):
        return Features()
    frame = frame.loc[:, ~frame.columns.duplicated()]
    ids = {role: list(ids_in(frame[name])) for role, name in table.columns.items() if role.startswith("item")}
    return features_of(frame.drop(columns=names), _matching_ids(table, ids, rated))


def table_details(table: Table, rated: Collection[str] = ()) -> Details:
    """An item may have several rows, as after a join. It has the genres of them all."""
    cells: dict[str, list[str]] = {role: [] for role in table.columns}
    for batch in table.batches:
        for role, column in batch.columns.items():
            cells[role] += as_text(column).to_pylist()
    ids = _matching_ids(table, cells, rated)
    genres = [split_lists(column) for role, column in cells.items() if role.startswith("genres")]
    details: Details = {}
    for item, title, *lists in zip(ids, cells.get("title", [""] * len(ids)), *genres, strict=True):
        known = details.get(item, ItemDetails(""))
        names = sorted({*known.genres, *(name for names in lists for name in names)})
        details[item] = ItemDetails(max(title, known.title), names)
    return details


def _matching_ids(table: Table, cells: dict[str, list[str]], rated: Collection[str]) -> list[str]:
    """Of the columns that could hold the ids, the one with most of those that are `rated`."""
    columns = {
        str(table.columns[role]): list(without_float_ending(ids))
        for role, ids in cells.items()
        if role.startswith("item")
    }
    claims = {name: (len(set(ids) & set(rated)), name.lower() != "id") for name, ids in columns.items()}
    best, *rivals = sorted(name for name in claims if claims[name] == max(claims.values()))
    rivals = [name for name in rivals if columns[name] != columns[best]]
    if claims[best][0] and rivals:
        raise InputError(
            f"In the items table, {best!r} and {rivals[0]!r} match the ratings' ids equally well. Remove one."
        )
    return columns[best]


def _rows(file: File, separator: str, fewest: int, most_splits: int = -1) -> Iterator[list[str]]:
    for number, line in filled_lines(file):
        cells = line.split(separator, most_splits)
        if len(cells) < fewest:
            raise InputError(f"{file.label}, line {number} has too few cells. Restore the original file.")
        yield cells


def _flagged(file: File, separator: str, genres: str) -> Details:
    names, details = genres.split(), {}
    for item, title, *rest in _rows(file, separator, 2 + len(names)):
        flags = dict(zip(names, rest[-len(names) :], strict=True))
        details[item] = ItemDetails(title, [name for name in names if flags[name].strip() == "1"])
    return details


def _with_year(title: str, year: str) -> str:
    return f"{title} ({year})" if year.isdigit() else title


def _netflix(file: File) -> Details:
    return {item: ItemDetails(_with_year(title, year)) for item, year, title in _rows(file, ",", 3, 2)}


def _double_colons(file: File) -> Details:
    rows = _rows(file, "::", 3)
    return {item: ItemDetails("::".join(title), genres.split("|")) for item, *title, genres in rows}


def _recbole(file: File) -> Details:
    header, *rows = list(_rows(file, "\t", 1)) or [[]]
    places = ITEMS.by_name(header, file.label)
    if "release_year:token" in header:
        places["year"] = header.index("release_year:token")
    cells = [{role: row[at] for role, at in places.items() if at < len(row)} for row in rows]
    genres = split_lists([row.get("genres", "").strip() for row in cells], " ")
    return {
        row["item"]: ItemDetails(_with_year(row.get("title", ""), row.get("year", "")), names)
        for row, names in zip(cells, genres, strict=True)
    }


def _kuairec(file: File) -> Details:
    """Other data sets have a file of this name too, with columns that are found as usual."""
    has_tags = first_line(file).strip() == "video_id,feat"
    columns = {"item": "video_id", "genres": "feat"} if has_tags else None
    return table_details(file_table(file, ITEMS.choosing(columns)))


_READERS: dict[Layout, Callable[[File], Details]] = {
    MOVIELENS_100K: lambda file: _flagged(file, "|", _GENRES_100K),
    MOVIELENS_DAT: _double_colons,
    EACHMOVIE: lambda file: _flagged(file, "\t", _GENRES_EACHMOVIE),
    NETFLIX: _netflix,
    KUAIREC: _kuairec,
    RECBOLE: _recbole,
}
