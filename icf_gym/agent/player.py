"""`Player`: the one form that `compare`, `tune`, `train` and `fit` take, whatever they were given."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.registry import name_of
from icf_gym.agent.turn import Turn
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.identity import describe, is_ours, version_of
from icf_gym.models import Model


class Player:
    """Gives a fresh agent for each run."""

    name: str
    file: str | None = None
    """For a saved agent, a hash of where its file is."""

    def description(self) -> dict[str, Any]:
        """What tells it from another player, in JSON's types."""
        return {"name": self.name}

    def code(self) -> Any:
        """Whatever it runs, for `has_users_code`. Unless a subclass says, that is a user's code."""
        return object

    def unfitted(self, task: Task) -> Agent:
        """A new agent that is yet to be fitted to `task`."""
        raise InputError(f"{self.name} is trained already. This takes an agent's name or an icf_gym.Agent.")

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        """An agent that is ready to play the maker's environments, having learned from `task` alone."""
        agent = self.unfitted(task)
        agent.fit(task)
        return agent

    def check(self, maker: EnvMaker) -> None:
        """Refuse, before any work is done, environments that this player may not be scored on."""

    def about_to_play(self, label: str, makers: Sequence[EnvMaker], out: Path | None) -> Player:
        """Called once, with the environment of each run to come. Gives the player for those runs."""
        return self

    def provenances(self) -> list[Provenance]:
        """All that is known or declared of the users it has learned from already."""
        return []

    def models(self, task: Task) -> list[Model]:
        """The models that it will ask its task for."""
        return []

    def template(self) -> Agent:
        """The agent whose settings a search varies."""
        raise InputError(f"{self.name} can't be tuned. Give an agent's name, or an unfitted icf_gym.Agent.")

    def labelling_settings(self) -> dict[str, Any]:
        """What tells it from a namesake in a label."""
        return {}


class AgentPlayer(Player):
    """Gives copies of one `Agent`."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.name = getattr(agent, "label", None) or name_of(type(agent))

    def description(self) -> dict[str, Any]:
        return describe_agent(self.agent)

    def unfitted(self, task: Task) -> Agent:
        return fresh_for(deepcopy(self.agent), task)

    def code(self) -> Any:
        return self.agent

    def models(self, task: Task) -> list[Model]:
        return self.agent.models_for(task)

    def template(self) -> Agent:
        return self.agent


class Untrained(AgentPlayer):
    """An `Agent` that is fitted anew for each run."""

    def labelling_settings(self) -> dict[str, Any]:
        settings = {}
        for name, value in self.agent.settings().items():
            settings[name] = value
            if isinstance(value, Model):
                settings |= {name: type(value).__name__} | vars(value)
        return settings


class ObservingAgent(Agent):
    """Write `on_turn`. The observations hold the past and the answers, so it is told nothing else."""

    def on_start(self, turn: Turn) -> None:
        pass

    def on_answers(self, turn: Turn) -> None:
        pass

    def act(self, allowed: np.ndarray) -> np.ndarray:
        raise InputError("This policy needs an environment's observations. Give it to icf_gym.compare.")


def fresh_for(agent: Agent, task: Task) -> Agent:
    Agent.fit(agent, task)  # in case its own fit doesn't call this
    return agent


def has_users_code(value: Any) -> bool:
    """Whether an agent, model or wrapper, or any of its settings, is someone else's."""
    if value is None or isinstance(value, Number | str | np.generic | np.ndarray):
        return False
    if isinstance(value, list | tuple):
        return any(map(has_users_code, value))
    if isinstance(value, Mapping):
        return has_users_code(list(value.values()))
    if isinstance(value, partial):
        return has_users_code([value.func, value.args, value.keywords])
    if not is_ours(value):
        return True
    if isinstance(value, Agent):
        return has_users_code(value.settings())
    return not isinstance(value, type) and has_users_code(getattr(value, "__dict__", None))


def describe_agent(agent: Agent) -> dict[str, Any]:
    settings = {
        name: describe_agent(value) if isinstance(value, Agent) else describe(value)
        for name, value in agent.settings().items()
    }
    return {"name": name_of(type(agent)), "settings": settings, **version_of(agent)}
