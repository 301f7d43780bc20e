"""What a source leaves open once it is read. Each doubt is an error with the remedies that settle it."""

import numpy as np

from icf_gym.data.declared import (
    CANCEL,
    EVERY_ROW,
    OTHER_LAYOUTS,
    Declared,
    as_written,
    columns_remedy,
    scale_remedy,
)
from icf_gym.data.readers.cells import are_lists
from icf_gym.data.readers.columns import is_score
from icf_gym.data.readers.table import Table
from icf_gym.data.scale import count_levels, quartile_threshold
from icf_gym.errors import InputError, Remedy, listing

_USUAL_SCALES = {(1, 5), (0.5, 5), (0, 5), (0, 1), (-1, 1)}


def check_positions(name: str, table: Table, user_ids: np.ndarray, n_items: int, n_rows: int) -> None:
    """With no header, only the counts can show that the columns are in another order."""
    found, n_users = table.columns, len(user_ids)
    is_counting = user_ids.dtype != object and user_ids[0] in (0, 1) and user_ids[-1] <= n_rows
    if is_counting and n_users == n_rows >= 6 and "rating" in found:
        shifted = {role: at for at, role in enumerate(list(found)[:-1], 1)}
        raise InputError(
            f"{name} has no header, and its first column could be row numbers.",
            columns_remedy("If so", shifted),
            columns_remedy("If it holds users", found),
        )
    if n_items > 10 * n_users:
        raise InputError(
            f"{name} has no header, and would have {n_users:,} users of {n_items:,} items.",
            columns_remedy("If the item comes first", found, user=1, item=0),
            columns_remedy("If not", found),
        )


def check_single_items(name: str, table: Table, item_ids: np.ndarray) -> None:
    if item_ids.dtype == object and are_lists([str(item) for item in item_ids]):
        columns = {"rating": None, **table.columns}
        raise InputError(
            f"{name} has items such as {max(map(str, item_ids), key=len)[:60]!r}, which look like lists.",
            Remedy("If each cell lists several items", layout="lists", columns=columns),
            Remedy("If each is one item", layout="rows"),
        )


def check_no_total(name: str, user_ids: np.ndarray, users: np.ndarray) -> None:
    """A spreadsheet's last row may have a sum under each column of numbers, even under the items' ids."""
    last = str(user_ids[users[-1]])
    if last.lower() in ("total", "grand total") and users[-1] not in users[:-1]:
        raise InputError(f"{name} ends in {last!r}, which looks like a summary. Remove or rename it.")


def rating_range(
    name: str, values: np.ndarray, table: Table, declared: Declared, places: dict[float, str]
) -> tuple[float, float]:
    """The declared one, or a published one that fits, or else the ratings' own, unless it is in doubt."""
    if declared.rating_scale:
        return declared.rating_scale
    if declared.values:
        return min(set(declared.values.values()) - {CANCEL}), max(declared.values.values())
    levels, counts = count_levels(values)
    for low, high, step in table.published.scales if table.published else ():
        if low <= levels[0] and levels[-1] <= high and np.allclose(levels / step, np.round(levels / step)):
            return low, high
    low, high = float(levels[0]), float(levels[-1])
    if low == high:
        return low, high
    column, real = table.columns.get("rating"), scale_remedy("If they are real ratings", low, high)
    every_row = columns_remedy(EVERY_ROW, table.columns, rating=None)
    if declared.layout != "rows":
        every_row = scale_remedy("To make every rating a hit", low, high, hit_threshold=as_written(low))
    if low >= 1e7 and isinstance(column, int):
        times = columns_remedy("If they are times", table.columns, rating=None, timestamp=column)
        raise InputError(f"{name} would have ratings such as {low:.12g}, which look like times.", times, real)
    confirming = columns_remedy("If people gave these ratings", table.columns)
    if isinstance(column, int) and not declared.columns and high > 100:
        cause = f"{name} has no header, and would have ratings up to {high:.12g}."
        raise InputError(cause, confirming, every_row, *OTHER_LAYOUTS)
    if is_score(column) and not declared.columns and len(levels) > 10 and (levels * 10 % 1).any():
        cause = f"{name} has {len(levels):,} different values under {column!r}"
        advice = "If so, name another column in its place."
        raise InputError(f"{cause}, so it could be a model's score. {advice}", confirming, every_row)
    if_counts = []
    if low >= 0 and len(levels) > 10:
        quartile = as_written(quartile_threshold(levels, counts))
        case = "If they are counts, as of plays, and the top quarter are hits"
        if_counts = [scale_remedy(case, low, high, hit_threshold=quartile), every_row]
    code = _code_for_unrated(levels, counts, declared.layout == "matrix")
    if code is not None:
        others = levels[levels != code]
        core = others[0], others[-1]
        codes = [*declared.unrated, as_written(code)] if declared.unrated else as_written(code)
        cause = _outside(name, levels, counts, core, places)
        unrated = Remedy('If that means "not rated"', unrated=codes)
        raise InputError(cause, unrated, scale_remedy("To skip them", *core), real, *if_counts)
    core = _range_without_strays(levels, counts)
    if core != (low, high):
        cause = _outside(name, levels, counts, core, places) + " They would set the scale, and so the hits."
        raise InputError(cause, scale_remedy("To skip them", *core), real, *if_counts)
    # A few rows may lack the low ratings by chance, and so may two levels.
    share_of_high = 0.5 if len(levels) > 2 and counts.sum() >= 30 else 0.6
    if low > share_of_high * high > 0:
        top = next((top for top in (1, 5, 10, 100) if high <= top), high)
        raise InputError(
            f"{name} has ratings only from {low:g} to {high:g}, so {low:g} would be the strongest dislike.",
            scale_remedy("If the scale is wider, such as this", 1 if top > 1 else 0, top),
            scale_remedy("If not", low, high),
            every_row,
        )
    return low, high


