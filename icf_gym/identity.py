"""What makes two runs the same. Identity is declared, because code can't be hashed reliably.

Our own classes are known by name and settings, and get a `version` once a change moves their scores.
Anyone else's code is known only by the `version` that its author gives it.
"""

import inspect
from collections.abc import Container, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
import xxhash

from icf_gym.errors import InputError, listing

_OUR_PACKAGES = ("icf_gym", "icf_agents")


def declared(subject: Any, name: str, default: Any = None) -> Any:
    """What a function or class says of itself. A subclass may behave otherwise, so it inherits nothing."""
    own = getattr(subject, "__dict__", {})
    return own[name] if name in own else vars(type(subject)).get(name, default)


def is_ours(subject: Any) -> bool:
    return str(_code_of(subject).__module__).partition(".")[0] in _OUR_PACKAGES


def describe(value: Any) -> Any:
    """`value` in JSON's types. Code is given by its name and `version_of` it."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): describe(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [describe(member) for member in value]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"array {value.shape} {xxhash.xxh3_64_hexdigest(value.tobytes())}"
    if isinstance(value, partial):
        own_version = {} if declared(value, "version") is None else version_of(value)
        return describe(value.func) | {"arguments": describe(_arguments_of(value))} | own_version
    described = {"name": _code_of(value).__name__}
    if declared(value, "version") is not None:
        described = plain_attributes(value) | described
    if _code_of(value) is value:
        return described | version_of(value)
    if is_dataclass(value):
        settings = {field.name: getattr(value, field.name) for field in fields(value)}
        return described | describe(settings) | version_of(value)
    # Even one of ours, such as an agent, may hold anything. Only a version can vouch for it.
    return described | {"version": None} | version_of(value)


def plain_attributes(instance: Any) -> dict[str, Any]:
    """Those of an instance's attributes that can be known. Its version has to stand for the rest."""
    attributes = {} if _code_of(instance) is instance else getattr(instance, "__dict__", {})
    is_data = bool | int | float | str | PurePath | list | tuple | dict | np.ndarray | np.generic
    parts = {
        name: _arguments_of(part) if isinstance(part, partial) else part for name, part in attributes.items()
    }
    described = {name: describe(part) for name, part in parts.items() if isinstance(part, is_data)}
    return {name: part for name, part in described.items() if is_known(part)}


def _arguments_of(function: partial[Any]) -> list[Any]:
    return [*function.args, function.keywords]


def version_of(subject: Any) -> dict[str, Any]:
    """The "version" entry of a description. None stands for code that may have changed unseen."""
    version = declared(subject, "version")
    if version is None:
        return {} if is_ours(subject) else {"version": None}
    return {"version": str(version)}


def is_known(description: Any) -> bool:
    """Whether equal descriptions are sure to mean equal behaviour."""
    if isinstance(description, dict):
        return description.get("version", "") is not None and all(map(is_known, description.values()))
    return not isinstance(description, list) or all(map(is_known, description))


def code_hash(*parts: Any) -> str:
    """Tells apart functions or classes of one name. Equal hashes prove nothing: what they call is unseen."""
    return xxhash.xxh3_64_hexdigest(repr(_outline(parts)).encode())


def _outline(part: Any) -> Any:
    if isinstance(part, int | float | str | bytes):
        return part
    if isinstance(part, tuple):
        return [_outline(member) for member in part]
    if isinstance(part, partial):
        return _outline((part.func, part.args, *part.keywords.items()))
    if inspect.iscode(part):
        return _outline((part.co_code, part.co_consts, part.co_names))
    if inspect.isfunction(part):
        enclosed = [value for value in inspect.getclosurevars(part).nonlocals.values() if not callable(value)]
        return _outline((part.__code__, part.__defaults__, *enclosed))
    methods = () if is_ours(part) else tuple(filter(inspect.isfunction, vars(type(part)).values()))
    return _outline(tuple(inspect.unwrap(method).__code__ for method in methods))


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """What differs, in words. An entry that only one side has recorded can't be compared."""
    return [
        f"{name}: {stored[name]} and {value}" if len(f"{stored[name]}{value}") < 24 else name
        for name, value in wanted.items()
        if name in stored and stored[name] != value
    ]


def in_full(
    stored: Mapping[str, Any], wanted: Mapping[str, Any], ignored: Container[str]
) -> list[dict[str, Any]]:
    """Both with None for what only the other has, so that this counts as a difference too."""
    names = [name for name in {**stored, **wanted} if name not in ignored]
    return [{name: side.get(name) for name in names} for side in (stored, wanted)]


def check_same(stored: Mapping[str, Any], wanted: Mapping[str, Any], holder: str, remedy: str) -> None:
    """The one check behind resuming, merging, `reproduce` and the study."""
    if differing := differences(stored, wanted):
        raise InputError(f"{holder} other settings ({listing(differing)}), which can't be mixed. {remedy}")


def _code_of(subject: Any) -> Any:
    return subject if isinstance(subject, type) or inspect.isroutine(subject) else type(subject)
