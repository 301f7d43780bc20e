"""A shop's path, from daily files to a served list: on Online Retail, and with ten times its customers."""

import os
import tempfile
from pathlib import Path
from statistics import median
from unittest.mock import patch

import pandas as pd

import icf_gym
from benchmarks.measuring import in_fresh_process, seconds, show
from icf_gym.isolation import one_thread


def write_days(folder: Path, copies: int) -> None:
    """A file for each day. Each copy of a customer has an id of their own."""
    orders = icf_gym.load_ratings("online-retail").events.to_frame()[["user", "item", "timestamp"]]
    orders = pd.concat([orders.assign(user=orders["user"] * copies + copy) for copy in range(copies)])
    folder.mkdir()
    for day, rows in orders.groupby(orders["timestamp"] // 86_400):
        rows.to_csv(folder / f"{day}.csv", index=False)


def measured(orders: Path) -> dict[str, float]:
    last = max(orders.iterdir())
    held_back = last.rename(orders.with_suffix(".csv"))
    figures = {"reading the daily files (s)": seconds(lambda: icf_gym.load_ratings(orders))}
    held_back.rename(last)
    figures["again, with one more day (s)"] = seconds(lambda: icf_gym.load_ratings(orders))
    figures["compare, split by time (s)"] = seconds(
        lambda: icf_gym.compare(dataset=orders, split="time", cut=0.8, progress=False)
    )
    saved, ratings = orders.with_suffix(".agent"), icf_gym.load_ratings(orders)
    figures["fitting and saving blend (s)"] = seconds(lambda: icf_gym.fit("blend", orders).save(saved))
    recommender = icf_gym.Recommender.load(saved, history=orders)
    counts = ratings.to_frame()["user"].value_counts()
    busy, customers = (counts - 500).abs().idxmin(), counts.index.sort_values()[:4000].tolist()
    with one_thread():
        waits = [seconds(lambda: recommender.recommend(user=busy, k=10)) for _ in range(51)]
        batch = seconds(lambda: recommender.recommend_many(users=customers, k=10))
    figures["recommend, with a past of 500 items (ms)"] = 1000 * median(waits)
    figures["recommend_many, customers a second"] = len(customers) / batch
    return figures


def main() -> None:
    columns = []
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            write_days(Path(folder, "orders"), copies)
            with patch.dict(os.environ, ICF_GYM_CACHE=folder):
                figures, peak = in_fresh_process(measured, Path(folder, "orders"))
        columns.append(figures | {"peak memory (MB)": peak})
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    show("A shop", ["what", "Online Retail", "ten times its customers"], rows)
