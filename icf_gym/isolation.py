"""What keeps a run's outcome from depending on the machine, or on the runs before it."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.machinery import PathFinder
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

_global_generators = threading.RLock()


def one_thread() -> AbstractContextManager[Any]:
    """The number of threads can change a sum's rounding, and so a recommendation."""
    import scipy.linalg  # loaded before any clock starts, and before its threads are limited
    import scipy.sparse  # noqa: F401

    return threadpool_limits(1)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, and give the caller's back afterwards."""
    with _global_generators, ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(int(seed))
        np.random.seed(seed)  # noqa: NPY002
        if "torch" in sys.modules:
            _seed_torch(seed, restoring)
        else:
            finder: Any = _SeedsTorchOnImport(seed, restoring)
            sys.meta_path.insert(0, finder)
            restoring.callback(sys.meta_path.remove, finder)
        yield


def _seed_torch(seed: int, restoring: ExitStack) -> None:
    torch = sys.modules["torch"]
    restoring.enter_context(torch.random.fork_rng(devices=[]))
    restoring.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(1)
    torch.manual_seed(seed)


class _SeedsTorchOnImport:
    """An import hook, for code that imports torch only once it runs. Importing it for all takes seconds."""

    def __init__(self, seed: int, restoring: ExitStack) -> None:
        self._seed, self._restoring = seed, restoring

    def find_spec(self, name: str, *_: Any) -> Any:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(module: Any) -> None:
            execute(module)
            for finder in reversed(sys.meta_path):  # as `seeded` blocks are nested, outermost first
                if isinstance(finder, _SeedsTorchOnImport):
                    _seed_torch(finder._seed, finder._restoring)

        spec.loader.exec_module = execute_and_seed
        return spec
