"""From a table's rows to `Ratings`: sort the ids, settle repeated pairs and find the scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.catalogue import Catalogue, ItemDetails
from icf_gym.data.ids import sort_ids
from icf_gym.data.limits import MAX_ITEMS, MAX_RATINGS, check_limit
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.data.readers.strays import are_few, range_without_strays
from icf_gym.data.readers.table import Batch, Table, as_numbers, as_text, is_blank, is_text, to_numpy
from icf_gym.data.readers.times import Times
from icf_gym.data.scale import Scale
from icf_gym.errors import InputError, listing

_EMPTY_RATINGS = pa.array(["", "NA", "NULL", "\\N"])  # as R and databases write a missing value


def assemble(
    name: str,
    table: Table,
    details: Mapping[str, ItemDetails],
    rating_scale: tuple[float, float] | None,
    published: Sequence[tuple[float, float, float]] = (),
) -> Ratings:
    """The scale is `rating_scale`, the first `published` one that the ratings fit, or else their range."""
    rows = _Rows(rating_scale, table.month_first)
    for batch in table.batches:
        rows.add(batch)
        check_limit(name, rows.n_kept, MAX_RATINGS, "ratings")
    scale = rows.scale(name, published)
    item_ids, items = rows.items.finish()
    check_limit(name, len(item_ids), MAX_ITEMS, "items")
    user_ids, users = rows.users.finish()
    times = rows.times.finish()
    values = np.concatenate(rows.values)
    rows.values.clear()

    kept = _latest_of_each_pair(users * np.int64(len(item_ids)) + items, values, times, rows.times.problem)
    indptr = np.searchsorted(users[kept], np.arange(len(user_ids) + 1, dtype=np.int32))
    items, values = items[kept], values[kept]
    reading = Reading(
        layout=table.layout,
        columns=table.columns,
        repeated_pairs=rows.n_kept - len(kept),
        empty_ratings=rows.n_empty,
        off_scale=rows.n_off_scale,
        comment_lines=rows.n_comments,
        time_problem=rows.times.problem,
    )
    catalogue = Catalogue.describe(item_ids, details)
    timestamps = None if times is None else times[kept]
    return Ratings(name, user_ids, catalogue, scale, indptr, items, values, timestamps, reading)


@dataclass
class _Ids:
    """Collects an id column as codes into each batch's distinct labels."""

    labels: list[pa.Array] = field(default_factory=list)
    codes: list[np.ndarray] = field(default_factory=list)

    def add(self, batch: Batch, role: str) -> None:
        column = batch.columns[role]
        encoded = column.dictionary_encode(null_encoding="encode")
        labels, codes = as_text(encoded.dictionary), np.array(to_numpy(encoded.indices))
        if (blank := is_blank(labels)).any():
            raise batch.error(blank[codes], role, f"the {role} is missing. Fill it in or remove the row.")
        self.labels.append(labels)
        self.codes.append(codes)

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted ids, and each row's index among them."""
        merged = pa.concat_arrays(self.labels).dictionary_encode()
        ids, ranks = sort_ids(merged.dictionary.to_pylist())
        lookups = np.split(ranks[to_numpy(merged.indices)], np.cumsum([len(part) for part in self.labels]))
        indices = np.concatenate([lookup[codes] for lookup, codes in zip(lookups, self.codes, strict=False)])
        self.labels, self.codes = [], []
        return ids, indices


