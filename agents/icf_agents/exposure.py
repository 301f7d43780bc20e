"""Greedy on the exposure model."""

from typing import ClassVar

from icf_gym import BeliefAgent
from icf_gym.models import Exposure


class ExposureGreedy(BeliefAgent):
    """The highest chance of a hit: that the user has seen the item, times that they rate it highly."""

    default_model = Exposure()
    search_space: ClassVar = {"rank": [16, 32, 48]}
