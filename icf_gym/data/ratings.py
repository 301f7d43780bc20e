"""`Ratings`: an immutable, sparse table of who rated what."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from icf_gym.data.catalogue import Catalogue, Immutable, ItemDetails
from icf_gym.data.declared import EVERY_ROW, as_written, time_remedies
from icf_gym.data.features import Features
from icf_gym.data.ids import index_by_label, sort_ids
from icf_gym.data.pairs import one_row_per_pair
from icf_gym.data.scale import CHUNK, Scale, count_levels, quartile_threshold
from icf_gym.errors import InputError, Remedy, check_number

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

_FEWEST_HITS = 0.02


@dataclass(frozen=True)
class Reading:
    """How a source was read."""

    layout: str = ""
    columns: dict[str, str | int] = field(default_factory=dict)
    repeated_pairs: int = 0
    empty_ratings: int = 0
    off_scale: int = 0
    comment_lines: int = 0
    time_problem: str = ""
    """Why the source's times can't be used. It becomes an error once something needs them."""
    missing_ids: int = 0
    keep: str = "latest"
    has_named_columns: bool = False
    """Whether `columns` is what the keyword of that name takes."""
    threshold_is_given: bool = False
    returns: int = 0
    time_columns: list[str] = field(default_factory=list)
    """The columns that could each be the time, if there are several."""
    keywords: dict[str, Any] = field(default_factory=dict)
    """Those of `load_ratings` that read further rows of the same log in the same way, fit for JSON."""
    notices: list[str] = field(default_factory=list)
    """What was said while reading, such as which encoding was chosen."""

    def merged(self) -> str:
        """The rows that share their user and item with another, in words. They aren't skipped."""
        if not self.repeated_pairs:
            return ""
        return (
            f"rows that repeat a user and item: {self.repeated_pairs:,} (a pair's rating is its {self.keep})"
        )

    def skipped(self) -> list[str]:
        """The rows that were left out, in words."""
        counts = {
            "rows with an empty rating": self.empty_ratings,
            "rows with no user or no item": self.missing_ids,
            "returns, cancellations and what they cancel": self.returns,
            "ratings off the scale": self.off_scale,
            "comment or title lines": self.comment_lines,
        }
        return [f"{kind}: {count:,}" for kind, count in counts.items() if count]


