"""Pickles users' code with its state. By itself, cloudpickle does so only for a script or a notebook."""

import io
import pickle
import site
import sys
import sysconfig
import threading
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from icf_gym.data.catalogue import Immutable
from icf_gym.identity import is_ours

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_SHARED = (type, ModuleType, Immutable, io.IOBase, type(threading.Lock()), type(threading.RLock()))
_registering = threading.Lock()


class _Pickler(cloudpickle.Pickler):
    """Takes by value each module of the user's own that it meets."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type) and not is_ours(value):
            _take_by_value(sys.modules.get(value.__module__))
        elif isinstance(value, ModuleType) and not value.__name__.startswith(("icf_gym", "icf_agents")):
            _take_by_value(value)
        return super().reducer_override(value)


def _take_by_value(module: Any) -> None:
    file = getattr(module, "__file__", None) or ""
    if file.endswith(".py") and not file.startswith(_INSTALLED):
        cloudpickle.register_pickle_by_value(module)


class _Copier(_Pickler):
    """Leaves out what a copy in this process shares with its original."""

    shared: dict[int, Any]

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, _SHARED):
            return None
        self.shared[id(value)] = value
        return id(value)


class _Reader(pickle.Unpickler):
    shared: dict[int, Any]

    def persistent_load(self, key: int) -> Any:
        return self.shared[key]


def _dump(pickler: _Pickler, value: Any) -> None:
    with _registering:
        before = cloudpickle.list_registry_pickle_by_value()
        try:
            pickler.dump(value)
        finally:
            for name in cloudpickle.list_registry_pickle_by_value() - before:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])


def pickled(value: Any) -> bytes:
    """`value`, with the globals and class attributes that its code uses, as they now stand."""
    file = io.BytesIO()
    _dump(_Pickler(file), value)
    return file.getvalue()


def copy_of(value: Any) -> Any:
    """A deep copy, of a function's closure and globals too. What can't be pickled is given back as it is."""
    file = io.BytesIO()
    copier = _Copier(file)
    copier.shared = {}
    try:
        _dump(copier, value)
        file.seek(0)
        reader = _Reader(file)
        reader.shared = copier.shared
        return reader.load()
    except Exception:
        return value
