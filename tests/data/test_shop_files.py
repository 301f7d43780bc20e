"""The files that shops export: lines of orders, baskets, refunds and impressions."""

import io

import pandas as pd
import pytest

from data.asking import command, commands_in, refusal, rows_of
from icf_gym import InputError, load_ratings

DAY = 86_400


@pytest.fixture
def written(tmp_path):
    def write(*lines, name="export.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


def frame(*lines):
    return pd.read_csv(io.StringIO("\n".join(lines)))


def after_first_remedy(source, **options):
    return load_ratings(source, **options | refusal(source, **options).remedies[0].keywords)


@pytest.mark.parametrize("starts", [["#7"], ["#7", "TILL7"], ["#web-"], ["# 7"]])
@pytest.mark.parametrize("is_sheet", [False, True])
def test_a_line_that_fits_is_a_row_though_it_starts_as_a_comment(starts, is_sheet, written):
    lines = ["order,customer,product", *(f"{start}{n},u{n},p{start}" for n in range(6) for start in starts)]
    lines[3:3] = ["# checked, twice, today", "#end of page"]
    path = written(*lines)
    if is_sheet:
        path = path.with_suffix(".xlsx")
        frame(*lines).to_excel(path, index=False)
    ratings = load_ratings(path, columns={"rating": None})
    assert (len(ratings), ratings.reading.comment_lines) == (6 * len(starts), 2)


@pytest.mark.parametrize("header", [["client,products"], ["customer,basket"], []])
def test_baskets_joined_by_pipes(header, written):
    path = written(*header, "7,1|2|3", "8,2|4|5", "7,6|1|2")
    expected = [(7, 1, 1), (7, 2, 1), (7, 3, 1), (7, 6, 1), (8, 2, 1), (8, 4, 1), (8, 5, 1)]
    assert rows_of(load_ratings(path, layout="lists")) == expected


@pytest.mark.parametrize("name", ["products", "product", "basket"])
def test_baskets_keep_their_times(name, source):
    baskets = frame(f"order,customer,{name},paid", "1,u,a|b,1970-01-02", "2,v,b,1970-01-03")
    options = {"columns": {"item": name}} if name == "basket" else {}
    ratings = after_first_remedy(source(baskets), **options)
    assert rows_of(ratings) == [("u", "a", 1, DAY), ("u", "b", 1, DAY), ("v", "b", 1, 2 * DAY)]


def test_columns_that_were_not_named_are_not_taken_and_lists_are_asked_about(written):
    path = written(*(f"{n}\tV{n % 2}\t1/13/2020\tK9\tK{n} K7" for n in range(4)))
    columns = {"user": 1, "item": 4, "rating": None}
    several, one = (
        load_ratings(path, **{"columns": columns} | r.keywords)
        for r in refusal(path, columns=columns).remedies
    )
    assert (several.item_ids.tolist(), one.n_items) == (["K0", "K1", "K2", "K3", "K7"], 4)
    assert several.timestamps is None and one.timestamps is None
    assert after_first_remedy(path).to_frame()["user"].tolist() == ["V0", "V1"]
    assert "which is the rating" in refusal(path, columns={"user": 1, "item": 3}).cause


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("shipped", ["1970-01-03", "1970-01-14"]),
        ("InvoiceDate", ["1/3/1970 0:00", "1/14/1970 0:00"]),
        ("event_time", ["1970-01-03 00:00:00 UTC", "1970-01-14 00:00:00 UTC"]),
        ("purchase_date", [19700103, 19700114]),
    ],
)
def test_the_only_column_of_dates_is_the_time(name, cells, source):
    orders = pd.DataFrame({"customer": 1, "product": ["a", "b"], name: cells})
    assert load_ratings(source(orders)).timestamps.tolist() == [2 * DAY, 13 * DAY]


@pytest.mark.parametrize(("name", "expected"), [("paid_timestamp", 1_700_000_000), ("watch_time", None)])
def test_seconds_are_a_time_but_a_duration_is_not(name, expected, source):
    log = pd.DataFrame({"user": [1], "item": [1], name: [expected or 95_000]})
    assert load_ratings(source(log), columns={"rating": None}).last_time == expected


def test_several_columns_of_dates_are_asked_about_once_times_are_needed(source):
    orders = source(frame("customer,product,ordered,sent", "1,a,1970-01-02,1970-01-05"))
    with pytest.raises(InputError, match="'ordered', 'sent'") as caught:
        load_ratings(orders).complete_timestamps("A split by time")
    assert [load_ratings(orders, **r.keywords).timestamps[0] for r in caught.value.remedies] == [DAY, 4 * DAY]


