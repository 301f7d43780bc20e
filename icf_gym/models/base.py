"""A model's settings, apart from what it learned."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings
from icf_gym.models.belief import Belief, GaussianBelief
from icf_gym.models.recalling import PastReader
from icf_gym.packing import Storable


@dataclass(frozen=True, eq=False)
class FittedModel(Immutable, Storable, ABC):
    """What a model learned about the items. Subclass it as a frozen dataclass of arrays."""

    @abstractmethod
    def belief(self, n_users: int) -> Belief:
        """Give the prior over this many new users."""

    def _sharing_reader[Gaussian: GaussianBelief](
        self, make: Callable[[int], Gaussian], n_users: int
    ) -> Gaussian:
        """`make(n_users)`, with the one reader of pasts that all this model's beliefs share."""
        belief = make(n_users)
        belief.past_reader = self._past_readers.setdefault(type(belief), PastReader(partial(make, 1)))
        return belief

    @cached_property  # so it is not saved
    def _past_readers(self) -> dict[type, PastReader]:
        return {}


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

    def suited_to(self, min_ratings: int) -> Model:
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
