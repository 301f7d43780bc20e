"""From a table's rows to `Ratings`: sort the ids, settle repeated pairs and find the scale."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.catalogue import Catalogue, ItemDetails
from icf_gym.data.ids import sort_ids
from icf_gym.data.limits import MAX_ITEMS, MAX_RATINGS, check_limit
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.data.readers.pairs import latest_of_each_pair
from icf_gym.data.readers.strays import are_few, range_without_strays
from icf_gym.data.readers.table import Batch, Growing, Table, as_numbers, as_text, is_blank, is_text, to_numpy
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
        check_limit(name, len(rows.values), MAX_RATINGS, "ratings")
    scale = rows.scale(name, published)
    item_ids, items = rows.items.finish()
    check_limit(name, len(item_ids), MAX_ITEMS, "items")
    user_ids, users = rows.users.finish()
    times = rows.times.finish()
    n_rows, values = len(rows.values), rows.values.finish()

    kept = latest_of_each_pair(users, items, values, times, rows.times.problem)
    indptr = np.searchsorted(users[kept], np.arange(len(user_ids) + 1, dtype=np.int32))
    # One column at a time, so that only one is ever held twice.
    del users
    items = items[kept]
    values = values[kept]
    reading = Reading(
        layout=table.layout,
        columns=table.columns,
        repeated_pairs=n_rows - len(kept),
        empty_ratings=rows.n_empty,
        off_scale=rows.n_off_scale,
        comment_lines=rows.n_comments,
        time_problem=rows.times.problem,
    )
    catalogue = Catalogue.describe(item_ids, details)
    timestamps = None if times is None else times[kept]
    return Ratings(name, user_ids, catalogue, scale, indptr, items, values, timestamps, reading)


class _Ids:
    """Collects an id column as codes into the distinct labels, which are merged whenever many are waiting."""

    def __init__(self) -> None:
        self._labels, self._codes = pa.array([], pa.string()), Growing(np.int32)
        self._waiting: list[tuple[pa.Array, np.ndarray]] = []
        self._n_waiting = 0

    def add(self, batch: Batch, role: str) -> None:
        encoded = batch.columns[role].dictionary_encode(null_encoding="encode")
        labels, codes = as_text(encoded.dictionary), to_numpy(encoded.indices)
        if (blank := is_blank(labels)).any():
            raise batch.error(blank[codes], role, f"the {role} is missing. Fill it in or remove the row.")
        self._waiting.append((labels, codes))
        self._n_waiting += len(codes)
        if self._n_waiting > 16 * len(self._labels) + 2**20:
            self._merge()

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted ids, and each row's index among them."""
        self._merge()
        ids, ranks = sort_ids(self._labels.to_pylist())
        return ids, ranks[self._codes.finish()]

    def _merge(self) -> None:
        # Known labels come first, so they keep their codes.
        merged = pa.concat_arrays(
            [self._labels, *(labels for labels, _ in self._waiting)]
        ).dictionary_encode()
        lookup = to_numpy(merged.indices)[len(self._labels) :]
        for labels, codes in self._waiting:
            self._codes.add(lookup[codes])
            lookup = lookup[len(labels) :]
        self._labels, self._waiting, self._n_waiting = merged.dictionary, [], 0


class _Rows:
    """Collects the rows that have a rating, and counts the others."""

    def __init__(self, rating_scale: tuple[float, float] | None, month_first: bool) -> None:
        self.users, self.items, self.times = _Ids(), _Ids(), Times(month_first)
        self.values = Growing(np.float64)
        self.n_empty = self.n_off_scale = self.n_comments = 0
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
        self.values.add(values[kept])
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
