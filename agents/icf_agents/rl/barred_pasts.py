"""Masks for the items of a user's past, with one slot in the observation and none for each item."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from icf_gym.toolkit import PerUserWrapper


class BarredPasts(PerUserWrapper):
    """Appends a number for the user to the observation. `cells` turns those numbers back into pasts."""

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        width = env.single_observation_space.shape[0] + 1  # type: ignore[index]
        self.single_observation_space = Box(-np.inf, np.inf, (width,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._numbers: dict[Any, int] = {}
        self._items: list[np.ndarray] = []
        self._present = np.zeros((env.num_envs, 1), np.float32)

    def restart(self, envs: np.ndarray, info: dict[str, Any]) -> None:
        for env in np.flatnonzero(envs):
            user = info["user"][env]
            if user not in self._numbers:
                self._numbers[user] = len(self._items)
                self._items.append(info["past"][env].items)
            self._present[env] = self._numbers[user]

    def take(self, info: dict[str, Any]) -> None:
        pass

    def observe(self, observations: Any) -> np.ndarray:
        return np.hstack([observations, self._present])

    def cells(self, numbers: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For every item in these users' pasts: its user's place in `numbers`, and the item."""
        pasts = [self._items[number] for number in numbers.long().tolist()]
        places = np.repeat(np.arange(len(pasts)), [len(past) for past in pasts])
        return torch.from_numpy(places), torch.from_numpy(np.concatenate(pasts, dtype=np.int64))
