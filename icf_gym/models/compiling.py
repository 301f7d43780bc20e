"""Loops that NumPy can't express, compiled by numba on first use."""

from collections.abc import Callable
from functools import cached_property, partial
from math import prod
from time import perf_counter
from typing import Any

import numpy as np

_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"contract", "reassoc"}, "error_model": "numpy"}
_unregistered: list[Callable[..., Any]] = []


class Kernel:
    loading_seconds = 0.0
    """What this process has spent on loading kernels. Like an import, it is charged to no agent."""

    def __init__(self, signature: str, function: Callable[..., Any]) -> None:
        self._signature, self._function = signature, function

    def __call__(self, *arguments: Any) -> Any:
        return self.machine_code(*arguments)

    @cached_property
    def machine_code(self) -> Any:
        start = perf_counter()
        import numba.extending

        while _unregistered:
            numba.extending.register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(_unregistered.pop())
        try:
            try:
                return numba.njit(self._signature, cache=True, **_OPTIONS)(self._function)
            except Exception:  # the cache is pickled, so damage to it can raise anything
                numba.njit(cache=True, **_OPTIONS)(self._function).recompile()  # this empties the cache
                return numba.njit(self._signature, cache=True, **_OPTIONS)(self._function)
        except RuntimeError, OSError:  # nowhere to cache it
            return numba.njit(self._signature, **_OPTIONS)(self._function)
        finally:
            Kernel.loading_seconds += perf_counter() - start


def filled(shape: tuple[int, ...], values: Any, dtype: type = np.float32) -> np.ndarray:
    """A fresh array for a kernel, which neither converts nor broadcasts, and checks no bounds."""
    array: np.ndarray = np.empty(shape, dtype)
    array[...] = values
    return array


def aligned(shape: tuple[int, ...], values: Any) -> np.ndarray:
    """As `filled`, in float32 that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(prod(shape) + 16, np.float32)
    array = memory[-memory.ctypes.data % 64 // 4 :][: prod(shape)].reshape(shape)
    array[...] = values
    return array


def compiled(signature: str) -> Callable[[Callable[..., Any]], Kernel]:
    return partial(Kernel, signature)


def shared(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call this function. After editing it, delete `__pycache__`: numba won't notice."""
    _unregistered.append(function)
    return function
