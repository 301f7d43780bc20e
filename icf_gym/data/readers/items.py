"""Titles and genres: from a table of the user's own, or from the file that a known data set has for them."""

import re
from collections.abc import Callable, Iterator

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.ids import without_float_ending
from icf_gym.data.layouts import EACHMOVIE, KUAIREC, MOVIELENS_100K, MOVIELENS_DAT, NETFLIX, RECBOLE, Layout
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.columns import ITEMS
from icf_gym.data.readers.formats import file_table, first_line
from icf_gym.data.readers.table import Table, as_text
from icf_gym.data.readers.text import lines_of
from icf_gym.errors import InputError

Details = dict[str, ItemDetails]

_GENRES_100K = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror "
    "Musical Mystery Romance Sci-Fi Thriller War Western"
)
_GENRES_EACHMOVIE = "Action Animation Art_Foreign Classic Comedy Drama Family Horror Romance Thriller"


def file_details(file: File) -> Details:
    for layout, read in _READERS.items():
        if file.name in layout.item_files(file.name):
            return read(file)
    return table_details(file_table(file, ITEMS))


def table_details(table: Table) -> Details:
    """Genres are separated by |, commas or semicolons, with or without a list's brackets and quotes."""
    details = {}
    for batch in table.batches:
        cells = {role: as_text(column).to_pylist() for role, column in batch.columns.items()}
        blank = [""] * len(cells["item"])
        for item, title, genres in zip(
            cells["item"], cells.get("title", blank), cells.get("genres", blank), strict=True
        ):
            details[item] = ItemDetails(title, [name.strip(" []'\"") for name in re.split("[|,;]", genres)])
    return dict(zip(without_float_ending(list(details)), details.values(), strict=True))


def _rows(file: File, separator: str, fewest: int, most_splits: int = -1) -> Iterator[list[str]]:
    for number, line in enumerate(lines_of(file), 1):
        if line.strip():
            if len(cells := line.split(separator, most_splits)) < fewest:
                raise InputError(f"{file.label}, line {number} has too few cells. Restore the original file.")
            yield cells


def _flagged(file: File, separator: str, genres: str) -> Details:
    names = genres.split()
    return {
        item: ItemDetails(
            title, [name for name, on in zip(names, rest[-len(names) :], strict=True) if on.strip() == "1"]
        )
        for item, title, *rest in _rows(file, separator, 2 + len(names))
    }


def _with_year(title: str, year: str) -> str:
    return f"{title} ({year})" if year.isdigit() else title


def _netflix(file: File) -> Details:
    return {item: ItemDetails(_with_year(title, year)) for item, year, title in _rows(file, ",", 3, 2)}


def _double_colons(file: File) -> Details:
    return {
        item: ItemDetails("::".join(title), genres.split("|"))
        for item, *title, genres in _rows(file, "::", 3)
    }


def _recbole(file: File) -> Details:
    header, *rows = list(_rows(file, "\t", 1)) or [[]]
    places = ITEMS.by_name(header, file.label)
    if "release_year:token" in header:
        places["year"] = header.index("release_year:token")
    cells = ({role: row[at] for role, at in places.items() if at < len(row)} for row in rows)
    return {
        row["item"]: ItemDetails(
            _with_year(row.get("title", ""), row.get("year", "")), row.get("genres", "").split()
        )
        for row in cells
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
