"""All that an agent may learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.envs.rules import Rules
from icf_gym.envs.scenario import Scenario
from icf_gym.errors import InputError, check_choice, check_integer

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

    from icf_gym.envs.vector import RecommendationVectorEnv
    from icf_gym.models.base import FittedModel, Model


@dataclass(frozen=True, eq=False)
class Task(Immutable):
    """The training users' ratings and the rules of the episodes to come. Nothing of the test users."""

    ratings: Ratings
    """The training users, over the whole catalogue."""
    rules: Rules
    min_ratings: int = 0
    """What makes a user eligible, and so like a test user."""
    seed: int = 0
    """For whatever is random in fitting. `compare` changes it with each repeat."""
    validation: Scenario | None = None
    """The held-out users, in a task made by `holdout` or `folds`."""
    fitted: "dict[Model, FittedModel]" = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, scenario: Scenario) -> "Task":
        ratings = replace(scenario.ratings.of_users(scenario.split.train), reading=Reading())
        return cls(ratings, scenario.rules, scenario.split_rule.min_ratings)

    @cached_property
    def train(self) -> "csr_array":
        """Training users x items, columns in action order. A stored 0 is a real rating."""
        return self.ratings.matrix().copy()

    @cached_property
    def items(self) -> "pd.DataFrame":
        """The item, title and genres of each action."""
        return self.ratings.catalogue.to_frame()

    @property
    def n_items(self) -> int:
        return self.ratings.n_items

    @property
    def horizon(self) -> int:
        return self.rules.horizon

    @property
    def slate_size(self) -> int:
        return self.rules.slate_size

    @property
    def popularity(self) -> np.ndarray:
        """How many training users rated each item."""
        return self.ratings.item_counts

    @property
    def eligible_users(self) -> np.ndarray:
        return self.ratings.user_ids[self.ratings.user_counts >= self.min_ratings]

    @property
    def validation_users(self) -> np.ndarray:
        return self._validation().user_ids

    def fit(self, model: "Model") -> "FittedModel":
        """`model` fitted to the training users, once however many agents ask."""
        if model not in self.fitted:
            self.fitted[model] = model.fit(self.ratings, self.seed)
        return self.fitted[model]

    def make_vec(self, n: int, users: str = "train", **keywords: Any) -> "RecommendationVectorEnv":
        """`n` environments over the "train", "train-eligible" or "validation" users, by this task's rules."""
        from icf_gym.envs.vector import RecommendationVectorEnv

        check_choice("group of users", users, ("train", "train-eligible", "validation"))
        if users == "validation":
            scenario = self._validation()
            whom: dict[str, Any] = {"dataset": scenario.ratings, "users": scenario.user_ids}
        else:
            whom = {"dataset": self.ratings, "users": users}
        shared = {"test_users": 0, "min_ratings": self.min_ratings, **vars(self.rules)}
        return RecommendationVectorEnv(n, **(shared | whom | keywords))

    def holdout(self, n: int) -> "Task":
        """A smaller task, without `n` eligible training users. They are its validation users."""
        check_integer("The number of users to hold out", n)
        return self._without(self._candidates(n)[:n])

    def folds(self, n_folds: int, most_users: int = 600) -> list["Task"]:
        """Smaller tasks that hold out the eligible training users in turn, up to `most_users` in all."""
        check_integer("folds", n_folds, 2)
        return [
            self._without(fold) for fold in np.array_split(self._candidates(n_folds)[:most_users], n_folds)
        ]

    def _candidates(self, at_least: int) -> np.ndarray:
        eligible = self.eligible_users
        if len(eligible) < at_least:
            raise InputError(
                f"Holding out {at_least} users takes as many training users with {self.min_ratings} ratings "
                f"or more, but there are {len(eligible)}. Hold out fewer, or lower min_ratings or test_users."
            )
        return np.random.RandomState(0).permutation(eligible)

    def _without(self, users: np.ndarray) -> "Task":
        scenario = Scenario.of(
            self.ratings, users, test_users=0, min_ratings=self.min_ratings, **vars(self.rules)
        )
        return replace(Task.of(scenario), seed=self.seed, validation=scenario)

    def _validation(self) -> Scenario:
        if self.validation is None:
            raise InputError("This task has no validation users. Make a smaller one with task.holdout(n).")
        return self.validation
