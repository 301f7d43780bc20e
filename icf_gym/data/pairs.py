"""Sorting rows by user and item, and settling pairs that repeat."""

from bisect import insort
from collections.abc import Sequence

import numpy as np

from icf_gym.data.declared import CANCEL
from icf_gym.errors import InputError, Remedy

_WITHOUT_TIMES = (
    Remedy("To keep the highest", keep="highest"),
    Remedy("To keep the mean", keep="mean"),
    Remedy("To keep the last row", keep="last"),
)


def one_row_per_pair(
    name: str,
    users: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    times: np.ndarray | None,
    time_problem: str,
    keep: str | None,
    time_remedies: Sequence[Remedy] = (),
) -> np.ndarray:
    """The row to keep for each pair, in pair order. A mean is written to that row of `values`."""
    order, is_last = _in_pair_order(users, items)
    if is_last.all() or keep == "last":
        return order[is_last]
    places = _of_repeated_pairs(is_last)
    rows, ends = order[places], is_last[places]
    groups = np.cumsum(np.append(False, ends[:-1]))
    when = np.full(len(rows), -np.inf) if times is None else np.nan_to_num(times[rows], nan=-np.inf)
    ranked = np.lexsort((when, values[rows], groups) if keep == "highest" else (values[rows], when, groups))
    rows, when = rows[ranked], when[ranked]
    order[places] = rows
    if keep == "mean":
        means = np.bincount(groups, values[rows]) / np.bincount(groups)
        values[rows[ends]] = np.clip(means, values[rows].min(), values[rows].max())  # despite rounding
    elif keep is None or (keep == "latest" and times is None):
        could_be_latest = np.isinf(when) | (when == when[ends][groups])
        differs = values[rows] != values[rows[ends]][groups]
        n_open = len(np.unique(groups[could_be_latest & differs]))
        if n_open and time_problem:
            cause = f"Keeping the latest of repeated ratings needs their times, but {time_problem}"
            raise InputError(cause, *time_remedies, *_WITHOUT_TIMES)
        if n_open:
            tied = [] if times is None else [Remedy("To keep the highest of the latest", keep="latest")]
            cause = f"{name} has {n_open:,} pairs of user and item with different ratings"
            raise InputError(f"{cause}, and no time to tell which is the latest.", *tied, *_WITHOUT_TIMES)
    return order[is_last]


def distinct_events(
    users: np.ndarray, items: np.ndarray, values: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """The rows in pair order. Of rows that are identical, only the last is among them."""
    order, is_last = _in_pair_order(users, items)
    places = _of_repeated_pairs(is_last)
    columns = [column[order[places]] for column in (values, times, items, users)]
    ranked = np.lexsort(columns)
    is_like_next = np.all([np.diff(column[ranked]) == 0 for column in columns], axis=0)
    return np.delete(order, places[ranked[:-1][is_like_next]])


def cancelled(
    users: np.ndarray, items: np.ndarray, values: np.ndarray, times: np.ndarray | None
) -> np.ndarray:
    """A mask of the cancellations, and of the row that each takes back.

    That is the highest rated of its pair's rows up to then, and of several the latest.
    """
    is_void = values == CANCEL
    pairs = users.astype(np.int64) << 32 | items
    rows = np.flatnonzero(np.isin(pairs, pairs[is_void]))
    when = np.full(len(rows), np.nan) if times is None else times[rows]
    when = np.where(np.isnan(when), np.where(is_void[rows], np.inf, -np.inf), when)
    standing: dict[int, list[int]] = {}
    for row in rows[np.lexsort((is_void[rows], when))]:
        earlier = standing.setdefault(pairs[row], [])
        if values[row] != CANCEL:
            insort(earlier, row, key=values.__getitem__)
        elif earlier:
            is_void[earlier.pop()] = True
    return is_void


def _in_pair_order(users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows by user and item, and which of them is the last of its pair."""
    order = _sorted_by(items, np.arange(len(items), dtype=np.int32))
    order = _sorted_by(users[order], order)
    is_last = np.append(np.diff(users[order]) != 0, True)
    is_last[:-1] |= np.diff(items[order]) != 0
    return order, is_last


def _of_repeated_pairs(is_last: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~is_last | np.append(False, ~is_last[:-1]))


def _sorted_by(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A stable sort in linear time: transposing a sparse matrix of one row is a counting sort."""
    if len(keys) < 1 << 20:  # quicker than importing SciPy
        return rows[np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")]
    from scipy.sparse import csr_array

    return csr_array((rows, keys, np.array([0, len(keys)], np.int32))).tocsc().data
