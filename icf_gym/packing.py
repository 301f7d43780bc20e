"""Objects to JSON and arrays, and back, without pickle. docs/formats.md describes the tree.

An object is stored as its kind, its settings and its learned state, so a file outlives a refactoring.
"""

import inspect
import sys
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache, cached_property, partial
from importlib import import_module, metadata
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from icf_gym.errors import ImportRemedy, InputError, listing
from icf_gym.identity import declared, is_ours
from icf_gym.packing_torch import TorchParts

_COLLECTIONS = {"list": list, "tuple": tuple, "set": set}
settings_are_from_file = ContextVar("settings_are_from_file", default=False)
"""True while a constructor runs on a file's settings, which may name no code to import."""


class Storable:
    """An agent, a model, or a part of one that may be stored with it."""

    stored_as: ClassVar[str]
    """Its kind in files, for a class of ours that isn't a registered agent."""
    learned: ClassVar[tuple[str, ...]] = ()
    """The attributes that fitting adds to those of its base classes. A file without them is refused."""

    def settings(self) -> dict[str, Any]:
        """Keywords that would construct it again."""
        if not is_dataclass(self):
            return {}
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}


@cache
def registered_agents() -> dict[str, str]:
    """Each name in the entry-point group `icf_gym.agents`, with the `module:Class` it stands for."""
    return {point.name: point.value for point in metadata.entry_points(group="icf_gym.agents")}


def registered_name(kind: type) -> str | None:
    package = kind.__module__.partition(".")[0]
    for name, target in registered_agents().items():
        module, _, attribute = target.partition(":")
        if attribute == kind.__name__ and module.partition(".")[0] == package:
            return name
    return declared(kind, "stored_as")


