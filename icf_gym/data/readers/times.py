"""Times as people write them, to seconds since 1970. Times without a zone are taken as UTC."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from icf_gym.data.readers.cells import as_numbers, as_text, has_no_value, is_blank, matches
from icf_gym.data.readers.table import Batch, Growing

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NUMERIC_DATE = r"^(?P<first>\d{1,2})[/.\-] ?(?P<second>\d{1,2})[/.\-] ?(?P<year>\d{4}|\d{2})\b,?"


class Times:
    """Collects a time column. A date like 03/04/2020 can be read only once all the others are known."""

    def __init__(self, month_first: bool = False) -> None:
        self.problem = ""
        self._seconds = Growing(np.float64)
        self._undecided: list[tuple[int, np.ndarray, np.ndarray]] = []
        self._possible = {"month": True, "day": not month_first}
        self._example = ""
        self._has_numbers = False

    def add(self, batch: Batch) -> None:
        column = batch.columns["timestamp"]
        if pa.types.is_temporal(column.type) and not pa.types.is_time(column.type):
            self._seconds.add(_from_arrow(column))
        elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            self._seconds.add(self._from_epoch(np.asarray(column.cast(pa.float64(), safe=False))))
        elif not self.problem:
            self._seconds.add(self._from_text(batch, as_text(column)))

    def finish(self) -> np.ndarray | None:
        """All the times, or None if there are none or `problem` says why they can't be used."""
        times = self._seconds.finish()
        if self._undecided and not self.problem:
            self._settle_order(times)
        if self.problem or np.isnan(times).all():
            return None
        return self._unless_dates(times) if self._has_numbers and np.nanmax(times) < 1e8 else times

    def _unless_dates(self, times: np.ndarray) -> np.ndarray | None:
        """Numbers too small for epoch seconds may be a counter, which will do, or dates in disguise."""
        numbers, codes = np.unique(times, return_inverse=True)
        known = numbers[~np.isnan(numbers)]
        if known[0] >= 19000101 and _are_day_and_month(known % 10_000):
            dates = _parse(as_text(pa.array(numbers)))
            if np.isnan(dates).sum() == len(numbers) - len(known):
                return dates[codes]
        has_years = (abs(known % 10_000 - 2000) <= 100).all()
        if (has_years and _are_day_and_month(known // 10_000)) or _are_day_and_month(known // 100):
            doubt = "a day, month and year run together"
        elif known[0] >= 25_000 and known[-1] <= 60_000:
            doubt = "a spreadsheet's day numbers"
        else:
            return times
        self.problem = f"times such as {known[0]:.12g} could be {doubt}. Write them as 2020-12-31."
        return None

    def _from_text(self, batch: Batch, text: pa.Array) -> np.ndarray:
        if len(text) and text[0].as_py().isdigit():
            numbers = as_numbers(text)
            if not np.isnan(numbers).any():
                return self._from_epoch(numbers)
        encoded = text.dictionary_encode()
        labels, codes = encoded.dictionary, np.asarray(encoded.indices)
        month_first = self._from_epoch(as_numbers(labels))
        day_first = month_first.copy()
        missing = has_no_value(labels)
        if (are_dates := np.isnan(month_first) & ~missing).any():
            month_first[are_dates], day_first[are_dates] = _from_dates(labels.filter(are_dates))
        if (unreadable := are_dates & np.isnan(month_first) & np.isnan(day_first)).any():
            advice = "the time {} can't be read. Write times as epoch seconds or as 2020-12-31."
            self.problem = str(batch.error(unreadable[codes], "timestamp", advice))
        if (differ := are_dates & (month_first != day_first)).any():
            self._possible["month"] &= not np.isnan(month_first[differ]).any()
            self._possible["day"] &= not np.isnan(day_first[differ]).any()
            self._undecided.append((len(self._seconds), day_first, codes))
            self._example = self._example or str(batch.error(differ[codes], "timestamp", "dates such as {}"))
        return month_first[codes]

    def _from_epoch(self, numbers: np.ndarray) -> np.ndarray:
        """A count past the year 5000 in one unit is in the next finer one. Joined logs may mix them."""
        seconds = np.where(np.isfinite(numbers), numbers, np.nan)
        self._has_numbers = self._has_numbers or not np.isnan(seconds).all()
        for unit in list(_PER_SECOND.values())[1:]:
            if not (is_finer := np.abs(seconds) >= 1e11).any():
                break
            seconds[is_finer] = numbers[is_finer] / unit
        return seconds

    def _settle_order(self, times: np.ndarray) -> None:
        if self._possible["month"] == self._possible["day"]:
            doubt = "could be day-first or" if self._possible["day"] else "mix day-first and"
            self.problem = f"{self._example} {doubt} month-first. Write them as 2020-12-31."
        elif self._possible["day"]:
            for start, day_first, codes in self._undecided:
                times[start : start + len(codes)] = day_first[codes]


def _from_arrow(column: pa.Array) -> np.ndarray:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks, per_second = column.cast(pa.int64()), _PER_SECOND[column.type.unit]
    whole, part = np.divmod(np.asarray(ticks.fill_null(0)), per_second)
    return np.where(np.asarray(ticks.is_null()), np.nan, whole + part / per_second)


def _are_day_and_month(numbers: np.ndarray) -> bool:
    """Whether each is a day and a month of two digits each, in either order."""
    smaller, larger = np.sort(np.divmod(numbers, 100), axis=0)
    return bool(((smaller >= 1) & (smaller <= 12) & (larger <= 31)).all())


def _from_dates(labels: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Dates read month-first and day-first; NaN where a reading is impossible."""
    is_numeric = matches(labels, _NUMERIC_DATE)
    if not is_numeric.any():
        return (_parse(labels),) * 2
    # Two-digit years pivot at 69, as in POSIX.
    labels = pc.replace_substring_regex(labels, r"^(\d\d?\D+\d\d?\D+)(69|[7-9]\d)\b", r"\119\2")
    labels = pc.replace_substring_regex(labels, r"^(\d\d?\D+\d\d?\D+)(\d\d)\b", r"\120\2")
    parts = pc.extract_regex(labels, _NUMERIC_DATE)
    readings = []
    for month, iso in (("first", r"\3-\1-\2"), ("second", r"\3-\2-\1")):
        possible = pc.less_equal(pc.struct_field(parts, month).cast(pa.int8()), 12).fill_null(True)
        rewritten = pc.replace_substring_regex(labels, _NUMERIC_DATE, iso)
        readings.append(_parse(pc.if_else(possible, rewritten, "")))
    return readings[0], readings[1]


def _parse(labels: pa.Array) -> np.ndarray:
    # pandas would date a bare clock time, or the word "now", today.
    labels = pc.if_else(pc.match_substring_regex(labels, r"\d{4}|[A-Za-z]{3}.*\d\d"), labels, "")
    text, seconds = labels.to_pandas(), np.full(len(labels), np.nan)
    for spelling in ("ISO8601", "mixed"):  # the second reads month names, a hundred times slower
        if (left := np.isnan(seconds) & ~is_blank(labels)).any():
            with warnings.catch_warnings(action="ignore"):
                parsed = pd.to_datetime(text[left], format=spelling, utc=True, errors="coerce")
            seconds[left] = _from_arrow(pa.array(parsed))
    return seconds
