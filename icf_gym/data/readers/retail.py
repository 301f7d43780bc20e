"""Online Retail's invoice lines. A purchase is a line with a customer and a positive quantity."""

from collections.abc import Sequence

import pandas as pd

from icf_gym.data.layouts import ONLINE_RETAIL
from icf_gym.data.readers.archives import File, is_spreadsheet
from icf_gym.data.readers.columns import RATINGS
from icf_gym.data.readers.formats import file_table
from icf_gym.data.readers.frames import frame_table
from icf_gym.data.readers.items import Details
from icf_gym.data.readers.table import Table
from icf_gym.errors import InputError

_COLUMNS = {"user": "CustomerID", "item": "StockCode", "timestamp": "InvoiceDate"}
_LINES = RATINGS.choosing({**_COLUMNS, "rating": None, "quantity": "Quantity", "title": "Description"})


def retail_contents(files: Sequence[File]) -> tuple[Table, Details]:
    batches = (batch for file in files for batch in _lines(file).batches)
    return Table(ONLINE_RETAIL.name, _COLUMNS, batches), {}


def _lines(file: File) -> Table:
    if is_spreadsheet(file):
        return file_table(file, _LINES)
    try:  # working out the format of each of a year's daily files would take longer than reading them
        frame = pd.read_csv(file.path, dtype=str, keep_default_na=False, index_col=False)
    except ValueError as error:
        raise InputError(f"{file.label} can't be read as CSV in UTF-8 ({error}). Restore it.") from None
    return frame_table(frame, _LINES, file.label)
