"""What a source leaves open once it is read. Each doubt is an error with the options that settle it."""

from collections.abc import Callable

import numpy as np

from icf_gym.data.declared import Declared, columns_option, scale_option
from icf_gym.data.readers.columns import OTHER_LAYOUTS, is_score
from icf_gym.data.readers.strays import range_without_strays
from icf_gym.data.readers.table import Table
from icf_gym.data.scale import quartile_threshold
from icf_gym.errors import InputError, listing


def check_positions(name: str, table: Table, user_ids: np.ndarray, n_items: int, n_rows: int) -> None:
    """With no header, only the counts can show that the columns are in another order."""
    found, n_users = table.columns, len(user_ids)
    is_counting = user_ids.dtype != object and user_ids[0] in (0, 1) and user_ids[-1] <= n_rows
    if is_counting and n_users == n_rows >= 6 and "rating" in found:
        shifted = {role: at for at, role in enumerate(list(found)[:-1], 1)}
        raise InputError(
            f"{name} has no header, and its first column could be row numbers. If so, pass "
            f"{columns_option(shifted)}. If it holds users, pass {columns_option(found)}."
        )
    if n_items > 10 * n_users:
        raise InputError(
            f"{name} has no header, and would have {n_users:,} users of {n_items:,} items. If the item comes "
            f"first, pass {columns_option(found, user=1, item=0)}. If not, pass {columns_option(found)}."
        )


def certain_range(
    name: str,
    levels: np.ndarray,
    counts: np.ndarray,
    table: Table,
    declared: Declared,
    locate: Callable[[float], str],
) -> tuple[float, float]:
    """The lowest and highest of the sorted `levels`, unless there are signs that they aren't the scale."""
    low, high = float(levels[0]), float(levels[-1])
    if low == high:
        return low, high
    column, whole = table.columns.get("rating"), scale_option(low, high)
    every_row = (
        f"{columns_option(table.columns, rating=None)} to make every row a hit"
        if declared.layout == "rows"
        else f"{whole}, hit_threshold={low:.12g} to make every rating a hit"
    )
    if low >= 1e7 and isinstance(column, int):
        times = columns_option(table.columns, rating=None, timestamp=column)
        raise InputError(
            f"{name} would have ratings such as {low:.12g}, which look like times. If they are, pass "
            f"{times}, and every row is a hit. If they are ratings, pass {whole}."
        )
    if isinstance(column, int) and not declared.columns and high > 100:
        raise InputError(
            f"{name} has no header, and would have ratings up to {high:.12g}. If they are ratings, pass "
            f"{columns_option(table.columns)}. Or pass {every_row}. {OTHER_LAYOUTS}"
        )
    if is_score(column) and not declared.columns and len(levels) > 10 and (levels * 10 % 1).any():
        raise InputError(
            f"{name} has {len(levels):,} different values under {column!r}, so it could be a model's score. "
            f"If people gave them, pass {columns_option(table.columns)}. If not, name another column in its "
            f"place, or pass {every_row}."
        )
    if (code := _code_for_unrated(levels, counts, declared.layout == "matrix")) is not None:
        others = levels[levels != code]
        codes = repr([*declared.unrated, f"{code:.12g}"]) if declared.unrated else f"{code:.12g}"
        raise InputError(
            f"{_outside(name, levels, counts, others[0], others[-1])} (see {locate(code)}). If that means "
            f'"not rated", pass unrated={codes} or {scale_option(others[0], others[-1])}. '
            f"If it is a rating, pass {whole}.{_if_counts(levels, counts, every_row)}"
        )
    core = range_without_strays(levels, counts)
    if core != (low, high):
        raise InputError(
            f"{_outside(name, levels, counts, *core)} (see {locate(high if high > core[1] else low)}). They "
            f"would set the scale, and so what counts as a hit. Pass {scale_option(*core)} to skip those "
            f"rows, or {whole} if they are real.{_if_counts(levels, counts, every_row)}"
        )
    # A few rows may lack the low ratings by chance, and so may two levels.
    if low > (0.5 if len(levels) > 2 and counts.sum() >= 30 else 0.6) * high > 0:
        top = next((top for top in (1, 5, 10, 100) if high <= top), high)
        raise InputError(
            f"{name} has ratings only from {low:g} to {high:g}, so {low:g} would be the strongest dislike. "
            f"If the scale is wider, give it, as in {scale_option(int(top > 1), top)}. If not, pass {whole}. "
            f"Or pass {every_row}."
        )
    return low, high


def _outside(name: str, levels: np.ndarray, counts: np.ndarray, low: float, high: float) -> str:
    outside = (levels < low) | (levels > high)
    return (
        f"{name} has {counts[outside].sum():,} of {counts.sum():,} ratings outside {low:g} to {high:g}: "
        + listing((f"{level:g}" for level in levels[outside]), 10)
    )


def _code_for_unrated(levels: np.ndarray, counts: np.ndarray, is_matrix: bool) -> float | None:
    """An end of the range that stands apart from the rest: by its distance, its sign or its count."""
    low, high = float(levels[0]), float(levels[-1])
    if (
        high > 5
        and high.is_integer()
        and high != 10
        and low != -high
        and high - levels[-2] >= levels[-2] - low
    ):
        return high
    if (
        low < 0
        and low.is_integer()
        and low != -high
        and (levels[1] >= 0 or levels[1] - low >= high - levels[1])
    ):
        return low
    # On a scale that really starts at 0, as EachMovie's does, 0 is at most a few times as common as the next.
    share = counts[0] / counts.sum()
    is_heaped = counts[0] > 3 and (share > 0.4 or (share > 0.1 and counts[0] > 4 * counts[1]))
    return low if low == 0 and (is_matrix or (len(levels) > 2 and is_heaped)) else None


def _if_counts(levels: np.ndarray, counts: np.ndarray, every_row: str) -> str:
    if levels[0] < 0 or len(levels) <= 10:
        return ""
    return (
        f" If they are counts, as of plays, pass {every_row}, or {scale_option(levels[0], levels[-1])}, "
        f"hit_threshold={quartile_threshold(levels, counts):.12g} for the top quarter."
    )
