"""Ratings of any size with Netflix's skew, and a file of them in its format."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

_GROUPS = 8


def by_item(n_users: int, n_items: int, n_ratings: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each item's users and stars. Activity and fame are log-normal, and groups of users share favourites."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 1.2, n_users)
    favouring = [
        np.cumsum(activity * np.where(np.arange(n_users) % _GROUPS == g, 4, 1)) for g in range(_GROUPS)
    ]
    counts = rng.lognormal(0, 2, n_items)
    for _ in range(20):  # no item is rated by more than half the users
        counts = (counts * n_ratings / counts.sum()).clip(1, n_users / 2)
    for item, count in enumerate(counts.round().astype(int)):
        has_rated, odds = np.zeros(n_users, bool), favouring[item % _GROUPS]
        has_rated[item::n_items] = True  # so that every user has a rating
        while (n_missing := count - np.count_nonzero(has_rated)) > 0:
            has_rated[np.searchsorted(odds, np.sort(rng.random(n_missing)) * odds[-1])] = True
        users = np.flatnonzero(has_rated)
        liking = (
            3.4 + 0.8 * (users % _GROUPS == item % _GROUPS) + rng.normal(0, 0.4) + rng.normal(size=len(users))
        )
        yield users, liking.round().clip(1, 5).astype(np.int8)


def frame(n_users: int, n_items: int, n_ratings: int) -> pd.DataFrame:
    users, stars = zip(*by_item(n_users, n_items, n_ratings), strict=True)
    items = np.repeat(np.arange(n_items), [len(part) for part in users])
    return pd.DataFrame({"user": np.concatenate(users), "item": items, "rating": np.concatenate(stars)})


def write_netflix(path: Path, n_users: int, n_items: int, n_ratings: int) -> None:
    rng = np.random.default_rng(1)
    with path.open("wb") as file:
        for item, (users, stars) in enumerate(by_item(n_users, n_items, n_ratings), 1):
            order, days = rng.permutation(len(users)), rng.integers(10_900, 13_150, len(users), np.int32)
            rows = pa.table(
                {"user": 5 * users[order] + 6, "stars": stars[order], "date": pa.array(days, pa.date32())}
            )
            file.write(f"{item}:\n".encode())
            pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))
