"""Objects to JSON and arrays, and back, without pickle.

Only plain values, arrays and instances of given classes are stored. Loading only sets attributes.
"""

import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import metadata
from pkgutil import resolve_name
from typing import Any

import numpy as np

from icf_gym.errors import InputError

_COLLECTIONS = {"list": list, "tuple": tuple, "set": set}


def pack(root: Any, classes: tuple[type, ...]) -> tuple[Any, dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}

    def packed(value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype != object:
            arrays[key := f"arrays/{len(arrays)}"] = value
            return {"array": key}
        if type(value) in _COLLECTIONS.values():
            return {type(value).__name__: [packed(member, where) for member in value]}
        if type(value) is dict:
            return {"dict": [[packed(part, where) for part in pair] for pair in value.items()]}
        if _is_storable(type(value), classes):
            is_frozen = is_dataclass(value) and value.__dataclass_params__.frozen  # type: ignore[union-attr]
            names = [field.name for field in fields(value)] if is_frozen else vars(value)
            attributes = {name: packed(getattr(value, name), f"{where}.{name}") for name in names}
            return {"class": f"{type(value).__module__}:{type(value).__qualname__}", "attributes": attributes}
        raise InputError(
            f"Can't save {where}, a {type(value).__name__}. After fit, keep only numbers, text, arrays, "
            "lists, dicts and fitted models in attributes, and build anything else in reset."
        )

    return packed(root, type(root).__name__), arrays


def unpack(tree: Any, arrays: Mapping[str, np.ndarray], classes: tuple[type, ...]) -> Any:
    if not isinstance(tree, dict):
        return tree
    if "class" in tree:
        instance: Any = object.__new__(_find_class(tree["class"], classes))
        vars(instance).update(
            {name: unpack(part, arrays, classes) for name, part in tree["attributes"].items()}
        )
        return instance
    ((kind, content),) = tree.items()
    if kind == "array":
        return arrays[content]
    if kind == "dict":
        return {unpack(key, arrays, classes): unpack(value, arrays, classes) for key, value in content}
    return _COLLECTIONS[kind](unpack(member, arrays, classes) for member in content)


class Storable:
    """Marks a part of a model or an agent that may be stored with it."""


def _is_storable(kind: Any, classes: tuple[type, ...]) -> bool:
    return isinstance(kind, type) and issubclass(kind, (*classes, Storable)) and "<" not in kind.__qualname__


def _find_class(name: str, classes: tuple[type, ...]) -> type:
    module = name.partition(":")[0]
    try:
        # A file may not choose what gets imported: a class must be installed as an agent, or loaded.
        is_known = module in sys.modules or module.partition(".")[0] in _agent_packages()
        kind = resolve_name(name) if is_known else None
    except AttributeError:
        kind = None
    if not _is_storable(kind, classes):
        raise InputError(
            f"The file holds a {name}, which isn't defined here. If you trust it, import {module} first."
        )
    return kind  # type: ignore[return-value]


def _agent_packages() -> set[str]:
    return {
        "icf_gym",
        *(point.module.partition(".")[0] for point in metadata.entry_points(group="icf_gym.agents")),
    }