def _outside(
    name: str, levels: np.ndarray, counts: np.ndarray, core: tuple[float, float], places: dict[float, str]
) -> str:
    low, high = core
    outside = (levels < low) | (levels > high)
    furthest = levels[-1] if outside[-1] else levels[0]
    return (
        f"{name} has {counts[outside].sum():,} of {counts.sum():,} ratings outside {low:g} to {high:g}: "
        f"{listing(map('{:g}'.format, levels[outside]), 10)} (see {places.get(furthest, name)})."
    )


def _code_for_unrated(levels: np.ndarray, counts: np.ndarray, is_matrix: bool) -> float | None:
    """An end of the range that stands apart from the rest: by its distance, its sign or its count."""
    low, high = float(levels[0]), float(levels[-1])
    is_lopsided = low != -high
    is_far_above = high - levels[-2] >= levels[-2] - low
    if is_lopsided and is_far_above and high > 5 and high != 10 and high.is_integer():
        return high
    is_far_below = levels[1] >= 0 or levels[1] - low >= high - levels[1]
    if is_lopsided and is_far_below and low < 0 and low.is_integer():
        return low
    # On a scale that really starts at 0, as EachMovie's does, 0 is at most a few times as common as the next.
    share = counts[0] / counts.sum()
    is_heaped = counts[0] > 3 and (share > 0.4 or (share > 0.1 and counts[0] > 4 * counts[1]))
    return low if low == 0 and (is_matrix or (len(levels) > 2 and is_heaped)) else None


def most_that_are_few(total: int) -> float:
    return max(0.05 * total, 1 if total >= 6 else 0)


def _range_without_strays(levels: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """A few values that lie far from the others, such as a 99 among stars, must not decide the scale."""
    if (levels[0], levels[-1]) in _USUAL_SCALES:
        return float(levels[0]), float(levels[-1])
    # The core is what remains after taking as many levels from each end as count as few.
    limit = most_that_are_few(int(counts.sum()))
    first = int(np.searchsorted(np.cumsum(counts), limit, side="right"))
    last = len(levels) - 1 - int(np.searchsorted(np.cumsum(counts[::-1]), limit, side="right"))
    core = levels[first : last + 1]
    far = max((core[-1] - core[0]) / 2, 2 * np.diff(core).max(initial=0))
    return _end(levels[first::-1], counts[first::-1], far), _end(levels[last:], counts[last:], far)


def _end(levels: np.ndarray, counts: np.ndarray, far: float) -> float:
    """Walk outwards from the core, and stop at a wide gap or where the counts fall off a cliff."""
    beyond = np.cumsum(counts[::-1])[::-1][1:]
    stops = np.flatnonzero((np.abs(np.diff(levels)) > far) | (counts[:-1] >= 30 * beyond))
    return float(levels[stops[0] if len(stops) else -1])
