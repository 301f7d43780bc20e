"""Agents by name: ours and other people's, through the entry-point group `icf_gym.agents`."""

import ast
import inspect
import re
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from icf_gym.agent.base import Agent
from icf_gym.errors import InputError, check_choice, unknown
from icf_gym.packing import constructor_of, registered_agents, registered_name, settings_are_from_file

_SETTINGS = re.compile(r"(?P<name>.*?):(?P<settings>\s*\w+\s*=.*)", re.DOTALL)


def make_agent(name: str, **settings: Any) -> Agent:
    """An agent from its name or `module:Class`. Settings may follow either: `linucb:alpha=0.3,rank=20`."""
    if match := _SETTINGS.fullmatch(name):
        name, settings = match["name"], parse_settings(match["settings"]) | settings
    return construct(agent_class(name), settings)


def agent_class(name: str) -> type[Agent]:
    registered = registered_agents()
    if name not in registered and name.partition(":")[0] in registered:
        raise InputError(f"Can't read the settings in {name!r}. Write them as linucb:alpha=0.3,rank=20.")
    if name not in registered and ":" not in name:
        raise unknown("agent", name, registered)
    if name not in registered and settings_are_from_file.get():
        raise InputError(f"The file asks to import {name!r}, which no agent file may do. Train it again.")
    try:
        found = resolve_name(registered.get(name, name))
    except InputError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Can't load the agent {name!r}: {error}. Name it as module:Class.") from error
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise InputError(f"{name} is not a subclass of icf_gym.Agent.")
    return found


def construct(kind: type[Agent], settings: Mapping[str, Any]) -> Agent:
    signature = constructor_of(kind)
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        for setting in settings:
            check_choice(f"{name_of(kind)} setting", setting, signature.parameters)
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise InputError(f"Can't make {name_of(kind)}: {error}.") from None
    if inspect.isabstract(kind):
        raise InputError(f"{name_of(kind)} has no act method. Write one.")
    return kind(**settings)


def name_of(kind: type) -> str:
    """A class's registered name, or else its own."""
    return registered_name(kind) or kind.__name__


def parse_settings(text: str) -> dict[str, Any]:
    """`a=1,b=word` as a dict."""
    pairs = (part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", text.rstrip(", ")))
    return {name.strip(): parse_value(value) for name, _, value in pairs}


def parse_value(text: str) -> Any:
    """A Python literal, or else the text itself."""
    text = text.strip()
    try:
        return ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text.lower(), text))
    except ValueError, SyntaxError:
        return text
