"""From a table's rows to `Ratings`: sort the ids, settle repeated pairs and find the scale."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.catalogue import Catalogue, ItemDetails
from icf_gym.data.declared import (
    CANCEL,
    EVERY_ROW,
    Declared,
    columns_remedy,
    scale_remedy,
    time_remedies,
    values_remedy,
)
from icf_gym.data.ids import are_integers, sort_ids, without_float_ending
from icf_gym.data.limits import MAX_ITEMS, MAX_RATINGS, check_limit
from icf_gym.data.pairs import cancelled, distinct_events, one_row_per_pair
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.data.readers import doubts
from icf_gym.data.readers.cells import as_numbers, as_text, distinct_cells, has_no_value, is_blank, matches
from icf_gym.data.readers.columns import is_opinion
from icf_gym.data.readers.table import Batch, Growing, Table
from icf_gym.data.readers.times import Times
from icf_gym.data.scale import Scale
from icf_gym.errors import InputError, Remedy, listing


def assemble(name: str, table: Table, declared: Declared) -> Ratings:
    time_columns = [str(column) for role, column in table.columns.items() if role.startswith("timestamp ")]
    columns = {role: column for role, column in table.columns.items() if not role.startswith("timestamp ")}
    table = table._replace(columns=columns)
    rows = _Rows(table, declared)
    if time_columns:
        rows.times.problem = f"the time could be any of {listing(map(repr, time_columns))}."
    for batch in table.batches:
        rows.add(batch)
        check_limit(name, len(rows.values), MAX_RATINGS, "ratings")
    are_many_off_scale = rows.n_off_scale > doubts.most_that_are_few(len(rows.values))
    is_damaged_known_set = declared.is_known_set and are_many_off_scale
    if declared.rating_scale and rows.n_off_scale and (is_damaged_known_set or not len(rows.values)):
        low, high = declared.rating_scale
        raise InputError(
            f"{name} has {rows.n_off_scale:,} ratings outside {low:g} to {high:g}.",
            scale_remedy("If they are right", min(rows.extremes), max(rows.extremes)),
        )
    dropped = rows.users.missing() | rows.items.missing()
    n_nameless = int(dropped.sum())
    values, times = rows.values.finish(), rows.times.finish()
    if CANCEL in (declared.values or {}).values():
        dropped |= cancelled(rows.users.codes, rows.items.codes, values, times)
    n_cancelled = int(dropped.sum()) - n_nameless
    named = ~dropped if dropped.any() else slice(None)  # a slice spares copying each column
    del dropped
    values = values[named]
    if not len(values):
        raise InputError(f"{name} has no ratings. It needs rows with a user, an item and a rating.")
    item_ids, items = rows.items.finish(named)
    check_limit(name, len(item_ids), MAX_ITEMS, "items")
    user_ids, users = rows.users.finish(named)
    times = None if times is None else times[named]
    n_rows = len(values)
    is_own = table.published is None
    doubts.check_no_total(name, user_ids, users)
    if is_own and columns["user"] == 0 and declared.columns is None:
        doubts.check_positions(name, table, user_ids, len(item_ids), n_rows)
    if is_own and not declared.layout_is_given:
        doubts.check_single_items(name, table, item_ids)
    scale = Scale.between(*doubts.rating_range(name, values, table, declared, rows.extremes))

    # In a log of actions, a later view or an unclicked impression takes nothing back.
    column = columns.get("rating")
    is_action = declared.layout == "rows" and isinstance(column, str) and not is_opinion(column)
    is_log = declared.values or (is_action and is_own and set(rows.extremes) <= {0, 1})
    keep = declared.keep or ("highest" if is_log else None)
    as_given = values.copy() if keep == "mean" else values
    remedies = time_remedies(columns, time_columns)
    kept = one_row_per_pair(name, users, items, values, times, rows.times.problem, keep, remedies)
    starts = np.arange(len(user_ids) + 1, dtype=np.int32)
    indptr = np.searchsorted(users[kept], starts)
    repeats = None
    if times is not None and len(kept) < n_rows:
        events = distinct_events(users, items, as_given, times)
        if len(events) > len(kept):
            repeats = {
                "indptr": np.searchsorted(users[events], starts),
                "item_indices": items[events],
                "values": as_given[events],
                "timestamps": times[events],
            }
    # One column at a time, so that only one is ever held twice.
    del users, as_given
    items = items[kept]
    values = values[kept]
    reading = Reading(
        layout=table.layout,
        columns=columns,
        repeated_pairs=n_rows - len(kept),
        empty_ratings=rows.n_empty,
        off_scale=rows.n_off_scale,
        comment_lines=rows.n_comments,
        time_problem=rows.times.problem,
        missing_ids=n_nameless,
        keep=keep or "latest",
        has_named_columns=declared.layout == "rows" and is_own,
        returns=rows.n_returns + n_cancelled,
        time_columns=time_columns,
    )
    catalogue = Catalogue.describe(item_ids, table.details or rows.titles())
    timestamps = None if times is None else times[kept]
    ratings = Ratings(name, user_ids, catalogue, scale, indptr, items, values, timestamps, reading, repeats)
    return replace(ratings, user_features=table.user_features)


class _Ids:
    """Collects an id column as codes into the distinct labels, which are merged whenever many are waiting."""

    def __init__(self) -> None:
        self._labels, self._growing = pa.array([], pa.string()), Growing(np.int32)
        self._waiting: list[tuple[pa.Array, np.ndarray]] = []
        self._n_waiting = 0

    def add(self, column: pa.Array) -> None:
        encoded = column.dictionary_encode(null_encoding="encode")
        codes = np.asarray(encoded.indices)
        self._waiting.append((as_text(encoded.dictionary), codes))
        self._n_waiting += len(codes)
        if self._n_waiting > 16 * len(self._labels) + 2**20:
            self._merge()

    def missing(self) -> np.ndarray:
        """The rows with no id. NA or NULL may be someone's name, but not among numbers."""
        self._merge()
        self.codes = self._growing.finish()
        absent = has_no_value(self._labels)
        if absent.any() and not are_integers(self._labels.filter(~absent).to_pylist()):
            absent = is_blank(self._labels) | np.asarray(pc.equal(self._labels, "\\N"))
        return absent[self.codes] if absent.any() else np.zeros(len(self.codes), bool)

    def finish(self, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """The sorted ids of these rows, and each row's index among them. It follows `missing`."""
        labels, codes = self._labels, self.codes[rows]
        del self.codes
        if not isinstance(rows, slice):
            used = np.bincount(codes, minlength=len(labels)) > 0
            labels, codes = labels.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[codes]
        ids, ranks = sort_ids(labels.to_pylist())
        return ids, ranks[codes]

    def _merge(self) -> None:
        # Known labels come first, so they keep their codes.
        waiting = [labels for labels, _ in self._waiting]
        merged = pa.concat_arrays([self._labels, *waiting]).dictionary_encode()
        lookup = np.asarray(merged.indices)[len(self._labels) :]
        for labels, codes in self._waiting:
            self._growing.add(lookup[codes])
            lookup = lookup[len(labels) :]
        self._labels, self._waiting, self._n_waiting = merged.dictionary, [], 0


class _Rows:
    """Collects the rows that have a rating, and counts the others."""

    def __init__(self, table: Table, declared: Declared) -> None:
        self.users, self.items, self.times = _Ids(), _Ids(), Times(table.month_first)
        self.values = Growing(np.float64)
        self.n_empty = self.n_off_scale = self.n_comments = self.n_returns = 0
        self._titles: Counter[tuple[str, str]] = Counter()
        self.extremes: dict[float, str] = {}
        """Where each batch's lowest and highest rating stand."""
        self._table, self._declared = table, declared

    def add(self, batch: Batch) -> None:
        self.n_comments += batch.comment_lines
        values = _ratings(batch, self._table, self._declared)
        rated = ~np.isnan(values)
        if not rated.all():
            self.n_empty += int(np.count_nonzero(~batch.keep(~rated).blank_rows()))
        if "quantity" in batch.columns:
            text = as_text(batch.columns["quantity"])
            # Accountants write -3 as (3) or 3-.
            quantities = np.where(matches(text, r"^[-(].*\d|\d-$"), -1, as_numbers(text))
            is_return = quantities < 0 if "rating" in batch.columns else quantities <= 0
            is_return &= rated & (values != CANCEL)
            self.n_returns += int(is_return.sum())
            rated &= ~is_return
        if not rated.any():
            return
        for extreme in {np.nanmin(values), np.nanmax(values)} - self.extremes.keys():
            self.extremes[extreme] = batch.locate(int(np.argmax(values == extreme)))
        if self._declared.rating_scale:
            low, high = self._declared.rating_scale
            is_off_scale = rated & ((values < low) | (values > high)) & (values != CANCEL)
            self.n_off_scale += int(np.count_nonzero(is_off_scale))
            rated &= ~is_off_scale
        batch = batch.keep(rated)
        self.values.add(values[rated])
        self.users.add(batch.columns["user"])
        self.items.add(batch.columns["item"])
        if "timestamp" in batch.columns:
            self.times.add(batch)
        if "title" in batch.columns:
            items, titles = (as_text(batch.columns[role]).to_pylist() for role in ("item", "title"))
            self._titles.update(zip(items, titles, strict=True))

    def titles(self) -> dict[str, ItemDetails]:
        """Each item's commonest title in the rows."""
        rarest_first = sorted(self._titles, key=lambda pair: (self._titles[pair], pair))
        titles = {item: title for item, title in rarest_first if item and title}
        return dict(zip(without_float_ending(list(titles)), map(ItemDetails, titles.values()), strict=True))


def _ratings(batch: Batch, table: Table, declared: Declared) -> np.ndarray:
    """A batch's ratings, NaN where there is none. Rows with no rating column count as 1."""
    if "rating" not in batch.columns:
        return np.where(batch.blank_rows(), np.nan, 1.0)
    encoded = batch.columns["rating"].dictionary_encode(null_encoding="encode")
    labels, codes = encoded.dictionary, np.asarray(encoded.indices)
    # By way of text, so that a 32-bit 0.8 is 0.8.
    text = as_text(labels)
    lowered = pc.utf8_lower(text)
    truths = pc.if_else(pc.equal(lowered, "true"), "1", text)
    levels = as_numbers(pc.if_else(pc.equal(lowered, "false"), "0", truths))
    unrated = _positions(lowered, levels, declared.unrated) >= 0
    if declared.values:
        found = _positions(lowered, levels, list(declared.values))
        levels = np.array([*declared.values.values(), np.nan])[found]
    is_rating = ~np.isnan(levels) if declared.values else np.isfinite(levels)
    wrong = ~is_rating & ~has_no_value(text) & ~unrated
    if wrong.any():
        raise _not_a_rating(batch, wrong[codes], table, declared)
    levels = np.where(unrated, np.nan, levels)
    if labels.type in (pa.string(), pa.large_string()) and not declared.values:
        grouped = matches(text, r"^[1-9]\d{0,2},\d{3}$")
        has_comma = matches(text, ",")
        largest_plain = levels[~has_comma & (levels > 0)].max(initial=0)
        if grouped.any() and (grouped == has_comma).all() and largest_plain > 100:
            problem = "the comma in {} may mark thousands. Write plain numbers."
            raise batch.error(grouped[codes], "rating", problem)
    return levels[codes] + 0.0  # adding zero turns -0.0 into 0.0


def _positions(cells: pa.Array, numbers: np.ndarray, words: Sequence[str]) -> np.ndarray:
    """Where each cell stands in `words`, as text or as a number however it is written; or -1."""
    listed = pa.array(words, pa.string())
    found = np.array(pc.index_in(cells, listed).fill_null(-1))
    for at, number in enumerate(as_numbers(listed)):
        found[numbers == number] = at
    return found


def _not_a_rating(batch: Batch, wrong: np.ndarray, table: Table, declared: Declared) -> InputError:
    words = distinct_cells(batch.keep(wrong).columns["rating"])
    skipping = Remedy('If that means "not rated"', unrated=[*declared.unrated, *words[:10]])
    if declared.values:
        return batch.error(wrong, "rating", "the rating {} is not in values. Add it there.", skipping)
    column = table.columns["rating"]
    if declared.layout != "rows" or 2 * wrong.sum() < len(wrong):
        remedies = [skipping]
    elif isinstance(column, int) and all(word[:1].isdigit() for word in words):
        remedies = [columns_remedy("If it is a time", table.columns, rating=None, timestamp=column)]
    else:
        every_row = columns_remedy(EVERY_ROW, table.columns, rating=None)
        remedies = [values_remedy("To give each word a rating", words[:10]), every_row]
    return batch.error(wrong, "rating", "the rating {} is not a finite number.", *remedies)
