"""Online Retail's invoice lines. A purchase is a line with a customer and a positive quantity."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from icf_gym.data.catalogue import ItemDetails
from icf_gym.data.layouts import ONLINE_RETAIL
from icf_gym.data.readers.archives import File, is_spreadsheet
from icf_gym.data.readers.columns import Schema
from icf_gym.data.readers.formats import file_table
from icf_gym.data.readers.frames import frame_table
from icf_gym.data.readers.items import Details
from icf_gym.data.readers.table import Batch, Table, as_numbers, as_text, is_blank
from icf_gym.errors import InputError

_COLUMNS = {"user": "CustomerID", "item": "StockCode", "timestamp": "InvoiceDate"}
_ALL_COLUMNS = {**_COLUMNS, "rating": "Quantity", "title": "Description"}
_LINES = Schema(tuple(_ALL_COLUMNS), tuple(_ALL_COLUMNS), _ALL_COLUMNS)


def retail_contents(files: Sequence[File]) -> tuple[Table, Details]:
    """The purchases, and each product's commonest description as its title."""
    purchases = [_purchases(batch) for file in files for batch in _lines(file).batches]
    descriptions: Counter[tuple[str, str]] = Counter()
    for batch in purchases:
        items, titles = as_text(batch.columns["item"]), as_text(batch.columns["title"])
        descriptions.update(zip(items.to_pylist(), titles.to_pylist(), strict=True))
    details: Details = {}
    for (item, title), _ in descriptions.most_common():
        details.setdefault(item, ItemDetails(title))
    batches = [
        replace(batch, columns={role: batch.columns[role] for role in _COLUMNS}) for batch in purchases
    ]
    return Table(ONLINE_RETAIL.name, _COLUMNS, batches), details


def _lines(file: File) -> Table:
    if is_spreadsheet(file):
        return file_table(file, _LINES)
    try:  # working out the format of each of a year's daily files would take longer than reading them
        frame = pd.read_csv(file.path, dtype=str, keep_default_na=False, index_col=False)
    except ValueError as error:
        raise InputError(f"{file.label} can't be read as CSV in UTF-8 ({error}). Restore it.") from None
    return frame_table(frame, _LINES, file.label)


def _purchases(lines: Batch) -> Batch:
    has_customer = ~is_blank(as_text(lines.columns["user"]))
    quantities = as_numbers(as_text(lines.columns["rating"]))
    return lines.keep(has_customer & (quantities > 0))
