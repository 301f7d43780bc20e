"""A function `(observation, info) -> action` as an agent."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy, deepcopy
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.errors import InputError


class FunctionAgent(Agent):
    """Plays one user after another, on its own copy of the function and whatever state that keeps."""

    def __init__(self, function: Callable[..., Any], reset: Callable[[], Any] | None, wrappers: Any) -> None:
        self.function, self.new_user = map(_Copier().copy, (function, reset))
        self.env_needs = EnvNeeds(observations=True, one_at_a_time=True, wrappers=wrappers)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        if self.new_user is not None:
            self.new_user()

    def __deepcopy__(self, memo: dict[int, Any]) -> "FunctionAgent":
        return FunctionAgent(self.function, self.new_user, self.env_needs.wrappers)

    def on_start(self, turn: Turn) -> None:
        pass

    def on_turn(self, turn: Turn) -> Any:
        return (self.function(*turn.alone()),)

    def on_answers(self, turn: Turn) -> None:
        pass

    def act(self, allowed: np.ndarray) -> np.ndarray:
        raise InputError("A function needs an environment's observations. Give it to icf_gym.compare.")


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
        known = dict(self._memo)
        with suppress(Exception):
            return deepcopy(value, self._memo)
        self._memo = known  # without the half-made copies
        return self._around_the_shared(value)

    def _around_the_shared(self, value: Any) -> Any:
        if not (callable(value) and vars(type(value)).get("__dict__")):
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
