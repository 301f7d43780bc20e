"""Online Retail, from a workbook in the published layout and from its lines as daily files."""

import io
import tarfile
from datetime import datetime

import pandas as pd
import pytest
from rebuilt import zipped

from icf_gym import InputError, load_ratings

COLUMNS = ["InvoiceNo", "StockCode", "Description", "Quantity", "InvoiceDate", "UnitPrice", "CustomerID"]
MONDAY, FRIDAY = datetime(2011, 1, 3, 8, 30), datetime(2011, 1, 7, 12, 0)
LINES = pd.DataFrame(
    [
        [1, "100A", "BLUE MUG ", 6, MONDAY, 2.5, 11],
        [1, 200, "LAMP, TALL", 1, MONDAY, 9.0, 11],
        [2, 200, "TALL LAMP", 2, MONDAY, 9.0, 12],
        [3, 300, "SOLD TO A PASSER-BY", 1, MONDAY, 1.0, None],
        ["C4", 400, "SENT BACK", -1, FRIDAY, 1.0, 13],
        [5, 200, "TALL LAMP", 1, FRIDAY, 9.0, 11],
    ],
    columns=COLUMNS,
)


def published_zip(lines, folder):
    workbook = io.BytesIO()
    lines.to_excel(workbook, index=False)
    (folder / "online+retail.zip").write_bytes(zipped({"Online Retail.xlsx": workbook.getvalue()}))
    return folder / "online+retail.zip"


def test_purchases_are_lines_with_a_customer_and_a_positive_quantity(tmp_path, monkeypatch):
    archive = published_zip(LINES, tmp_path)
    monkeypatch.setenv("ICF_GYM_DATA", str(tmp_path))
    for ratings in (load_ratings("online-retail"), load_ratings(archive)):
        pairs = ratings.to_frame().iloc[:, :2].to_numpy().tolist()
        assert pairs == [[11, "100A"], [11, "200"], [12, "200"]]
        assert ratings.timestamps.tolist() == [1294043400, 1294401600, 1294043400]
        assert ratings.scale.low == ratings.scale.high == 1
        assert ratings.catalogue.titles == ("BLUE MUG", "TALL LAMP")


def test_a_workbook_without_a_column_is_refused(tmp_path):
    with pytest.raises(InputError, match="Quantity"):
        load_ratings(published_zip(LINES.drop(columns="Quantity"), tmp_path))


@pytest.mark.realdata("online-retail")
def test_check_values():
    ratings = load_ratings("online-retail")
    assert (len(ratings), ratings.n_users, ratings.n_items) == (266_802, 4_339, 3_665)
    assert len(ratings.events) == 387_797
    assert ratings.catalogue.titles[ratings.catalogue.index["85123A"]] == "WHITE HANGING HEART T-LIGHT HOLDER"


@pytest.mark.realdata("samples/online-retail-by-day.tar.xz")
def test_a_workbook_rebuilt_from_real_days_reads_as_they_do(data_folder, tmp_path, monkeypatch):
    with tarfile.open(data_folder / "samples/online-retail-by-day.tar.xz") as archive:
        archive.extractall(tmp_path, [archive.next() for _ in range(3)], filter="data")
    days = sorted((tmp_path / "online-retail").iterdir())
    lines = pd.concat(pd.read_csv(day, parse_dates=["InvoiceDate"]) for day in days)
    lines["StockCode"] = [int(code) if code.isdigit() else code for code in lines["StockCode"]]
    monkeypatch.setenv("ICF_GYM_DATA", str(tmp_path))
    from_days, from_workbook = load_ratings("online-retail"), load_ratings(published_zip(lines, tmp_path))
    bought = lines[(lines["Quantity"] > 0) & lines["CustomerID"].notna()]
    assert len(from_workbook) == len(bought.drop_duplicates(["CustomerID", "StockCode"])) > 3000
    assert from_workbook.fingerprint == from_days.fingerprint
    assert from_workbook.catalogue.titles == from_days.catalogue.titles
