"""A returning user's past, as `info["past"]` gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.features import Features
from icf_gym.data.ratings import Ratings, Reading


@dataclass(frozen=True, eq=False)
class Past(Immutable):
    """One user's events before the cut, in order of item. An item taken three times is there three times."""

    items: np.ndarray
    """Actions."""
    ratings: np.ndarray
    times: np.ndarray
    """Seconds since 1970."""

    @classmethod
    def of(cls, events: Ratings, user: int) -> Past:
        assert events.timestamps is not None
        own = slice(events.indptr[user], events.indptr[user + 1])
        return cls(events.item_indices[own], events.values[own], events.timestamps[own])

    def counts(self) -> dict[int, int]:
        """How often the user took each item."""
        items, counts = np.unique(self.items, return_counts=True)
        return dict(zip(items.tolist(), counts.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.items)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Past):
            return False
        return all(np.array_equal(own, getattr(other, name)) for name, own in vars(self).items())


def past_ratings(pasts: Sequence[Past], like: Ratings) -> Ratings:
    """The pasts as ratings with a row for each, on the catalogue and the scale of `like`."""
    events = replace(
        like,
        user_ids=np.arange(len(pasts)),
        indptr=np.cumsum([0, *map(len, pasts)]),
        item_indices=np.concatenate([past.items for past in pasts]),
        values=np.concatenate([past.ratings for past in pasts]),
        timestamps=np.concatenate([past.times for past in pasts]),
        reading=Reading(keep=like.reading.keep),
        repeats=None,
        user_features=Features(),  # those of `like` are other people's
    )
    return events.between(-np.inf, np.inf)
