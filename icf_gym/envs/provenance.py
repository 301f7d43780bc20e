"""Which users something was trained on, so that it is never tested on them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.cuts import as_date
from icf_gym.data.ids import id_array, index_by_label, positions
from icf_gym.data.ratings import Ratings
from icf_gym.data.splits import SplitRule
from icf_gym.envs.scenario import Scenario
from icf_gym.errors import InputError

METADATA_KEY = "icf_gym_trained_on"  # in a Minari data set
RECORDS: list[dict[int, Scenario]] = []
"""For each training under way, the scenarios that environments have served, by id."""


def note_served(scenario: Scenario) -> None:
    """Environments call this when they are made, reset or stepped, if there are any `RECORDS`."""
    for record in RECORDS:
        record[id(scenario)] = scenario


@contextmanager
def recording() -> Iterator[dict[int, Scenario]]:
    """Gather the scenarios of all environments that are made, reset or stepped meanwhile."""
    served: dict[int, Scenario] = {}
    RECORDS.append(served)
    try:
        yield served
    finally:
        RECORDS[:] = [record for record in RECORDS if record is not served]


@dataclass(frozen=True, eq=False)
class Provenance(Immutable):
    data: str
    """The training data, in words."""
    items_hash: str
    users: np.ndarray
    unseen_items: np.ndarray
    """The actions whose ratings it has had none of."""
    rules: dict[str, Any] | None = None
    """For an agent, those rules of its latest fit that it may have taken for granted."""
    last_time: float | None = None
    """That of the latest event that it has learned from, or None if that isn't known."""

    @classmethod
    def of(cls, training: Ratings) -> Provenance:
        items_hash, unseen = training.catalogue.fingerprint, np.flatnonzero(training.item_counts == 0)
        return cls(training.name, items_hash, training.user_ids, unseen, last_time=training.last_time)

    @classmethod
    def served_by(cls, scenario: Scenario) -> Provenance:
        """The users whom a learner meets in this scenario's environments."""
        described = f"the {scenario.group} users of an environment on {scenario.ratings.name}"
        is_unseen = scenario.ratings.item_counts == 0
        if scenario.is_training:
            is_unseen = is_unseen | scenario.new_items
        items_hash = scenario.ratings.catalogue.fingerprint
        answering = scenario.played.later if scenario.played else scenario.ratings
        unseen = np.flatnonzero(is_unseen)
        return cls(described, items_hash, scenario.user_ids, unseen, last_time=answering.last_time)

    @classmethod
    def assumed(cls, scenario: Scenario) -> Provenance:
        """The default cold-start split; on data too small for it, with the scenario's own sizes."""
        ratings, rule = scenario.ratings, SplitRule()
        if not rule.fits(ratings):
            rule = replace(scenario.split_rule, split="random", split_seed=0)
        users = ratings.user_ids if scenario.timeline else ratings.user_ids[rule.apply(ratings).train]
        described = "the default cold-start split, as is assumed"
        return cls(described, ratings.catalogue.fingerprint, users, np.zeros(0, int))

    def including(self, other: Provenance) -> Provenance:
        """This with whatever `other` adds. Data with other items has other users too, and adds nothing."""
        if other.items_hash != self.items_hash:
            return self
        added = other.users[positions(index_by_label(self.users), other.users) < 0]
        unseen = np.intersect1d(self.unseen_items, other.unseen_items)
        last_time = None
        if self.last_time is not None and other.last_time is not None:
            last_time = max(self.last_time, other.last_time)
        if not len(added) and len(unseen) == len(self.unseen_items) and last_time == self.last_time:
            return self
        users = id_array([*self.users.tolist(), *added.tolist()])
        data = f"{self.data}, and {other.data}"
        return replace(self, data=data, users=users, unseen_items=unseen, last_time=last_time)

    def including_served(self, served: Mapping[int, Scenario]) -> Provenance:
        return reduce(Provenance.including, map(Provenance.served_by, list(served.values())), self)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"users": self.users.tolist(), "unseen_items": self.unseen_items.tolist()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Provenance:
        users = id_array(stored["users"]) if isinstance(stored["users"], list) else stored["users"]
        unseen = np.array(stored.get("unseen_items", ()), int)
        return cls(
            stored["data"], stored["items_hash"], users, unseen, stored.get("rules"), stored.get("last_time")
        )

    def check_items(self, ratings: Ratings) -> None:
        if self.items_hash != ratings.catalogue.fingerprint:
            raise InputError(
                f"It was trained on {self.data}, whose items differ from those of {ratings.name}. "
                "Train it on this data."
            )

    def check(self, scenario: Scenario, remedy: str) -> None:
        """Refuse a scenario with other items, or whose answers this agent may have seen."""
        self.check_items(scenario.ratings)
        n_seen = np.count_nonzero(positions(index_by_label(self.users), scenario.user_ids) >= 0)
        if scenario.timeline:  # a returning user's past is in training, so time alone decides
            if self.last_time is None or self.last_time >= scenario.timeline.cut:
                raise InputError(
                    f"It may have learned from events after the cut at {as_date(scenario.timeline.cut)}, in "
                    f"{self.data}, which would inflate its score. {remedy}"
                )
        elif n_seen:
            raise InputError(
                f"{n_seen} of the {len(scenario.users)} users it would be tested on are among the users it "
                f"was trained on ({self.data}), which would inflate its score. {remedy}"
            )
        if len(known := np.setdiff1d(np.flatnonzero(scenario.new_items), self.unseen_items)):
            raise InputError(
                f"{len(known)} of the items that are new here had ratings in what it was trained on "
                f"({self.data}), which would inflate its score. {remedy}"
            )
