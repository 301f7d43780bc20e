"""The action space of slates and of vector environments."""

from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector.utils import batch_space


class Items(MultiDiscrete):
    """A `MultiDiscrete` whose `sample` also takes `info["action_mask"]` as it comes."""

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        """With a mask for one environment or a row for each, distinct items from those that it allows."""
        if not isinstance(mask, np.ndarray):
            return super().sample(mask, probability)
        rows = np.atleast_2d(mask)
        keys = self.np_random.random(rows.shape) + rows
        size = self.nvec.size // len(rows)
        chosen = np.argpartition(-keys, range(size))[:, :size]
        return chosen.reshape(self.shape).astype(self.dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Learners pickle their spaces, and a saved model must not depend on where this class lives.
        return MultiDiscrete, (self.nvec,), vars(self)

    @classmethod
    def like(cls, space: Any) -> Any:
        """Turn a `MultiDiscrete` that was unpickled or copied back into this class."""
        if type(space) is MultiDiscrete:
            space.__class__ = cls
        return space


@batch_space.register(Items)
def _batched(space: Items, n: int = 1) -> Items:
    return Items(np.tile(space.nvec, (n, 1)))
