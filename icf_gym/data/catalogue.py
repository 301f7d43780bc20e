"""The items that can be recommended, in action order."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import xxhash

from icf_gym.data.ids import id_array, index_by_label

if TYPE_CHECKING:
    import pandas as pd

_NOT_GENRES = {"", "unknown", "(no genres listed)"}


class ItemDetails(NamedTuple):
    title: str
    genres: Sequence[str] = ()


class Immutable:
    """Copies to itself. Gymnasium deep-copies keywords, and agents are copied for every run."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue(Immutable):
    ids: np.ndarray
    titles: tuple[str, ...]
    genres: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        self.ids.flags.writeable = False

    @classmethod
    def describe(cls, ids: np.ndarray, details: Mapping[str, ItemDetails]) -> Catalogue:
        """The items with these ids. One without details has its id as its title."""
        labels = [str(item) for item in ids.tolist()]
        found = [details.get(label, ItemDetails(label)) for label in labels]
        titles = (item.title.strip() or label for item, label in zip(found, labels, strict=True))
        # A genre is one genre in any letter case, under its most common spelling.
        counts = Counter(name for item in found for name in item.genres)
        spelling = {name.lower(): name for name, _ in reversed(counts.most_common())}
        keys = (set(map(str.lower, item.genres)) - _NOT_GENRES for item in found)
        genres = (sorted(spelling[key] for key in own) for own in keys)
        return cls(ids, tuple(titles), tuple(map(tuple, genres)))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each id, as text, to its action."""
        return index_by_label(self.ids)

    @cached_property
    def fingerprint(self) -> str:
        return xxhash.xxh3_128_hexdigest(json.dumps(self.ids.tolist()).encode())

    @cached_property
    def genre_names(self) -> tuple[str, ...]:
        return tuple(sorted({name for names in self.genres for name in names}))

    def genre_flags(self) -> np.ndarray:
        """Items x `genre_names`, True where the item has the genre."""
        column = {name: index for index, name in enumerate(self.genre_names)}
        flags = np.zeros((len(self), len(column)), bool)
        for item, names in enumerate(self.genres):
            flags[item, [column[name] for name in names]] = True
        return flags

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"item": self.ids, "title": self.titles, "genres": self.genres})

    def to_json(self) -> dict[str, Any]:
        return {"ids": self.ids.tolist(), "titles": self.titles, "genres": self.genres}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Catalogue:
        return cls(id_array(stored["ids"]), tuple(stored["titles"]), tuple(map(tuple, stored["genres"])))
