"""An agent that is told the rule of boredom, and plans round it."""

from typing import Any, ClassVar

import numpy as np

from icf_agents.skills.boredom import BoredomPlanner
from icf_gym import BeliefAgent
from icf_gym.models import Empirical
from icf_gym.toolkit import check_number


class Diverse(BoredomPlanner, BeliefAgent):
    """The best item that wouldn't bore, less a charge for the genres that it would block. Else greedy.

    A genre's charge is `thrift` times its share of the user's best items, in units of their mean score.
    """

    default_model = Empirical()
    search_space: ClassVar = {"thrift": [0.0, 0.1, 0.2, 0.3, 0.5]}

    def __init__(self, thrift: float = 0.2, **model: Any) -> None:
        check_number("thrift", thrift)
        super().__init__(**model)
        self.thrift = thrift

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if not self._can_bore():
            return super().act(allowed)
        return self._safe_slate(self._charged(self.scores(), allowed, self.thrift), allowed)
