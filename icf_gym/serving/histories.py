"""Customers' pasts: looked up in a log, or given with a request."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.declared import Declared
from icf_gym.data.ids import positions
from icf_gym.data.load import load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.envs.past import Past
from icf_gym.errors import InputError, listing
from icf_gym.keywords import ReadingKeywords
from icf_gym.serving.requests import Reader, is_collection

NO_PAST = Past(np.zeros(0, np.int32), np.zeros(0), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Log:
    """Ratings in which to look customers up, whose items need not be those of the `catalogue`."""

    ratings: Ratings
    catalogue: Catalogue
    now: float
    """The time of an event that has none."""

    @cached_property
    def actions(self) -> np.ndarray:
        """Each of the log's items in the catalogue, or -1."""
        if self.ratings.catalogue is self.catalogue:
            return np.arange(len(self.catalogue))
        return positions(self.catalogue.index, self.ratings.item_ids.tolist())

    def pasts(self, users: Iterable[Any]) -> list[Past]:
        """An unknown user has none."""
        return [NO_PAST if row < 0 else self._past(row) for row in positions(self.ratings.user_index, users)]

    def _past(self, row: int) -> Past:
        events = self.ratings.events
        own = slice(events.indptr[row], events.indptr[row + 1])
        items = self.actions[events.item_indices[own]]
        times = np.full(len(items), np.nan) if events.timestamps is None else events.timestamps[own]
        return _known_part(items, events.values[own], np.where(np.isnan(times), self.now, times))


class HistoryReader(Reader):
    """Reads pasts and whole logs too."""

    def log(self, source: Any, **reading: Any) -> Log:
        if not isinstance(source, Ratings):
            reading = self._keywords(source) | reading
        ratings = load_ratings(source, **reading)
        if ratings.scale.low < self.scale.low or ratings.scale.high > self.scale.high:
            raise InputError(
                f"{ratings.name} has ratings from {ratings.scale.low:g} to {ratings.scale.high:g}, but the "
                f"agent knows {self.scale.low:g} to {self.scale.high:g}. Give a log like its own."
            )
        log = Log(ratings, self.catalogue, self.terms.now)
        if log.actions.max() < 0:
            raise InputError(
                f"None of the items in {ratings.name} is known: {listing(ratings.item_ids, 3)}. "
                f"Use a log with the agent's own ids, such as {listing(self.catalogue.ids, 3)}."
            )
        return log

    def past(self, history: Any) -> Past:
        """From one person's items taken, their ratings by item, or their rows of the log."""
        if history is None:
            return NO_PAST
        if isinstance(history, pd.DataFrame):
            by_user = self.by_user(history)
            if len(by_user) > 1:
                raise InputError(
                    f"history has rows of {len(by_user):,} users. Give one user's, or use "
                    "recommend_many(histories=...)."
                )
            return next(iter(by_user.values()), NO_PAST)
        history = self._column_as_list(history)
        if hasattr(history, "items"):
            pairs = list(history.items())
            ids = [item for item, _ in pairs]
            ratings = self._ratings(ids, [rating for _, rating in pairs])
        elif is_collection(history):
            ids = list(history)
            ratings = np.full(len(ids), self.scale.high)
        else:
            raise InputError(f"history must list items, or be rows of the log; not {history!r:.80}.")
        items = np.where(np.isnan(ratings), -1, positions(self.catalogue.index, ids))
        return _known_part(items, ratings, self.terms.now + np.arange(len(ids)))  # just now, in this order

    def by_user(self, rows: pd.DataFrame) -> dict[Any, Past]:
        from icf_gym.data.readers.source import read_object  # which, unlike load_ratings, prints nothing

        if rows.empty:
            return {}
        keywords = self._keywords(rows)
        user_column = keywords.get("columns", {}).get("user")
        if user_column is not None and user_column not in rows:
            rows = rows.assign(**{user_column: 0})
        ratings = read_object(rows, Declared.of(ReadingKeywords(**keywords)))
        users = ratings.user_ids.tolist()
        return dict(zip(users, Log(ratings, self.catalogue, self.terms.now).pasts(users), strict=True))

    def _keywords(self, source: Any) -> dict[str, Any]:
        keywords = dict(self.terms.reading)
        if isinstance(source, pd.DataFrame):
            if keywords.get("columns", {}).get("item") not in source:  # not the log's own form
                keywords = {"keep": keywords.get("keep")}
            keywords["rating_scale"] = self.scale.low, self.scale.high  # a few rows can't show it
        return keywords


def _known_part(items: np.ndarray, ratings: np.ndarray, times: np.ndarray) -> Past:
    order = np.argsort(items, kind="stable")
    order = order[items[order] >= 0]
    return Past(items[order].astype(np.int32), ratings[order], times[order])
