"""The native vector environment as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from icf_gym.envs.vector import RecommendationVectorEnv
from icf_gym.errors import InputError, needs_extra

with needs_extra("rl"):
    from stable_baselines3.common.vec_env import VecEnv


class SB3VecEnv(VecEnv):
    """Adapts `gym.make_vec(id, n)`, with or without our wrappers.

    `infos` are empty until an episode ends. Then they have "terminal_observation", "episode" and "user".
    """

    def __init__(self, env: VectorEnv) -> None:
        base = getattr(env, "unwrapped", None)
        if not isinstance(base, RecommendationVectorEnv):
            raise InputError("SB3VecEnv takes a native vector environment, as from gym.make_vec(id, 64).")
        if base.autoreset_mode is AutoresetMode.SAME_STEP:
            raise InputError("SB3VecEnv does the resetting itself. Leave autoreset_mode at its default.")
        self.env, self._base = env, base
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._returns = np.zeros(self.num_envs)
        self._started = perf_counter()

    def reset(self) -> np.ndarray:
        users = [options["user"] for options in self._options if "user" in options]
        seeds: Any = self._seeds
        observations, _ = self.env.reset(seed=seeds, options={"users": users} if users else None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, ended, _, info = self.env.step(self._actions)
        self._returns += rewards
        infos: list[dict[str, Any]] = [{} for _ in self._seeds]
        if np.count_nonzero(ended):
            shared = {"l": self._base.scenario.rules.horizon, "t": round(perf_counter() - self._started, 6)}
            for seat in np.flatnonzero(ended):
                infos[seat] = {
                    "terminal_observation": observations[seat],
                    "TimeLimit.truncated": False,
                    "episode": {"r": self._returns.item(seat), **shared},
                    "user": info["user"].item(seat),
                }
            self._returns[ended] = 0
            observations, _ = self.env.reset(options={"reset_mask": ended})
        return observations, rewards.astype(np.float32), ended, infos

    def env_method(
        self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any
    ) -> list[Any]:
        """Call a batched method, such as `action_masks`, and split its result by environment."""
        results = getattr(self._base, method_name)(*arguments, **keywords)
        return [None if results is None else results[seat] for seat in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._base, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if indices is not None:
            raise InputError("The environments share their attributes, so set them without indices.")
        setattr(self._base, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        # The episode statistics above are those of a Monitor.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self._base.render()

    def close(self) -> None:
        self.env.close()