def pack(root: Any, name: str | None = None) -> tuple[Any, dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}
    torch_parts = TorchParts()

    def members(values: Mapping[str, Any], where: str) -> dict[str, Any]:
        return {name: packed(value, f"{where}.{name}") for name, value in values.items()}

    def packed(value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype != object:
            key = f"arrays/{len(arrays)}"
            arrays[key] = value
            return {"array": key}
        if type(value) in _COLLECTIONS.values():
            return {type(value).__name__: [packed(member, where) for member in value]}
        if type(value) is OrderedDict:
            return {"ordered": packed(dict(value), where)}
        if type(value) is dict:
            return {"dict": [[packed(part, where) for part in pair] for pair in value.items()]}
        if isinstance(value, np.random.Generator):
            return {"generator": packed(value.bit_generator.state, where)}
        part = None if isinstance(value, Storable) else torch_parts.pack(value, partial(packed, where=where))
        if part:
            return part
        if not isinstance(value, Storable) or "<" in type(value).__qualname__:
            raise InputError(
                f"Can't save {where}, a {type(value).__name__}. Keep only numbers, text, arrays, lists, "
                "dicts, fitted models and networks of top-level classes in attributes. Put anything else in "
                "a local variable, or build it in reset."
            )
        if kind := registered_name(type(value)):
            settings = value.settings()
            state = {name: part for name, part in _attributes(value).items() if name not in settings}
            registry = "kind" if declared(value, "stored_as") else "agent"  # they may share a name
            return {registry: kind, "settings": members(settings, where), "state": members(state, where)}
        return {
            "class": type(value).__qualname__,
            "defined_in": type(value).__module__,
            "parameters": parameters_of(type(value)),
            "state": members(_attributes(value), where),
        }

    return packed(root, name or type(root).__name__), arrays


def unpack(tree: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    torch_parts = TorchParts()

    def unpacked(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        if "torch" in part:
            return torch_parts.unpack(part, unpacked, _find_class)
        if "state" in part:
            return _restored(part, unpacked)
        ((kind, content),) = part.items()
        if kind == "array":
            return arrays[content]
        if kind == "generator":
            return _generator(unpacked(content))
        if kind == "ordered":
            return OrderedDict(unpacked(content))
        if kind == "dict":
            return {unpacked(key): unpacked(value) for key, value in content}
        return _COLLECTIONS[kind](map(unpacked, content))

    return unpacked(tree)


def _restored(tree: Mapping[str, Any], unpacked: Callable[[Any], Any]) -> Any:
    is_users_own = "class" in tree
    # The class comes first, since importing an agent also defines the classes of its parts.
    kind = _find_class(Storable, tree["class"], tree["defined_in"]) if is_users_own else _registered(tree)
    settings = {name: unpacked(part) for name, part in tree.get("settings", {}).items()}
    state = {name: unpacked(part) for name, part in tree["state"].items()}
    instance = _blank(kind, tree, state) if is_users_own else _constructed(kind, settings)
    vars(instance).update(state)
    # A user's own fit need not call ours, so a user's class is held only to what it declares itself.
    bases = [base for base in kind.__mro__ if not (is_users_own and is_ours(base))]
    needed = {name for base in bases for name in declared(base, "learned", ())}
    forwarded = {name for name in needed if isinstance(getattr(kind, name, None), property)}
    _check_names(kind, needed & {*vars(instance), *forwarded}, needed)
    return instance


def _generator(state: dict[str, Any]) -> np.random.Generator:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits = kinds[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)


def _attributes(value: Storable) -> dict[str, Any]:
    cached = {name for name in vars(value) if isinstance(getattr(type(value), name, None), cached_property)}
    return {name: part for name, part in vars(value).items() if name not in cached}


def constructor_of(kind: type) -> inspect.Signature:
    """The signature of `__init__`, without `self`. A class's own would be that of `Agent.__new__`."""
    initialiser = kind.__init__  # type: ignore[misc]
    parameters = [] if initialiser is object.__init__ else inspect.signature(initialiser).parameters.values()
    return inspect.Signature(list(parameters)[1:])


def parameters_of(kind: type) -> list[str]:
    return [name for name, p in constructor_of(kind).parameters.items() if p.kind != p.VAR_KEYWORD]


def _registered(tree: Mapping[str, Any]) -> Any:
    if "kind" in tree:
        return {declared(kind, "stored_as"): kind for kind in _subclasses(Storable)}[tree["kind"]]
    name = tree["agent"]
    if name not in registered_agents():
        raise InputError(f"The file holds a {name!r}, which isn't installed here. Install its package.")
    return resolve_name(registered_agents()[name])


def _constructed(kind: Any, settings: dict[str, Any]) -> Any:
    try:
        with settings_are_from_file.set(True):
            instance = kind(**settings)
    except TypeError:
        _check_names(kind, settings, parameters_of(kind))
        raise
    _check_names(kind, settings, instance.settings())
    return instance


def _find_class(base: type, name: str, module: str) -> type:
    """A user's class is found by name, wherever it has moved."""
    # A file may not choose what gets imported: only the modules that a package registers its agents in.
    for target in registered_agents().values():
        home = target.partition(":")[0]
        if home.partition(".")[0] == module.partition(".")[0]:
            import_module(home)
    named = {kind for kind in _subclasses(base) if kind.__qualname__ == name and _is_current(kind)}
    found = [kind for kind in named if kind.__module__ == module] or list(named)
    if len(found) != 1:
        cause = "is defined more than once" if found else "isn't defined"
        remedy = ImportRemedy("If you trust it", module=module)
        raise InputError(f"The file holds a {name}, which {cause} here.", remedy)
    return found[0]


def _blank(kind: type, tree: Mapping[str, Any], state: Collection[str]) -> Any:
    """An instance of a user's class, made without running any of its code."""
    _check_names(kind, tree.get("parameters", parameters_of(kind)), parameters_of(kind))
    if is_dataclass(kind):
        names = {field.name for field in fields(kind)}
        _check_names(kind, names & set(state), names)
    return object.__new__(kind)


def _is_current(kind: type) -> bool:
    """False for a class that a notebook has since defined again."""
    found = sys.modules.get(kind.__module__)
    for part in kind.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is kind


def _check_names(kind: type, stored: Collection[str], expected: Collection[str]) -> None:
    if odd := sorted(set(stored) ^ set(expected)):
        raise InputError(
            f"The file's {kind.__name__} doesn't match the class as it is now, in: {listing(odd)}. "
            "Load it with the code that saved it, or train it again."
        )


def _subclasses(base: type) -> Iterator[type]:
    kind: type
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)