ORDER_LINES = [
    "Row ID,Postal Code,Sale Date,Customer ID,StockCode,Description,Quantity",
    "1,75001,1970-01-02,ann,K1,Kettle,3",
    "2,75001,1970-01-03,ann,K1,Kettle,(1)",
    "3,69002,1970-01-03,bob,K2,Ladle,-2",
    "4,69002,1970-01-04,bob,K1,Kettle (dented),1",
    "5,75001,1970-01-05,ann,K1,Kettle,1",
]


def test_lines_of_orders_are_purchases_but_for_returns(source):
    ratings = load_ratings(source(frame(*ORDER_LINES)))
    assert rows_of(ratings.events) == [
        ("ann", "K1", 1, DAY),
        ("ann", "K1", 1, 4 * DAY),
        ("bob", "K1", 1, 3 * DAY),
    ]
    assert (ratings.catalogue.titles, ratings.reading.returns) == (("Kettle",), 2)


@pytest.mark.parametrize("renamed", [{"StockCode": "Ware"}, {"Customer ID": "Payer", "StockCode": "Ware"}])
@pytest.mark.parametrize("n_columns", [6, 7])
def test_the_first_command_works_and_none_is_absurd(renamed, n_columns, tmp_path):
    frame(*ORDER_LINES).rename(columns=renamed).iloc[:, :n_columns].to_csv(tmp_path / "a.csv", index=False)
    offered = commands_in(command("data", "describe", tmp_path / "a.csv"))
    assert not any(name in words[-1] for words in offered for name in ("Row ID", "Postal", "Date"))
    printed = command(*offered[0])
    assert "Error" not in printed and "item=Ware" in printed


def test_shopifys_export(written):
    path = written(
        "Name,Email,Financial Status,Paid at,Total,Created at,"
        "Lineitem quantity,Lineitem name,Lineitem sku,Notes,Id",
        "#1001,a@example.com,paid,1970-01-03 01:00:00 +0100,9.50,1970-01-02 01:00:00 +0100,"
        '1,Kettle,K1,"Ring\ntwice",81',
        "#1001,a@example.com,,,,1970-01-02 01:00:00 +0100,2,Ladle,K2,,",
        "#1002,b@example.com,pending,,4.00,1970-01-04 01:00:00 +0100,1,Ladle,K2,,82",
    )
    ratings = load_ratings(path)
    assert [row[1:] for row in rows_of(ratings)] == [("K1", 1, DAY), ("K2", 1, DAY), ("K2", 1, 3 * DAY)]
    assert (ratings.n_users, ratings.catalogue.titles) == (2, ("Kettle", "Ladle"))


@pytest.mark.parametrize(("name", "kept"), [("clicked", 1), ("bought", 1), ("liked", 0)])
def test_an_impression_does_not_erase_a_click_but_an_opinion_may_change(name, kept, source):
    log = frame(f"user,item,{name},time", "1,a,1,1", "1,a,0,2", "2,a,0,1", "2,b,1,1")
    ratings = load_ratings(source(log), columns={"rating": name})
    assert ratings.values.tolist() == ratings.between(0, 9).values.tolist() == [kept, 0, 1]


REFUNDS = [
    "customer,product,event,timestamp",
    *("1,a,buy,1", "1,a,view,2", "1,a,refund,3"),
    *("2,a,buy,1", "2,a,buy,2", "2,a,refund,3"),
    *("3,a,refund,1", "3,a,buy,2", "3,a,view,3"),
    *("4,b,refund,1", "4,b,buy,1"),
]


@pytest.mark.parametrize("scale", [None, (1, 5)])
def test_a_cancellation_takes_back_one_earlier_purchase(scale, source):
    values = {"view": 1, "buy": 5, "refund": "cancel"}
    ratings = load_ratings(source(frame(*REFUNDS)), values=values, rating_scale=scale)
    assert rows_of(ratings) == [(1, "a", 1, 2), (2, "a", 5, 1), (3, "a", 5, 2)]
    assert rows_of(ratings.events) == [*rows_of(ratings), (3, "a", 1, 3)]
    assert (ratings.scale.low, ratings.n_items, ratings.reading.returns) == (1, 1, 7)


def test_a_shop_that_keeps_no_skus_is_offered_its_products_names(written):
    path = written("Email,Lineitem quantity,Lineitem name,Lineitem sku", "a,1,Wok,", "b,2,Pot,")
    assert after_first_remedy(path).item_ids.tolist() == ["Pot", "Wok"]


def test_the_offered_values_cancel_refunds(written):
    assert refusal(written(*REFUNDS)).remedies[0].keywords == {
        "values": {"view": 1, "buy": 2, "refund": "cancel"}
    }


def test_a_table_of_items_with_other_names_is_asked_about(written):
    items = written("sku,dept,label", "a,Pans,Wok", "b,Pans,Skillet", name="range.csv")
    catalogue = after_first_remedy(written("user,item", "1,a", "2,b"), items=str(items)).catalogue
    assert (catalogue.titles, catalogue.genre_names) == (("Wok", "Skillet"), ("Pans",))
