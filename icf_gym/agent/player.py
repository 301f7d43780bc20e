"""`Player`: the one form that `compare`, `tune`, `train` and `fit` take, whatever they were given."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from icf_gym.agent.base import Agent
from icf_gym.agent.copying import own_class_state
from icf_gym.agent.registry import name_of
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.identity import describe, version_of
from icf_gym.models import Model


class Player(ABC):
    """Gives a fresh agent for each run."""

    name: str

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """What tells it from another player, in JSON's types."""

    @abstractmethod
    def unfitted(self, task: Task) -> Agent:
        """A new agent that is yet to be fitted to `task`."""

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        """An agent that is ready to play the maker's environments, having learned from `task` alone."""
        agent = self.unfitted(task)
        agent.fit(task)
        return agent

    def check(self, maker: EnvMaker) -> None:  # noqa: B027
        """Refuse, before any work is done, environments that this player may not be scored on."""

    def provenances(self) -> list[Provenance]:
        """All that is known or declared of the users it has learned from already."""
        return []

    def learned_from(self, task: Task) -> None:  # noqa: B027
        """Take note that a recipe made it from this task."""

    def models(self) -> list[Model]:
        """The models that it will ask its task for."""
        return []

    def template(self) -> Agent:
        """The agent whose settings a search varies."""
        raise InputError(f"{self.name} can't be tuned. Give an agent's name, or an unfitted icf_gym.Agent.")

    def labelling_settings(self) -> Iterator[tuple[str, Any]]:
        """What tells it from a namesake in a label."""
        yield from ()


class Untrained(Player):
    """An `Agent` that is fitted anew for each run."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.name = getattr(agent, "label", None) or name_of(type(agent))

    def description(self) -> dict[str, Any]:
        return describe_agent(self.agent)

    def unfitted(self, task: Task) -> Agent:
        own_class_state(agent := deepcopy(self.agent))
        return fresh_for(agent, task)

    def models(self) -> list[Model]:
        return self.agent.models()

    def template(self) -> Agent:
        return self.agent

    def labelling_settings(self) -> Iterator[tuple[str, Any]]:
        for name, value in self.agent.settings().items():
            yield name, type(value).__name__ if isinstance(value, Model) else value
            yield from vars(value).items() if isinstance(value, Model) else ()


def fresh_for(agent: Agent, task: Task) -> Agent:
    Agent.fit(agent, task)  # in case its own fit doesn't call this
    return agent


def describe_agent(agent: Agent) -> dict[str, Any]:
    settings = {
        name: describe_agent(value) if isinstance(value, Agent) else describe(value)
        for name, value in agent.settings().items()
    }
    return {"name": name_of(type(agent)), "settings": settings, **version_of(agent)}
