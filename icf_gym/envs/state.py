"""Arrays that one environment can read as quickly as many."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np


class State:
    """Named arrays. `state.rating[env, ...]` takes an array of environments, or a single one."""

    def __init__(self, **arrays: np.ndarray) -> None:
        self.arrays = SimpleNamespace(**arrays)

    @cached_property
    def numbers(self) -> SimpleNamespace:
        """The same memory as memory views. They give Python's numbers, which are far faster than NumPy's."""
        return SimpleNamespace(**{name: array.data for name, array in vars(self.arrays).items()})

    @cached_property
    def first(self) -> SimpleNamespace:
        """Each array's first row, with booleans as the int8 that Gymnasium's masks are."""
        rows = {name: array[0] for name, array in vars(self.arrays).items() if array.ndim > 1}
        return SimpleNamespace(
            **{name: row.view(np.int8) if row.dtype == bool else row for name, row in rows.items()}
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"arrays": self.arrays}  # views can't be pickled or copied
