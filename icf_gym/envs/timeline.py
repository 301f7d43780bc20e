"""The split by time: agents learn from the past, and what users did afterwards answers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.data.cuts import USUAL_CUT, Moment, as_date, check_cut, moment_of, times_of
from icf_gym.data.ratings import Ratings
from icf_gym.data.splits import Split, SplitRule
from icf_gym.errors import InputError, Remedy

DEFAULTS: dict[str, Any] = {"cut": USUAL_CUT, "min_ratings": 1, "test_users": 1000, "horizon": 20}
_FEWEST_REPEATS = 0.01  # the share of events that must repeat a pair for offer_again to be on


@dataclass(frozen=True, eq=False)
class Timeline:
    """The ratings on either side of a cut. Both have a row for every user, and the whole catalogue."""

    cut: Moment
    end: float
    past: Ratings
    later: Ratings

    @classmethod
    def of(cls, ratings: Ratings, rule: SplitRule) -> Timeline:
        """With no test users, as in a task's own environments, all the events may be in the past."""
        cut = moment_of(rule.cut, ratings)
        end = math.inf if rule.until is None else moment_of(rule.until, ratings)
        if rule.test_users or not isinstance(rule.cut, Moment):
            check_cut(ratings, cut, end)
        return cls(cut, end, ratings.between(-math.inf, cut), ratings.between(cut, end))

    @classmethod
    def within(cls, past: Ratings) -> Timeline:
        """The past, cut again: where training and tuning take place."""
        times = times_of(past)
        if times.min() == times.max():
            raise InputError(
                "All the events before the cut have one time, so training can't cut them again. "
                "Use a later cut, or an agent that doesn't train in an environment."
            )
        cut = Moment(max(moment_of(USUAL_CUT, past), times[times > times.min()].min()))
        return cls(cut, math.inf, past.between(-math.inf, cut), past.between(cut, math.inf))

    def eligible(self, min_ratings: int) -> np.ndarray:
        """The rows of the users with events on this many items from the cut on."""
        return np.flatnonzero(self.later.user_counts >= max(1, min_ratings))

    def split(self, rule: SplitRule) -> Split:
        eligible = self.eligible(rule.min_ratings)
        n_test, n_validation = rule.sizes(len(eligible))
        if rule.test_users and not len(eligible):
            raise InputError(
                f"Nobody has events on {rule.min_ratings} items after the cut at {as_date(self.cut)}.",
                Remedy("To test on everyone who has any", min_ratings=1),
            )
        order = np.random.RandomState(rule.split_seed).permutation(eligible)
        validation = order[n_test : n_test + n_validation]
        return Split(order[:n_test], validation, np.flatnonzero(self.past.user_counts))


def offers_again(past: Ratings) -> bool:
    """Whether people take items again often enough for that to be part of the task."""
    n_events = len(past.events)
    return n_events - len(past) >= _FEWEST_REPEATS * n_events
