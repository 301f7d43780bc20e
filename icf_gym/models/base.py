"""A model's settings, apart from what it learned."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings
from icf_gym.models.belief import Belief
from icf_gym.packing import Storable


@dataclass(frozen=True, eq=False)
class FittedModel(Immutable, Storable, ABC):
    """What a model learned about the items. Subclass it as a frozen dataclass of arrays."""

    @abstractmethod
    def belief(self, n_users: int) -> Belief:
        """Give the prior over this many new users."""


@dataclass(frozen=True)
class Model(Storable, ABC):
    """Settings only. Subclass it as a frozen dataclass, and write `fit`."""

    @abstractmethod
    def fit(self, ratings: Ratings, seed: int = 0) -> FittedModel:
        """Learn about the items.

        Args:
            ratings: The training users, over the whole catalogue.
            seed: For whatever is random.
        """

    def suited_to(self, min_ratings: int) -> "Model":
        """Give the settings for a task whose new users have at least this many ratings."""
        return self

    def key(self) -> Hashable:
        """Models with equal keys share one fit. Every attribute counts, whether it is a field or not."""
        return type(self), *((name, _hashable(value)) for name, value in vars(self).items())


def _hashable(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return object, id(value)
    return value.key() if isinstance(value, Model) else value
