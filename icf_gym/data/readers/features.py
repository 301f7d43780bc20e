"""Features: from a table of the user's own, or from the file that MovieLens has for its users."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from statistics import mode

import numpy as np
import pandas as pd

from icf_gym.data.features import Features
from icf_gym.data.ids import without_float_ending
from icf_gym.data.readers.archives import File
from icf_gym.data.readers.cells import has_no_value, is_blank, series_text
from icf_gym.data.readers.columns import Schema, spelling
from icf_gym.data.readers.formats import file_cells
from icf_gym.data.readers.heading import Row
from icf_gym.data.readers.text import filled_lines
from icf_gym.errors import InputError, listing
from icf_gym.progress import announce

USERS = Schema(("user",), required=("user",))
_OCCUPATIONS_1M = (
    "other,academic/educator,artist,clerical/admin,college/grad student,customer service,doctor/health care,"
    "executive/managerial,farmer,homemaker,K-12 student,lawyer,programmer,retired,sales/marketing,scientist,"
    "self-employed,technician/engineer,tradesman/craftsman,unemployed,writer"
)
_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_CURRENCIES = "[$€£¥₹]"
_POINT_AND_COMMA_FORMS = (
    r"[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?",
    rf"[+-]?(\d+|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+)?",
)
# Each file's separator, and the places of age, gender and occupation. The zip code is never kept.
_MOVIELENS = {"u.user": ("|", 1, 2, 3), "users.dat": ("::", 2, 1, 3), "ml-100k.user": ("\t", 1, 2, 3)}


def movielens_users(files: Mapping[str, File]) -> Features:
    """None where there is no such file, or it has other cells: anyone may call a file users.dat."""
    occupations = {str(code): word for code, word in enumerate(_OCCUPATIONS_1M.split(","))}
    for name in sorted(_MOVIELENS.keys() & files.keys()):
        separator, age, gender, occupation = _MOVIELENS[name]
        rows = [line.split(separator) for _, line in filled_lines(files[name])]
        rows = [row for row in rows if len(row) == 5 and row[age].isdecimal() and row[gender] in ("F", "M")]
        if rows:
            jobs = [occupations.get(row[occupation], row[occupation]) for row in rows]
            columns = {
                "age": np.array([row[age] for row in rows], float),
                "gender": np.array([row[gender] for row in rows], object),
                "occupation": np.array(jobs, object),
            }
            return Features(tuple(row[0] for row in rows), columns)
    return Features()


def file_frame(
    file: File, schema: Schema, named: Collection[str] = (), ids: Collection[str] = ()
) -> pd.DataFrame:
    """A file's cells, under a header that has all of `named`. Only Parquet has types of its own.

    In any other file a column is of numbers if all its cells are, unless it could hold ids: 007 is not 7.
    """

    def has_role(name: str) -> bool:
        return bool(schema.recognised([name])) or name in (*named, *ids) or spelling(name) == "id"

    cells = file_cells(file, schema)
    if not isinstance(cells, pd.DataFrame):
        cells = _under_header(cells, named, has_role)
    if file.head().startswith(b"PAR1"):
        return cells
    for name in cells.columns:
        if not has_role(name):
            with suppress(ValueError, TypeError):
                cells[name] = _numbers(cells[name], file.label)
    return cells


def _under_header(rows: list[Row], named: Collection[str], has_role: Callable[[str], bool]) -> pd.DataFrame:
    usual = mode([row.width for row in rows] or [0])
    for at, row in enumerate(rows):
        header = [cell.strip() for cell in row.cells]
        is_title = row.width < usual and (row.width == 1 or not any(map(has_role, header)))
        if not is_title and set(named) <= set(header):
            below = (map(str.strip, row.cells) for row in rows[at + 1 :])
            return pd.DataFrame([dict(zip(header, cells, strict=False)) for cells in below])
    return pd.DataFrame()


def _numbers(column: pd.Series, source: str) -> pd.Series:
    """With one currency, a decimal point or comma, and marks between thousands. Else raises `ValueError`."""
    column = column.mask(has_no_value(series_text(column)))
    with suppress(ValueError):
        return pd.to_numeric(column)
    text = column.astype("str")
    if text.str.extract(f"({_CURRENCIES})", expand=False).nunique() == 1:
        text = text.str.replace(_CURRENCIES, "", regex=True).str.strip()
    filled = text.dropna()
    fits_points, fits_commas = (filled.str.fullmatch(form) for form in _POINT_AND_COMMA_FORMS)
    if fits_points.all() != fits_commas.all():
        marks = "," if fits_points.all() else f"[.{_SPACES}]"
        return pd.to_numeric(text.str.replace(marks, "", regex=True).str.replace(",", "."))
    with suppress(ValueError):  # whole amounts, which fit both forms
        return pd.to_numeric(text)
    others = filled[~fits_points & ~fits_commas]
    if len(others) < len(filled) / 2:
        cause = "its commas could mark decimals or thousands"
        if len(others):
            cause = f"it has {others.iloc[0]!r:.40}"
        announce(f"Reading {column.name!r} of {source} as words, since {cause}. Write plain numbers.")
    raise ValueError


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """With a named index as columns, and every name as text."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(names) if names else frame).rename(columns=str)


def ids_in(column: pd.Series) -> Sequence[str]:
    return without_float_ending(series_text(column).to_pylist())


def user_table(frame: pd.DataFrame, own_name: str) -> Features:
    """`own_name` is what the ratings call their column of users."""
    frame = with_index(frame)
    names = list(frame.columns)
    usual = [names[at] for at in USERS.candidates("user", names)]
    plain = [name for name in names if spelling(name) == "id"]
    found = [own_name] if own_name in names else usual or plain
    if len(found) != 1 or len(names) < 2:
        raise InputError(
            "user_features needs one column of the users' ids, named 'user', and one for each feature. "
            f"Columns found: {listing(map(repr, names), 40) or None}."
        )
    frame = frame[~is_blank(series_text(frame[found[0]]))]
    ids = pd.Index(ids_in(frame[found[0]]))
    if ids.has_duplicates:
        twice = ids[ids.duplicated()][0]
        raise InputError(f"user_features has several rows for user {twice!r}. Keep one for each user.")
    return features_of(frame.drop(columns=found), ids.tolist())


def features_of(frame: pd.DataFrame, ids: Sequence[str]) -> Features:
    """Of an id's several rows, as after a join, the first counts."""
    is_first = ~pd.Index(ids).duplicated()
    # A column with no name is the row numbers that pandas or R wrote.
    columns = {
        str(name): _column(cells)
        for name, cells in frame[is_first].items()
        if name and not str(name).startswith("Unnamed: ")
    }
    return Features(tuple(dict.fromkeys(ids)), columns, is_supplied=bool(columns))


def _column(cells: pd.Series) -> np.ndarray:
    cells = cells.infer_objects()
    if pd.api.types.is_numeric_dtype(cells):
        return _finite(cells.to_numpy(float, na_value=np.nan))
    is_filled = cells.notna().to_numpy()
    if is_filled.any() and all(isinstance(cell, list | tuple | np.ndarray) for cell in cells[is_filled]):
        with suppress(ValueError, TypeError):  # lists of words, or of several lengths, are kept as words
            vectors = np.array(cells[is_filled].tolist(), np.float32).reshape(is_filled.sum(), -1)
            embeddings = np.full((len(cells), vectors.shape[1]), np.nan, np.float32)
            embeddings[is_filled] = vectors
            return _finite(embeddings)
    return np.asarray(series_text(cells)).astype(object)


def _finite(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(numbers), numbers, np.nan)
