"""Fresh copies of users' code, so that no run remembers the users of another."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy, deepcopy
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from icf_gym.identity import is_ours


def fresh_copies(*values: Any) -> list[Any]:
    """Copies that share state with one another as the originals did, and none with the originals."""
    return list(map(_Copier().copy, values))


def own_class_state(instance: Any) -> None:
    """Give an instance its own copy of each array, or empty container, that a user's class holds for all."""
    for base in (base for base in type(instance).__mro__ if not is_ours(base)):
        for name, value in vars(base).items():
            is_state = (
                isinstance(value, np.ndarray) or (isinstance(value, list | dict | set) and not value)
            ) and not name.startswith("__")
            if is_state and name != "search_space" and hasattr(instance, "__dict__"):
                vars(instance).setdefault(name, deepcopy(value))


class _Copier:
    """`deepcopy`, which also copies a function's closure, defaults, attributes and the globals that it uses.

    What can't be copied, such as an open file, is shared.
    """

    def __init__(self) -> None:
        self._memo: dict[int, Any] = {}
        self._namespaces: dict[int, dict[str, Any]] = {}

    def copy(self, value: Any) -> Any:
        if id(value) in self._memo:
            return self._memo[id(value)]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return MethodType(self.copy(value.__func__), self.copy(value.__self__))
        if isinstance(value, partial):
            keywords = {name: self.copy(part) for name, part in value.keywords.items()}
            return partial(self.copy(value.func), *map(self.copy, value.args), **keywords)
        if isinstance(value, ModuleType | type):
            return value
        if isinstance(owner := getattr(value, "__self__", None), list | dict | set):  # such as state.clear
            return getattr(self.copy(owner), value.__name__)
        known, twin = dict(self._memo), None
        with suppress(Exception):
            twin = deepcopy(value, self._memo)
        if twin is None:
            self._memo = known  # without the half-made copies
            twin = self._around_the_shared(value)
        if twin is not value and self._is_users_own(value):
            own_class_state(twin)
        return twin

    def _is_users_own(self, value: Any) -> bool:
        """Whether it is the policy itself, or of a class from the policy's module."""
        modules = {namespace.get("__name__") for namespace in self._namespaces.values()}
        return hasattr(value, "__dict__") and (callable(value) or type(value).__module__ in modules)

    def _around_the_shared(self, value: Any) -> Any:
        if not self._is_users_own(value):
            return value
        twin = self._memo[id(value)] = copy(value)
        vars(twin).update({name: self.copy(part) for name, part in vars(value).items()})
        return twin

    def _function(self, function: FunctionType) -> FunctionType:
        original = function.__globals__
        namespace = self._namespaces.setdefault(id(original), dict(original))
        closure = function.__closure__ or ()
        cells = tuple(self._memo.setdefault(id(cell), CellType()) for cell in closure)
        twin = self._memo[id(function)] = FunctionType(function.__code__, namespace, closure=cells)
        for name in original.keys() & _names_in(function.__code__):
            # A function from another module is a library's, and its state isn't the policy's.
            if getattr(original[name], "__globals__", original) is original:
                namespace[name] = self.copy(original[name])
        for cell, new in zip(closure, cells, strict=True):
            with suppress(ValueError):  # an empty cell
                new.cell_contents = self.copy(cell.cell_contents)
        twin.__defaults__ = tuple(map(self.copy, function.__defaults__ or ()))
        twin.__kwdefaults__ = {
            name: self.copy(part) for name, part in (function.__kwdefaults__ or {}).items()
        }
        vars(twin).update({name: self.copy(part) for name, part in vars(function).items()})
        return twin


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
