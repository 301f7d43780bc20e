"""Functions, Stable-Baselines3 models and fitted agents, which come to a comparison already trained."""

from collections.abc import Callable
from typing import Any

import numpy as np

from icf_gym.envs.provenance import Provenance
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.evaluation.agent import Agent

Player = Agent | Callable[[np.ndarray, dict[str, Any]], Any]
_ASSUMED: Any = "the default split"
_REMEDY = (
    "Train it on this split and pass icf_gym.Policy(model, trained_on=task), with the task of the "
    "environment it was trained in. For a rule that learned nothing, pass trained_on=None."
)


class Observer(Agent):
    """An agent that reads the environment's observations, and not only the answers."""

    observation: str
    """The kind it reads."""
    observations: np.ndarray
    """Set before each `act`."""


class Policy:
    """Something trained elsewhere, with the task it was trained on.

    `policy` is a function `(observation, info) -> action`, a Stable-Baselines3 model or a fitted `Agent`.
    `trained_on` is a `Task`, or None if it learned nothing. Left out, it is the default cold-start split.
    """

    def __init__(self, policy: Any, trained_on: Task | Provenance | None = _ASSUMED) -> None:
        if not (isinstance(policy, Agent) or is_sb3_model(policy) or callable(policy)):
            raise InputError(
                f"{policy!r:.80} is not an agent. Give a name, an icf_gym.Agent, a Stable-Baselines3 model "
                "or a function (observation, info) -> action."
            )
        if isinstance(trained_on, Task):
            trained_on = Provenance.of(trained_on.ratings)
        elif not (trained_on is _ASSUMED or trained_on is None or isinstance(trained_on, Provenance)):
            raise InputError(
                f"trained_on must be a task, as in env.unwrapped.task, or None; not {trained_on!r:.80}."
            )
        self.policy, self.trained_on = policy, trained_on

    def agent_for(self, scenario: Scenario) -> Player:
        """An agent that is ready to play this scenario, or an error if it may not."""
        agent, trained_on, size = self.policy, self.trained_on, scenario.rules.slate_size
        if is_sb3_model(agent):
            from icf_gym.evaluation.sb3_player import SB3Player, played_with

            agent = SB3Player(agent, scenario)
            if trained_on is _ASSUMED and (played := played_with(self.policy)):
                played.check(scenario, "Train it on this split's training users.")
            if agent.features_trained_on is not None:
                agent.features_trained_on.check(scenario, "Train it on this split.")
                trained_on = None if trained_on is _ASSUMED else trained_on
        elif isinstance(agent, Agent) and getattr(agent, "slate_size", size) != size:
            raise InputError(
                f"It was trained with slate_size={agent.slate_size}. Run it so, or train it again."
            )
        if trained_on is _ASSUMED:
            trained_on = Provenance.assumed(scenario)
        if trained_on is not None:
            trained_on.check(
                scenario, "Train it on this split." if isinstance(self.policy, Agent) else _REMEDY
            )
        return agent


def is_sb3_model(candidate: Any) -> bool:
    return any(kind.__name__ == "BaseAlgorithm" for kind in type(candidate).__mro__)