class _Rows:
    """Collects the rows that have a rating, and counts the others."""

    def __init__(self, rating_scale: tuple[float, float] | None, month_first: bool) -> None:
        self.users, self.items, self.times = _Ids(), _Ids(), Times(month_first)
        self.values: list[np.ndarray] = []
        self.n_kept = self.n_empty = self.n_off_scale = self.n_comments = 0
        self._rating_scale = rating_scale
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []
        self._extremes: dict[float, str] = {}

    def add(self, batch: Batch) -> None:
        self.n_comments += batch.comment_lines
        values = _ratings(batch)
        rated = ~np.isnan(values)
        if not rated.all():
            unrated = batch.keep(~rated).columns.values()
            self.n_empty += int(np.count_nonzero(~np.all([is_blank(as_text(c)) for c in unrated], axis=0)))
        if not rated.any():
            return
        levels, counts = np.unique(values[rated], return_counts=True)
        self._levels.append((levels, counts))
        for extreme in {levels[0], levels[-1]} - self._extremes.keys():
            self._extremes[extreme] = batch.locate(int(np.argmax(values == extreme)))
        kept = rated
        if self._rating_scale is not None:
            kept = (values >= self._rating_scale[0]) & (values <= self._rating_scale[1])
            self.n_off_scale += int(np.count_nonzero(rated & ~kept))
        batch = batch.keep(kept)
        self.values.append(values[kept])
        self.n_kept += len(self.values[-1])
        self.users.add(batch, "user")
        self.items.add(batch, "item")
        if "timestamp" in batch.columns:
            self.times.add(batch)

    def scale(self, name: str, published: Sequence[tuple[float, float, float]]) -> Scale:
        if not self._levels:
            raise InputError(f"{name} has no ratings. It needs rows with a user, an item and a rating.")
        levels, codes = np.unique(np.concatenate([part[0] for part in self._levels]), return_inverse=True)
        counts = np.bincount(codes, np.concatenate([part[1] for part in self._levels])).astype(np.int64)
        fitting = (scale[:2] for scale in published if _are_on_scale(levels, *scale))
        low, high = self._rating_scale or next(fitting, None) or range_without_strays(levels, counts)
        outside = (levels < low) | (levels > high)
        n_outside = int(counts[outside].sum())
        if not n_outside or (self._rating_scale and are_few(n_outside, int(counts.sum()))):
            return Scale.between(low, high)
        where = self._extremes[levels[-1] if outside[-1] else levels[0]]
        found = (
            f"{name} has {n_outside:,} of {counts.sum():,} ratings outside {low:g} to {high:g}: "
            f"{listing((f'{level:g}' for level in levels[outside]), 10)} (see {where})."
        )
        whole = f"rating_scale=({min(low, levels[0]):.12g}, {max(high, levels[-1]):.12g})"
        if self._rating_scale:
            raise InputError(f"{found} Correct them, or pass {whole}.")
        raise InputError(
            f"{found} They would set the scale, and so what counts as a hit. "
            f"Pass rating_scale=({low:.12g}, {high:.12g}) to skip those rows, or {whole} if they are real."
        )


def _are_on_scale(levels: np.ndarray, low: float, high: float, step: float) -> bool:
    return low <= levels[0] and levels[-1] <= high and np.allclose(levels / step, np.round(levels / step))


def _ratings(batch: Batch) -> np.ndarray:
    """A batch's ratings, NaN where the cell is empty. Rows with no rating column count as 1."""
    if "rating" not in batch.columns:
        return np.where(np.all([is_blank(as_text(c)) for c in batch.columns.values()], axis=0), np.nan, 1.0)
    encoded = batch.columns["rating"].dictionary_encode(null_encoding="encode")
    labels, codes = encoded.dictionary, to_numpy(encoded.indices)
    # By way of text, so that a 32-bit 0.8 is 0.8.
    text = as_text(labels)
    lowered = pc.utf8_lower(text)
    levels = as_numbers(
        pc.if_else(pc.equal(lowered, "true"), "1", pc.if_else(pc.equal(lowered, "false"), "0", text))
    )
    if (wrong := ~np.isfinite(levels) & ~to_numpy(pc.is_in(text, _EMPTY_RATINGS))).any():
        raise batch.error(
            wrong[codes], "rating", "the rating {} is not a finite number. Correct it or empty it."
        )
    if is_text(labels):
        grouped = to_numpy(pc.match_substring_regex(text, r"^[1-9]\d{0,2},\d{3}$"))
        has_comma = to_numpy(pc.match_substring(text, ","))
        if (
            grouped.any()
            and (grouped == has_comma).all()
            and levels[~has_comma & (levels > 0)].max(initial=0) > 100
        ):
            raise batch.error(
                grouped[codes], "rating", "the comma in {} may mark thousands. Write plain numbers."
            )
    return levels[codes] + 0.0  # adding zero turns -0.0 into 0.0


def _latest_of_each_pair(
    pairs: np.ndarray, values: np.ndarray, times: np.ndarray | None, time_problem: str
) -> np.ndarray:
    """The row to keep for each pair, in pair order: the latest, or with equal or missing times the last."""
    order = np.argsort(pairs, kind="stable")
    pairs.sort(kind="stable")
    is_last = np.append(pairs[1:] != pairs[:-1], True)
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
