"""A model's settings, apart from what it learned."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings
from icf_gym.models.belief import Belief


@dataclass(frozen=True, eq=False)
class FittedModel(Immutable, ABC):
    """What a model learned about the items."""

    @abstractmethod
    def belief(self, n_users: int) -> Belief:
        """The prior over this many new users."""


@dataclass(frozen=True)
class Model(ABC):
    """Settings only. Models with equal settings are equal, so a task fits each once."""

    @abstractmethod
    def fit(self, ratings: Ratings, seed: int = 0) -> FittedModel: ...
