"""MovieLens 100K, in GroupLens's layout and in RecBole's."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.readers.columns import RATINGS
from icf_gym.data.readers.table import Batch, Table

GENRES_100K = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror "
    "Musical Mystery Romance Sci-Fi Thriller War Western"
).split()


def _contents(path: Path) -> Iterator[tuple[str, bytes]]:
    wanted = {"u.data", "u.item", "ml-100k.inter", "ml-100k.item"}
    if path.is_dir():
        yield from ((file.name, file.read_bytes()) for file in path.iterdir() if file.name in wanted)
        return
    with zipfile.ZipFile(path) as archive:
        yield from ((Path(n).name, archive.read(n)) for n in archive.namelist() if Path(n).name in wanted)


def read_100k(path: Path) -> tuple[Table, dict[str, ItemDetails]]:
    files = dict(_contents(path))
    details = {}
    if official := "u.data" in files:
        for line in files["u.item"].decode("latin-1").splitlines():
            item, title, _, _, _, *flags = line.split("|")
            details[item] = ItemDetails(title, [g for g, on in zip(GENRES_100K, flags, strict=True) if on == "1"])
    else:
        for line in files["ml-100k.item"].decode().splitlines()[1:]:
            item, title, year, genres = line.split("\t")
            details[item] = ItemDetails(f"{title} ({year})", genres.split())
    rows = pyarrow.csv.read_csv(
        io.BytesIO(files["u.data" if official else "ml-100k.inter"]),
        pa.csv.ReadOptions(column_names=RATINGS.roles, skip_rows=0 if official else 1),
        pa.csv.ParseOptions(delimiter="\t"),
    )
    columns = {role: rows[role].combine_chunks() for role in RATINGS.roles}
    return Table("MovieLens 100K", {}, [Batch(columns, lambda row: f"{path}, row {row + 1}")]), details
