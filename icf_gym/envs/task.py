"""All that an agent may learn from."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import VectorEnv

from icf_gym.data.catalogue import Immutable
from icf_gym.data.cuts import Moment
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.envs.boredom import BoredomRule
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.rules import Rules
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.timeline import Timeline
from icf_gym.envs.variants.question_items import question_items
from icf_gym.errors import InputError, check_choice, check_integer, listing
from icf_gym.keywords import ReadingKeywords, among
from icf_gym.models.base import FittedModel, Model

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

    from icf_gym.agent.base import Agent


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
    maker: EnvMaker | None = None
    """The environment's id and wrappers, with none of its data."""
    validation: EnvMaker | None = None
    """The environment of the held-out users, in a task made by `holdout` or `folds`."""
    new_items: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """A mask of the items whose ratings are withheld. Their titles and genres are known."""
    boredom: BoredomRule | None = None
    """The `window` and `tolerance` of the `Boredom` wrapper, if there is one."""
    cut: float | None = None
    """In a split by time, when the past ends, in seconds since 1970. `ratings` is then the past."""
    question_items: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """Under `question_share`, a mask of the items that are only for questions."""
    _fits: dict[Any, tuple[Model, FittedModel]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, scenario: Scenario, maker: EnvMaker | None = None) -> Task:
        reading = scenario.ratings.reading  # whose counts are of the test users' rows too
        seed = scenario.split_rule.split_seed
        return cls(
            replace(scenario.training(), reading=Reading(keep=reading.keep, keywords=reading.keywords)),
            scenario.rules,
            scenario.fewest_ratings,
            maker=maker and maker.without_scenario().with_keywords(split_seed=seed),
            question_items=question_items(scenario.rules.question_share, scenario.ratings.n_items, seed),
            new_items=scenario.new_items.copy(),
            boredom=scenario.boredom,
            cut=scenario.timeline.cut if scenario.timeline else None,
        )

    def __post_init__(self) -> None:
        for name in ("new_items", "question_items"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.zeros(self.n_items, bool))

    @cached_property
    def train(self) -> "csr_array":
        """Training users x items, columns in action order. A stored 0 is a real rating."""
        return self.ratings.matrix().copy()

    @cached_property
    def items(self) -> "pd.DataFrame":
        """The item, title and genres of each action."""
        return self.ratings.catalogue.to_frame()

    @cached_property
    def user_features(self) -> "pd.DataFrame":
        """The training users' features, with a row for each of `train`'s."""
        return self.ratings.user_features.to_frame(self.ratings.user_ids)

    @cached_property
    def item_features(self) -> "pd.DataFrame":
        """The other columns of the table of items, with a row for each action."""
        return self.ratings.item_features.to_frame(self.ratings.item_ids)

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
    def questions(self) -> int:
        """How many of the first steps pay nothing."""
        return self.rules.questions

    @property
    def popularity(self) -> np.ndarray:
        """How many training users rated each item."""
        return self.ratings.item_counts

    @property
    def eligible_users(self) -> np.ndarray:
        """The training users who are like test users. In a split by time, those after an inner cut."""
        if self.cut is not None:
            return self.ratings.user_ids[self._inner.eligible(self.min_ratings)]
        return self.ratings.user_ids[self.ratings.user_counts >= self.min_ratings]

    @cached_property
    def _inner(self) -> Timeline:
        return Timeline.within(self.ratings)

    @property
    def validation_users(self) -> np.ndarray:
        return self._validation().scenario.user_ids

    @property
    def metric(self) -> str:
        """The name of the metric that tables show for this task."""
        return (self.validation or self.maker_for("train")).headline

    def evaluate(self, agent: "Agent") -> float:
        """Play a fitted agent with the validation users of a task from `holdout`. Gives its mean `metric`."""
        from icf_gym.evaluation.validating import mean_score

        return mean_score(agent, self._validation())

    def fit(self, model: Model) -> FittedModel:
        """`model` fitted to the training users, once however many agents ask."""
        if model.key() not in self._fits:
            self.remember(model, model.suited_to(self.min_ratings).fit(self.ratings, self.seed))
        return self._fits[model.key()][1]

    def remember(self, model: Model, fitted: FittedModel) -> None:
        """Take note of a fit to these users that was made elsewhere."""
        self._fits[model.key()] = model, fitted  # the key may hold ids, which last as long as the model

    def make_vec(self, n: int, users: str = "train", **keywords: Any) -> VectorEnv:
        """Environments to learn in, with this task's id, rules and wrappers.

        Args:
            n: How many. They are the native vector environment, or under your wrappers a `SyncVectorEnv`.
            users: "train", "train-eligible", or in a task from `holdout`, "validation".
            **keywords: For the environment, in place of the task's own. The data can't be changed.
        """
        if refused := among(keywords, ReadingKeywords).keys() | keywords.keys() & {"dataset"}:
            raise InputError(
                f"A task's environments have its own training users, so they can't take {listing(refused)}. "
                "Leave that out."
            )
        check_choice("group of users", users, ("train", "train-eligible", "validation"))
        maker = self._validation() if users == "validation" else self.maker_for(users)
        return maker.make_vec(n, **keywords)

    def maker_for(self, users: Any) -> EnvMaker:
        """This task's environment over a group or a list of its own users."""
        if self.maker is None:
            raise InputError("This task doesn't know its environment. Register that, and use gym.make.")
        split: dict[str, Any] = {"test_users": 0, "min_ratings": self.min_ratings}
        if self.cut is not None:  # a training group cuts the past again by itself
            split |= {"split": "time", "cut": Moment(self.cut) if isinstance(users, str) else self._inner.cut}
        return self.maker.with_keywords(dataset=self.ratings, users=users, **split, **vars(self.rules))

    def holdout(self, n: int) -> Task:
        """A smaller task, without `n` eligible training users. They are its validation users.

        In a split by time it is the past, cut again, and `n` of the users who come after that cut.
        """
        check_integer("The number of users to hold out", n)
        return self._without(self._candidates(n)[:n])

    def folds(self, n_folds: int, most_users: int = 600) -> list[Task]:
        """Smaller tasks that hold out the eligible training users in turn, up to `most_users` in all."""
        check_integer("folds", n_folds, 2)
        folds = np.array_split(self._candidates(n_folds)[:most_users], n_folds)
        return [self._without(fold, horizon=self._horizon_among_old_items()) for fold in folds]

    def _horizon_among_old_items(self) -> int:
        """Shortened in step with the catalogue, or good items run out and exploring looks needless."""
        rules = self.rules
        if not self._withholds_items() or rules.truth.periods(self.ratings, rules.horizon).any():
            return rules.horizon  # a truth that changes has its steps fixed
        return rules.questions + math.ceil((rules.horizon - rules.questions) * np.mean(~self.new_items))

    def _withholds_items(self) -> bool:
        """In a split by time the new items are real, and an inner cut has its own."""
        return self.cut is None and bool(self.new_items.any())

    def _candidates(self, at_least: int) -> np.ndarray:
        eligible = self.eligible_users
        if len(eligible) < at_least:
            raise InputError(
                f"Holding out {at_least} users takes as many training users with {self.min_ratings} ratings "
                f"or more, but there are {len(eligible)}. Hold out fewer, or lower min_ratings or test_users."
            )
        return np.random.RandomState(0).permutation(eligible)

    def _without(self, users: np.ndarray, **keywords: Any) -> Task:
        validation = self.maker_for(users).with_keywords(**keywords)
        if self._withholds_items():  # they can't answer here, so as large a share of the old stands in
            old = np.random.RandomState(0).permutation(self.ratings.item_ids[~self.new_items])
            validation = validation.with_keywords(new_items=old[: int(self.new_items.mean() * len(old))])
        return replace(Task.of(validation.scenario, self.maker), seed=self.seed, validation=validation)

    def _validation(self) -> EnvMaker:
        if self.validation is None:
            raise InputError("This task has no validation users. Make a smaller one with task.holdout(n).")
        return self.validation
