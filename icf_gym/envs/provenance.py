"""Whom an agent was trained on, so that it is never tested on them."""

from dataclasses import dataclass, replace

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ids import id_array, index_by_label, positions
from icf_gym.data.ratings import Ratings
from icf_gym.data.splits import SplitRule
from icf_gym.envs.scenario import Scenario
from icf_gym.errors import InputError


@dataclass(frozen=True, eq=False)
class Provenance(Immutable):
    data: str
    ratings_hash: str
    items_hash: str
    users: list[int | str]

    @classmethod
    def of(cls, training: Ratings) -> "Provenance":
        return cls(
            training.name, training.fingerprint, training.catalogue.fingerprint, training.user_ids.tolist()
        )

    @classmethod
    def assumed(cls, scenario: Scenario) -> "Provenance":
        """The default cold-start split; on data too small for it, with the scenario's own sizes."""
        ratings, rule = scenario.ratings, SplitRule()
        if not rule.fits(ratings):
            rule = replace(scenario.split_rule, split="random", split_seed=0)
        users = ratings.user_ids[rule.apply(ratings).train].tolist()
        return cls("the default cold-start split, as is assumed", "", ratings.catalogue.fingerprint, users)

    def check(self, scenario: Scenario, remedy: str) -> None:
        """Refuse a scenario with other items, or whose held-out users this agent has seen."""
        if self.items_hash != scenario.ratings.catalogue.fingerprint:
            raise InputError(
                f"It was trained on {self.data}, whose items differ from those of {scenario.ratings.name}. "
                "Train it on this data."
            )
        if scenario.group.startswith("train"):
            return
        n_seen = np.count_nonzero(positions(index_by_label(id_array(self.users)), scenario.user_ids) >= 0)
        if n_seen:
            raise InputError(
                f"{n_seen} of the {len(scenario.users)} users it would be tested on are among the users it "
                f"was trained on ({self.data}), which would inflate its score. {remedy}"
            )
