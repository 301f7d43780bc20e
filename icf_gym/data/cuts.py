"""Cutting the events at a time."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real
from typing import Any

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError, Remedy

USUAL_CUT = 0.8
_BY_USER = Remedy("To split by user instead", split="random", cut=None)


class Moment(float):
    """A time in the data's own seconds, which is never taken for a share."""


def checked_time(name: str, given: Any) -> Any:
    """A keyword's share, time or date, as a plain number or as text."""
    if given is None or isinstance(given, Moment):
        return given
    if isinstance(given, Real) and not isinstance(given, bool) and 0 < float(given) < math.inf:
        return float(given)
    if isinstance(given, str | date | np.datetime64):
        with suppress(ValueError):
            datetime.fromisoformat(str(given))
            return str(given)
    raise InputError(f"{name} must be a date such as '2024-10-01', or a share such as 0.8; not {given!r}.")


def moment_of(given: Any, ratings: Ratings) -> Moment:
    """When a `checked_time` is. A date with no zone is in UTC, as the data's are."""
    if isinstance(given, str):
        when = datetime.fromisoformat(given)
        return Moment(when.replace(tzinfo=when.tzinfo or UTC).timestamp())
    if isinstance(given, Moment) or given >= 1:
        return Moment(given)
    times = times_of(ratings)
    n_before = int(given * len(times))
    return Moment(np.partition(times, n_before)[n_before])


def successive_cuts(ratings: Ratings, first: float, end: float, n_cuts: int) -> list[Moment]:
    """Times from `first` to `end` that part the events between them into `n_cuts` like shares."""
    times = times_of(ratings)
    times = times[(times >= first) & (times < end)]
    inner = np.quantile(times, np.arange(1, n_cuts) / n_cuts, method="higher")
    cuts = [first, *inner.tolist(), end]
    if len(set(cuts)) < len(cuts):
        raise InputError(
            f"Too few different times follow the cut to make {n_cuts} periods of them.",
            Remedy("To test on one", splits=1),
        )
    return list(map(Moment, cuts))


def times_of(ratings: Ratings) -> np.ndarray:
    """The time of every event."""
    try:
        return ratings.events.complete_timestamps("A split by time")
    except InputError as error:
        raise InputError(error.cause, *error.remedies, _BY_USER) from None


def check_cut(ratings: Ratings, cut: float, end: float) -> None:
    """Refuse a cut with no events on one of its sides."""
    times = times_of(ratings)
    first, last = times.min(), times.max()
    if first == last:
        cause = f"All the events in {ratings.name} have the same time, so no cut can part them."
        raise InputError(cause, _BY_USER)
    if first < cut and np.any((times >= cut) & (times < end)):
        return
    working = USUAL_CUT if moment_of(USUAL_CUT, ratings) > first else as_date(times[times > first].min())
    changes = {"cut": working} if end == math.inf else {"cut": working, "until": None}
    side = "before" if cut <= first else "to test on after"
    raise InputError(
        f"{ratings.name} has no events {side} the cut at {as_date(cut)}. "
        f"They run from {as_date(first)} to {as_date(last)}.",
        Remedy("To cut within them", **changes),
    )


def as_date(time: float) -> str:
    """A time as `cut` takes it, without the hours where it has none."""
    try:
        return datetime.fromtimestamp(time, UTC).replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
    except ValueError, OverflowError, OSError:  # too far out for a date
        return f"{time:.0f}"
