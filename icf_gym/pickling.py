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
"""What a copy in this process shares with its original."""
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
    shared: dict[int, Any] = {}

    def key_if_shared(part: Any) -> int | None:
        if not isinstance(part, _SHARED):
            return None
        shared[id(part)] = part
        return id(part)

    file = io.BytesIO()
    pickler = _Pickler(file)
    pickler.persistent_id = key_if_shared
    try:
        _dump(pickler, value)
        file.seek(0)
        reader: Any = pickle.Unpickler(file)
        reader.persistent_load = shared.__getitem__
        return reader.load()
    except Exception:
        return value