@dataclass(frozen=True, eq=False, repr=False)
class Ratings(Immutable):
    """Ratings in compressed rows: user `u` owns the slice `indptr[u]:indptr[u + 1]`, sorted by item.

    Make one with `icf_gym.load_ratings`.
    """

    name: str
    user_ids: np.ndarray
    catalogue: Catalogue
    scale: Scale
    indptr: np.ndarray
    item_indices: np.ndarray
    values: np.ndarray
    timestamps: np.ndarray | None
    """Seconds since 1970, NaN where a row has none."""
    reading: Reading = field(default_factory=Reading)
    repeats: dict[str, np.ndarray] | None = None
    """The four arrays of `events`, if any pair has several."""
    listed: Mapping[str, ItemDetails] = field(default_factory=dict)
    """Every item of the table given as `items=`, rated or not."""
    user_features: Features = field(default_factory=Features)
    item_features: Features = field(default_factory=Features)
    """Both are by id, and no part of the `fingerprint`."""

    def __post_init__(self) -> None:
        for array in (self.user_ids, *self.arrays().values()):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Ratings {self.name}: {len(self):,} by {self.n_users:,} users of {self.n_items:,} items>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ratings) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.catalogue)

    @property
    def item_ids(self) -> np.ndarray:
        return self.catalogue.ids

    @property
    def user_indices(self) -> np.ndarray:
        """The user of each rating, as int32. It is as long as the ratings, so it isn't kept."""
        return np.repeat(np.arange(self.n_users, dtype=np.int32), self.user_counts)

    @property
    def events(self) -> Ratings:
        """Every distinct event, in the same form. A pair then has a row for each time that it came up."""
        return self if self.repeats is None else self._events

    @cached_property
    def _events(self) -> Ratings:
        arrays: Any = self.repeats
        return replace(self, repeats=None, **arrays)

    @cached_property
    def last_time(self) -> float | None:
        """That of the latest event, or None if that can't be known."""
        times = self.events.timestamps
        latest = np.nan if times is None or not len(times) else times.max()
        return None if np.isnan(latest) else float(latest)

    @cached_property
    def user_index(self) -> dict[str, int]:
        """Each user's id, as text, to their row."""
        return index_by_label(self.user_ids)

    @cached_property
    def user_counts(self) -> np.ndarray:
        return np.diff(self.indptr)

    @cached_property
    def item_counts(self) -> np.ndarray:
        return self._count_items(liked_only=False)

    @cached_property
    def item_likes(self) -> np.ndarray:
        return self._count_items(liked_only=True)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that can move a score: ids, ratings, times, genres and the scale."""
        described = [self.user_ids.tolist(), self.item_ids.tolist(), self.catalogue.genres, vars(self.scale)]
        digest = xxhash.xxh3_128(json.dumps(described).encode())
        for array in self.arrays().values():
            digest.update(array.data)
        return digest.hexdigest()

    def with_hit_threshold(self, hit_threshold: float | None) -> Ratings:
        if hit_threshold is None:
            return self
        check_number("hit_threshold", hit_threshold, self.scale.low, self.scale.high)
        scale = replace(self.scale, hit_threshold=float(hit_threshold))
        return replace(self, scale=scale, reading=replace(self.reading, threshold_is_given=True))

    def with_listed_items(self) -> Ratings:
        """These ratings, on a catalogue that also has the items that are only in the `items=` table."""
        labels = list(dict.fromkeys([*self.catalogue.index, *self.listed]))
        if len(labels) == self.n_items:
            return self
        ids, places = sort_ids(labels)
        repeats = self.repeats and self.events.renumbered(places)
        catalogue = Catalogue.describe(ids, self.listed)
        return replace(self, catalogue=catalogue, repeats=repeats, **self.renumbered(places))

    def check_threshold(self) -> None:
        """Refuse a hit threshold that came from the scale, and that almost no rating reaches."""
        if self.reading.threshold_is_given:
            return
        n_hits = self.item_likes.sum()
        if n_hits >= _FEWEST_HITS * len(self):
            return
        levels, counts = count_levels(self.values)
        if n_hits and len(levels) <= 2:  # rare clicks leave no other threshold to choose
            return
        quartile = quartile_threshold(levels, counts)
        raise InputError(
            f"Only {n_hits:,} of the {len(self):,} ratings in {self.name} reach the hit threshold of "
            f"{self.scale.hit_threshold:g}, which comes from the scale.",
            Remedy("To make about a quarter hits", hit_threshold=as_written(quartile)),
            Remedy(EVERY_ROW, hit_threshold=as_written(self.scale.low)),
            Remedy("If that is meant", hit_threshold=as_written(self.scale.hit_threshold)),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"indptr": self.indptr, "item_indices": self.item_indices, "values": self.values}
        return arrays if self.timestamps is None else {**arrays, "timestamps": self.timestamps}

    def to_frame(self) -> "pd.DataFrame":
        """One row per rating: user, item, rating, and timestamp if there is one."""
        import pandas as pd

        users = np.repeat(self.user_ids, self.user_counts)
        columns = {"user": users, "item": self.item_ids[self.item_indices], "rating": self.values}
        if self.timestamps is not None:
            are_whole = (self.timestamps % 1 == 0).all()
            columns["timestamp"] = self.timestamps.astype(np.int64) if are_whole else self.timestamps
        return pd.DataFrame(columns)

    def matrix(self, values: np.ndarray | None = None) -> "csr_array":
        """Users x items, holding the ratings or one of `values` for each. A stored 0 is a rating."""
        from scipy.sparse import csr_array

        # With 64-bit row pointers SciPy would copy the item indices to match.
        parts = (self.values if values is None else values, self.item_indices, self.indptr.astype(np.int32))
        return csr_array(parts, shape=(self.n_users, self.n_items))

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`function` of every rating as float32, worked out in bounded memory."""
        results = np.empty(len(self), np.float32)
        for start in range(0, len(self), CHUNK):
            results[start : start + CHUNK] = function(self.values[start : start + CHUNK])
        return results

    def entries(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every rating by `users`: its owner's place in `users`, and its place in the arrays."""
        if len(users) == 1:  # as on each reset of a single environment
            places = np.arange(self.indptr[users[0]], self.indptr[users[0] + 1])
            return np.zeros(len(places), np.intp), places
        counts = self.user_counts[users]
        owners = np.repeat(np.arange(len(users)), counts)
        first = self.indptr[users] - (np.cumsum(counts) - counts)
        return owners, first[owners] + np.arange(len(owners))

    def of_users(self, users: np.ndarray) -> Ratings:
        """A copy with only the users in these rows, over the same catalogue."""
        kept = np.zeros(self.n_users, bool)
        kept[users] = True
        indptr = np.concatenate([[0], np.cumsum(self.user_counts[kept])])
        repeats = self.repeats and self.events.of_users(users).arrays()
        part = self._part(kept, indptr, np.repeat(kept, self.user_counts), repeats)
        return replace(part, user_features=self.user_features.of(part.user_ids))

    def without_items(self, withheld: np.ndarray) -> Ratings:
        """These ratings, but for those of the items in this mask. The users and the catalogue stay."""
        if not withheld.any():
            return self
        repeats = self.repeats and self.events.without_items(withheld).arrays()
        return self._where(~withheld[self.item_indices], repeats)

    def between(self, start: float, stop: float) -> Ratings:
        """The ratings by the events from `start` until before `stop`. The users and the catalogue stay."""
        times = self.events.complete_timestamps("A period")
        events = self.events._where((times >= start) & (times < stop))
        users = events.user_indices
        if not np.any((np.diff(users) == 0) & (np.diff(events.item_indices) == 0)):
            return events
        values = events.values.copy()  # a mean is written into it
        keep = self.reading.keep
        rows = one_row_per_pair(self.name, users, events.item_indices, values, events.timestamps, "", keep)
        indptr = np.searchsorted(users[rows], np.arange(self.n_users + 1))
        return replace(events, values=values)._part(slice(None), indptr, rows, events.arrays())

    def blocks(self, size: int = 1 << 21) -> Iterator[Ratings]:
        """Views of consecutive users with about `size` ratings each, for work in bounded memory."""
        start = 0
        while start < self.n_users:
            stop = min(int(np.searchsorted(self.indptr, self.indptr[start] + size)), self.n_users)
            bounds = self.indptr[start : stop + 1]
            yield self._part(slice(start, stop), bounds - bounds[0], slice(bounds[0], bounds[-1]))
            start = stop

    def complete_timestamps(self, purpose: str) -> np.ndarray:
        """The time of every rating, or an error saying that `purpose` needs them."""
        if self.timestamps is None:
            cause = self.reading.time_problem or f"{self.name} has none. Add a column named timestamp."
            remedies = time_remedies(self.reading.columns, self.reading.time_columns)
            raise InputError(f"{purpose} needs timestamps, but {cause}", *remedies)
        if missing := np.count_nonzero(np.isnan(self.timestamps)):
            raise InputError(
                f"{purpose} needs timestamps, but {missing:,} ratings in {self.name} have none. "
                "Fill them in or remove those rows."
            )
        return self.timestamps

    def renumbered(self, places: np.ndarray) -> dict[str, Any]:
        """The arrays, with item `i` as item `places[i]`. One id that is text makes all sort as text."""
        items = places[self.item_indices]
        if (np.diff(places[: self.n_items]) > 0).all():
            return self.arrays() | {"item_indices": items}
        order = np.lexsort((items, self.user_indices))
        return self._part(slice(None), self.indptr, order).arrays() | {"item_indices": items[order]}

    def _where(self, kept: np.ndarray, repeats: Any = None) -> Ratings:
        return self._part(slice(None), np.concatenate([[0], np.cumsum(kept)])[self.indptr], kept, repeats)

    def _part(self, users: Any, indptr: np.ndarray, entries: Any, repeats: Any = None) -> Ratings:
        return replace(
            self,
            repeats=repeats,
            user_ids=self.user_ids[users],
            indptr=indptr,
            item_indices=self.item_indices[entries],
            values=self.values[entries],
            timestamps=None if self.timestamps is None else self.timestamps[entries],
        )

    def _count_items(self, liked_only: bool) -> np.ndarray:
        counts = np.zeros(self.n_items, np.int64)
        for block in self.blocks():
            items = block.item_indices[self.scale.is_hit(block.values)] if liked_only else block.item_indices
            counts += np.bincount(items, minlength=self.n_items)
        counts.flags.writeable = False
        return counts
