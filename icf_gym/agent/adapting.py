"""Whatever users pass as agents, adapted to `Player`s and labelled."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from icf_gym.agent.base import Agent, provenance_of
from icf_gym.agent.file import load_agent
from icf_gym.agent.player import Player, Untrained
from icf_gym.agent.policy import Policy
from icf_gym.agent.registry import construct, make_agent
from icf_gym.errors import InputError
from icf_gym.isolation import seeded
from icf_gym.packing import registered_agents
from icf_gym.storage import expanded


def players_of(agents: Any) -> dict[str, Player]:
    """Labelled players, from one, a list or a dict. Unnamed twins are told apart by their settings."""
    if isinstance(agents, Mapping):
        pairs = [(str(label), player_of(agent)) for label, agent in agents.items()]
    else:
        given = list(agents) if isinstance(agents, list | tuple) or inspect.isgenerator(agents) else [agents]
        made = [player_of(agent) for agent in given]
        pairs = list(zip(_labels(given, made), made, strict=True))
    labels = [label for label, _ in pairs]
    if not labels:
        raise InputError("There are no agents to compare. Give a list such as ['pop', 'linucb'].")
    for label in labels:
        if labels.count(label) > 1 or label == "oracle":
            raise InputError(f"The label {label!r} is taken. Give each agent its own, by passing a dict.")
    return dict(pairs)


def player_of(agent: Any, refits: bool = False) -> Player:
    """A fitted `Agent` is played as it is, unless the caller `refits`."""
    if isinstance(agent, Player):
        return agent
    if _is_path(agent):
        saved = load_agent(agent)
        saved.file = xxhash.xxh3_64_hexdigest(bytes(expanded(agent).resolve()))
        return saved
    with seeded(0):  # a constructor may draw a network's weights
        if isinstance(agent, str):
            agent = make_agent(agent)
        elif isinstance(agent, type) and issubclass(agent, Agent):
            agent = construct(agent, {})
    if isinstance(agent, Agent) and (refits or provenance_of(agent) is None):
        return Untrained(agent)
    return Policy(agent)


def _is_path(agent: Any) -> bool:
    if not isinstance(agent, str):
        return isinstance(agent, os.PathLike)
    looks_like_one = ":" not in agent and ("." in agent or os.sep in agent)
    return agent not in registered_agents() and (looks_like_one or os.path.isfile(agent))  # noqa: PTH113


def _name_of(given: Any, player: Player) -> str:
    if _is_path(given):
        return Path(given).stem
    return given if isinstance(given, str) else player.name


def _labels(given: list[Any], made: list[Player]) -> list[str]:
    names = list(map(_name_of, given, made, strict=True))
    settings = [{name: str(value) for name, value in player.labelling_settings().items()} for player in made]
    labels = []
    for name, own in zip(names, settings, strict=True):
        twins = [theirs for other, theirs in zip(names, settings, strict=True) if other == name]
        differing = [
            f"{key}={value}" for key, value in own.items() if any(t.get(key) != value for t in twins)
        ]
        labels.append(f"{name}:{','.join(differing)}" if differing else name)
    return labels
