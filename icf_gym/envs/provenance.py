"""Which users something was trained on, so that it is never tested on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Immutable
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


@dataclass(frozen=True, eq=False)
class Provenance(Immutable):
    data: str
    """The training data, in words."""
    items_hash: str
    users: np.ndarray
    unseen_items: np.ndarray
    """The actions whose ratings it has had none of."""

    @classmethod
    def of(cls, training: Ratings) -> "Provenance":
        return cls(
            training.name,
            training.catalogue.fingerprint,
            training.user_ids,
            np.flatnonzero(training.item_counts == 0),
        )

    @classmethod
    def served_by(cls, scenario: Scenario) -> "Provenance":
        """The users whom a learner meets in this scenario's environments."""
        described = f"the {scenario.group} users of an environment on {scenario.ratings.name}"
        withheld = np.flatnonzero(scenario.new_items & scenario.group.startswith("train"))
        return cls(described, scenario.ratings.catalogue.fingerprint, scenario.user_ids, withheld)

    @classmethod
    def assumed(cls, scenario: Scenario) -> "Provenance":
        """The default cold-start split; on data too small for it, with the scenario's own sizes."""
        ratings, rule = scenario.ratings, SplitRule()
        if not rule.fits(ratings):
            rule = replace(scenario.split_rule, split="random", split_seed=0)
        users = ratings.user_ids[rule.apply(ratings).train]
        return cls(
            "the default cold-start split, as is assumed",
            ratings.catalogue.fingerprint,
            users,
            np.zeros(0, int),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data,
            "items_hash": self.items_hash,
            "users": self.users.tolist(),
            "unseen_items": self.unseen_items.tolist(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Provenance":
        users = id_array(stored["users"]) if isinstance(stored["users"], list) else stored["users"]
        return cls(stored["data"], stored["items_hash"], users, np.array(stored.get("unseen_items", ()), int))

    def check_items(self, ratings: Ratings) -> None:
        if self.items_hash != ratings.catalogue.fingerprint:
            raise InputError(
                f"It was trained on {self.data}, whose items differ from those of {ratings.name}. "
                "Train it on this data."
            )

    def check(self, scenario: Scenario, remedy: str) -> None:
        """Refuse a scenario with other items, or whose users this agent has seen."""
        self.check_items(scenario.ratings)
        n_seen = np.count_nonzero(positions(index_by_label(self.users), scenario.user_ids) >= 0)
        if n_seen:
            raise InputError(
                f"{n_seen} of the {len(scenario.users)} users it would be tested on are among the users it "
                f"was trained on ({self.data}), which would inflate its score. {remedy}"
            )
        if len(known := np.setdiff1d(np.flatnonzero(scenario.new_items), self.unseen_items)):
            raise InputError(
                f"{len(known)} of the items that are new here had ratings in what it was trained on "
                f"({self.data}), which would inflate its score. {remedy}"
            )
