"""Whatever users pass as agents, labelled and described."""

import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import icf_gym
from icf_gym.errors import InputError
from icf_gym.evaluation.agent import Agent
from icf_gym.evaluation.agent_file import load_agent
from icf_gym.evaluation.policy import Policy, is_sb3_model
from icf_gym.evaluation.registry import construct, make_agent, name_of, registered_agents

Entrant = Agent | Policy
_OUR_PACKAGES = ("icf_gym", "icf_agents")


def entrants_of(agents: Any) -> dict[str, Entrant]:
    """Labelled agents, from one, a list or a dict. Unnamed twins are told apart by their settings."""
    if isinstance(agents, Mapping):
        pairs = [(str(label), entrant_of(agent)) for label, agent in agents.items()]
    else:
        given = list(agents) if isinstance(agents, list | tuple) or inspect.isgenerator(agents) else [agents]
        made = [entrant_of(agent) for agent in given]
        pairs = list(zip(_labels(given, made), made, strict=True))
    labels = [label for label, _ in pairs]
    if not labels:
        raise InputError("There are no agents to compare. Give a list such as ['pop', 'linucb'].")
    for label in labels:
        if labels.count(label) > 1 or label == "oracle":
            raise InputError(f"The label {label!r} is taken. Give each agent its own, by passing a dict.")
    return dict(pairs)


def entrant_of(agent: Any) -> Entrant:
    if isinstance(agent, Entrant):
        return agent
    if _is_path(agent):
        return load_agent(agent)
    if isinstance(agent, str):
        return make_agent(agent)
    if isinstance(agent, type) and issubclass(agent, Agent):
        return construct(agent, {})
    return Policy(agent)


def describe(entrant: Entrant) -> dict[str, Any]:
    """Enough to tell one agent from another, in JSON's types."""
    subject = entrant.policy if isinstance(entrant, Policy) else entrant
    description: dict[str, Any] = {"name": _name(entrant), "icf_gym": icf_gym.__version__}
    if isinstance(subject, Agent):
        description["settings"] = json.loads(
            json.dumps(subject.settings(), default=_spelt_out, skipkeys=True)
        )
    is_ours = type(subject).__module__.partition(".")[0] in _OUR_PACKAGES
    if isinstance(entrant, Policy) or not is_ours:
        description["hash"] = joblib.hash([_source(subject), _state(subject)])
    return description


def _is_path(agent: Any) -> bool:
    if not isinstance(agent, str):
        return isinstance(agent, os.PathLike)
    looks_like_one = ":" not in agent and ("." in agent or os.sep in agent)
    return agent not in registered_agents() and (looks_like_one or os.path.isfile(agent))  # noqa: PTH113


def _labels(given: list[Any], made: list[Entrant]) -> list[str]:
    names = [
        Path(agent).stem if _is_path(agent) else agent if isinstance(agent, str) else _name(entrant)
        for agent, entrant in zip(given, made, strict=True)
    ]
    settings = [_flat_settings(entrant) for entrant in made]
    labels = []
    for name, own in zip(names, settings, strict=True):
        twins = [theirs for other, theirs in zip(names, settings, strict=True) if other == name]
        differing = [
            f"{key}={value}" for key, value in own.items() if any(t.get(key) != value for t in twins)
        ]
        labels.append(f"{name}:{','.join(differing)}" if differing else name)
    return labels


def _flat_settings(entrant: Entrant) -> dict[str, str]:
    settings = entrant.settings() if isinstance(entrant, Agent) else {}
    if is_dataclass(model := settings.get("model")):
        settings |= {"model": type(model).__name__, **vars(model)}
    return {name: str(value) for name, value in settings.items()}


def _name(entrant: Entrant) -> str:
    subject = entrant.policy if isinstance(entrant, Policy) else entrant
    return getattr(subject, "label", None) or getattr(subject, "__name__", None) or name_of(type(subject))


def _spelt_out(value: Any) -> Any:
    if is_dataclass(value):
        return {
            "name": type(value).__name__,
            **{field.name: getattr(value, field.name) for field in fields(value)},
        }
    if isinstance(value, Agent):
        return describe(value)
    return (
        value.item() if isinstance(value, np.generic) else f"{type(value).__name__} {_hash_or_blank(value)}"
    )


def _source(subject: Any) -> list[str]:
    sources = []
    for code in [subject] if inspect.isroutine(subject) else type(subject).__mro__:
        if str(code.__module__).partition(".")[0] not in (*_OUR_PACKAGES, "stable_baselines3", "sb3_contrib"):
            # Bytecode and constants, since a class defined in a notebook has no source file.
            members = [code] if inspect.isroutine(code) else vars(code).values()
            for body in (member.__code__ for member in members if inspect.isfunction(member)):
                constants = [value for value in body.co_consts if isinstance(value, int | float | str)]
                sources.append(repr((body.co_code, body.co_names, constants)))
    return sources


def _state(subject: Any) -> list[str]:
    if is_sb3_model(subject):
        return [joblib.hash(subject.policy.parameters_to_vector())]
    if inspect.isfunction(subject):
        captured = inspect.getclosurevars(subject)
        return [*map(_hash_or_blank, [*captured.nonlocals.values(), *captured.globals.values()])]
    return [*map(_hash_or_blank, getattr(subject, "__dict__", {}).values())]


def _hash_or_blank(value: Any) -> str:
    with suppress(Exception):  # what can't be pickled can't be hashed, and a run must not fail for that
        return joblib.hash(value)
    return ""
