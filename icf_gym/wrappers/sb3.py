"""The native vector environment as a Stable-Baselines3 `VecEnv`."""

import inspect
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from icf_gym.envs.base import cores_of
from icf_gym.envs.origin import origin_of
from icf_gym.envs.provenance import METADATA_KEY, Provenance
from icf_gym.errors import InputError, needs_extra
from icf_gym.wrappers.base import alters_nothing, layers_of

with needs_extra("rl"):
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv


class SB3VecEnv(VecEnv):
    """Adapts `gym.make_vec(id, n)` or `task.make_vec(n)`, with or without wrappers.

    `infos` are empty until an episode ends. Then they have "terminal_observation", "episode" and "user".
    """

    def __init__(self, env: VectorEnv) -> None:
        if not isinstance(env, VectorEnv):
            raise InputError("SB3VecEnv takes a vector environment, as from gym.make_vec(id, 64).")
        if env.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            raise InputError("SB3VecEnv does the resetting itself. Leave autoreset_mode at its default.")
        if not getattr(env.unwrapped, "copy", True):
            raise InputError(
                "Stable-Baselines3 keeps each observation until after the next step, which under copy=False "
                "would overwrite it. Make the vector environment without copy=False."
            )
        self.env, self._cores = env, cores_of(env, "SB3VecEnv")
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        if origin := origin_of(self.observation_space):
            origin["unaltered"] = all(map(alters_nothing, layers_of(env)))
        self._masks = np.ones((self.num_envs, self._cores[0].episodes.n_items), np.int8)
        self._returns, self._began = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._n_steps, self._started = 0, perf_counter()
        served = {id(core.scenario): core.scenario for core in self._cores}
        self._served = [Provenance.served_by(scenario).to_json() for scenario in served.values()]

    def reset(self) -> np.ndarray:
        users = [options["user"] for options in self._options if "user" in options]
        seeds: Any = self._seeds
        observations, info = self.env.reset(seed=seeds, options={"users": users} if users else None)
        self._reset_seeds()
        self._reset_options()
        self._masks, self._returns[:], self._began[:] = info["action_mask"], 0, self._n_steps
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions
        self._tell_learner()

    def _tell_learner(self) -> None:
        """Note these users on a model that is learning here. It saves its attributes, so the note lasts.

        Stable-Baselines3 doesn't tell an environment who steps it, so the model is found among the callers.
        """
        frame = inspect.currentframe()
        while frame is not None and frame.f_code.co_name != "collect_rollouts":
            frame = frame.f_back
        model = frame.f_locals.get("self") if frame else None
        if isinstance(model, BaseAlgorithm) and model.env is not None and model.env.unwrapped is self:
            noted = vars(model).setdefault(METADATA_KEY, [])
            noted += [some for some in self._served if some not in noted]

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        self._masks, ended = info["action_mask"], terminated | truncated
        self._returns += rewards
        self._n_steps += 1
        infos: list[dict[str, Any]] = [{} for _ in self._seeds]
        if np.count_nonzero(ended):
            seconds = round(perf_counter() - self._started, 6)
            for env in np.flatnonzero(ended).tolist():
                length, user = self._n_steps - self._began.item(env), info["user"].item(env)
                infos[env] = {
                    "terminal_observation": observations[env],
                    "TimeLimit.truncated": not terminated[env],
                    "episode": {"r": self._returns.item(env), "l": length, "t": seconds, "user": user},
                    "user": user,
                }
            self._returns[ended], self._began[ended] = 0, self._n_steps
            observations, info = self.env.reset(options={"reset_mask": ended})
            self._masks[ended] = info["action_mask"][ended]
        return observations, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> np.ndarray:
        """As the wrappers left them; for slates, once per position, end to end."""
        return np.tile(self._masks != 0, self._cores[0].scenario.rules.slate_size)

    def env_method(
        self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any
    ) -> list[Any]:
        """Call a batched method, such as `action_masks`, and split its result by environment."""
        owner = self if method_name == "action_masks" else self.env.unwrapped
        results = getattr(owner, method_name)(*arguments, **keywords)
        return [None if results is None else results[env] for env in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._cores[env % len(self._cores)], attr_name) for env in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if indices is not None:
            raise InputError("The environments share their attributes, so set them without indices.")
        for core in self._cores:
            setattr(core, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        # The episode statistics above are those of a Monitor.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env.render()  # type: ignore[return-value]

    def close(self) -> None:
        self.env.close()
