"""What our wrappers share: the masks, and keeping something for each user of a vector environment."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from icf_gym.envs import infos
from icf_gym.errors import InputError
from icf_gym.identity import is_ours
from icf_gym.overriding import inherits

_TRANSPARENT = {
    *(f"gymnasium.{name}" for name in ("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics")),
    *("gymnasium.TimeLimit", "stable_baselines3.Monitor", "sb3_contrib.ActionMasker"),
}


class MaskedWrapper(gym.Wrapper, RecordConstructorArgs):
    """The base of our wrappers. Given a vector environment, each makes its `vector_form` instead.

    Gymnasium's wrappers forward no attributes, so each also offers `action_masks`.
    """

    vector_form: ClassVar[type[VectorWrapper]]

    def __new__(cls, env: Any = None, *settings: Any, **named: Any) -> Any:
        if not isinstance(env, VectorEnv):
            return super().__new__(cls)
        if not cls.has_vector_form():
            raise InputError(
                f"{cls.__name__} changes what a single environment does, so it can't wrap a vector one. "
                f'Use gym.make_vec(id, n, "sync", wrappers=[{cls.__name__}]).'
            )
        return cls.vector_form(env, *settings, **named)

    @classmethod
    def has_vector_form(cls) -> bool:
        """False for a subclass with an override, which the vector form would ignore."""
        parent = next(kind for kind in cls.__mro__ if "vector_form" in vars(kind))
        return inherits(cls, parent, "__init__", "reset", "step", "action_masks")

    def __init__(self, env: gym.Env, **settings: Any) -> None:
        RecordConstructorArgs.__init__(self, **settings)
        gym.Wrapper.__init__(self, env)

    def action_masks(self) -> np.ndarray:
        return self.env.get_wrapper_attr("action_masks")()


class MaskedVectorWrapper(VectorWrapper):
    def action_masks(self) -> np.ndarray:
        base: Any = self.unwrapped
        return np.stack(base.call("action_masks")) if hasattr(base, "call") else base.action_masks()


class PerUserWrapper(MaskedVectorWrapper):
    """A vector wrapper that keeps something about each user, in each of the three autoreset modes."""

    @abstractmethod
    def restart(self, envs: np.ndarray, info: dict[str, Any]) -> None:
        """Meet the new users of the environments in this mask."""

    @abstractmethod
    def take(self, info: dict[str, Any]) -> np.ndarray | None:
        """Take in a step's answers. Returns a mask of the episodes that this ends, or None."""

    @abstractmethod
    def observe(self, observations: Any) -> np.ndarray:
        """This wrapper's observations, from those beneath."""

    def on_reset(self, info: dict[str, Any]) -> None:
        """Add to a reset's info the entries that `take` adds to a step's."""

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        resetting = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        observations, info = self.env.reset(seed=seed, options=options)
        self.restart(resetting, info)
        self.on_reset(info)
        return self.observe(observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            return self._step_and_reset(observations, rewards, terminated, truncated, info)
        ending = self.take(info)
        were_reset = info["item"].reshape(self.num_envs, -1)[:, 0] < 0
        if np.count_nonzero(were_reset):
            self.restart(were_reset, info)
        if ending is not None:
            self.unwrapped.end_episodes(ending)  # type: ignore[attr-defined]
            terminated = terminated | ending
        return self.observe(observations), rewards, terminated, truncated, info

    def _step_and_reset(
        self, observations: Any, rewards: Any, terminated: Any, truncated: Any, info: dict[str, Any]
    ) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        # First the step as it was, before any environment beneath reset itself.
        were_reset, last, last_info = terminated | truncated, observations.copy(), info
        if were_reset.any():
            last[were_reset] = np.stack(info["final_obs"][were_reset])
            final_info = info["final_info"]
            info = {key: value for key, value in info.items() if "final_" not in key}
            last_info = infos.overlaid(info, final_info, were_reset)
        ending = self.take(last_info)
        terminated = terminated if ending is None else terminated | ending
        if not (ended := terminated | truncated).any():
            return self.observe(observations), rewards, terminated, truncated, last_info
        final = infos.final_entries(self.observe(last), last_info, ended)
        if (waiting := ended & ~were_reset).any():
            observations, fresh = self.env.reset(options={"reset_mask": waiting})
            info = infos.overlaid(info, fresh, waiting)
        self.restart(ended, info)
        info = dict(info)
        self.on_reset(info)
        info = infos.overlaid(last_info, info, ended) | final
        return self.observe(observations), rewards, terminated, truncated, info


def layers_of(env: gym.Env | VectorEnv) -> Iterator[Any]:
    """An environment's wrappers from the outside in, then the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper | VectorWrapper):
        yield from layers_of(env.env)


def alters_nothing(layer: Any) -> bool:
    """Whether a layer is ours, or known to pass observations on as they are."""
    return (
        is_ours(layer) or f"{type(layer).__module__.partition('.')[0]}.{type(layer).__name__}" in _TRANSPARENT
    )


def with_slots(space: Box, low: np.ndarray, high: np.ndarray) -> Box:
    """A flat box with more slots at its end."""
    low, high = (np.concatenate(ends, dtype=np.float32) for ends in ((space.low, low), (space.high, high)))
    return Box(low, high, dtype=np.float32)
