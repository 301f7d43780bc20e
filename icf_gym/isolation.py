"""What keeps a run's outcome from depending on the machine, or on the runs before it."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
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
        if torch := sys.modules.get("torch"):
            restoring.enter_context(torch.random.fork_rng(devices=[]))
            restoring.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            torch.manual_seed(seed)
        yield
