"""A function `(observation, info) -> action` as an agent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.errors import InputError
from icf_gym.pickling import copy_of


class FunctionAgent(Agent):
    """Plays one user after another, on its own copy of the function and whatever state that keeps."""

    def __init__(self, function: Callable[..., Any], reset: Callable[[], Any] | None, wrappers: Any) -> None:
        self.function, self.new_user = copy_of((function, reset))
        self.env_needs = EnvNeeds(observations=True, one_at_a_time=True, wrappers=wrappers)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        if self.new_user is not None:
            self.new_user()

    def __deepcopy__(self, memo: dict[int, Any]) -> FunctionAgent:
        return FunctionAgent(self.function, self.new_user, self.env_needs.wrappers)

    def on_start(self, turn: Turn) -> None:
        pass

    def on_turn(self, turn: Turn) -> Any:
        return (self.function(*turn.alone()),)

    def on_answers(self, turn: Turn) -> None:
        pass

    def act(self, allowed: np.ndarray) -> np.ndarray:
        raise InputError("A function needs an environment's observations. Give it to icf_gym.compare.")
