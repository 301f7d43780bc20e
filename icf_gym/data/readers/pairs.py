"""Sorting rows by user and item, and settling pairs that repeat."""

import numpy as np
from scipy.sparse import csr_array

from icf_gym.errors import InputError


def latest_of_each_pair(
    users: np.ndarray, items: np.ndarray, values: np.ndarray, times: np.ndarray | None, time_problem: str
) -> np.ndarray:
    """The row to keep for each pair, in pair order: the latest, or with equal or missing times the last."""
    order = _sorted_by(items, np.arange(len(items), dtype=np.int32))
    order = _sorted_by(users[order], order)
    is_last = np.append(np.diff(users[order]) != 0, True)
    is_last[:-1] |= np.diff(items[order]) != 0
    if is_last.all():
        return order
    places = np.flatnonzero(~is_last | np.append(False, ~is_last[:-1]))
    rows, groups = order[places], np.cumsum(np.append(False, is_last[places][:-1]))
    if time_problem and ((np.diff(values[rows]) != 0) & (np.diff(groups) == 0)).any():
        raise InputError(f"Keeping the latest of repeated ratings needs their times, but {time_problem}")
    if times is not None:
        undated = np.bincount(groups, np.isnan(times[rows])) > 0
        order[places] = rows[np.lexsort((np.where(undated[groups], 0, times[rows]), groups))]
    return order[is_last]


def _sorted_by(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A stable sort in linear time: transposing a sparse matrix of one row is a counting sort."""
    return csr_array((rows, keys, np.array([0, len(keys)], np.int32))).tocsc().data
