"""A user who is shown too much of one genre leaves."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from icf_gym.envs.base import METADATA, cores_of
from icf_gym.envs.boredom import BoredomRule, Genres, RecentGenres, genre_flags
from icf_gym.envs.origin import note_origin, origin_of
from icf_gym.envs.single import RecommendationEnv
from icf_gym.envs.vector import RecommendationVectorEnv
from icf_gym.errors import InputError
from icf_gym.wrappers.base import MaskedWrapper, PerUserWrapper, with_slots


class VectorBoredom(PerUserWrapper):
    """`Boredom` for the native vector environment."""

    def __init__(
        self, env: VectorEnv, window: int = BoredomRule.window, tolerance: int = BoredomRule.tolerance
    ) -> None:
        if not isinstance(env.unwrapped, RecommendationVectorEnv):
            raise InputError(
                "Boredom must go inside a SyncVectorEnv or AsyncVectorEnv. "
                'Use gym.make_vec(id, n, "sync", wrappers=[Boredom]), or "async".'
            )
        super().__init__(env)
        self._recent, space = _set_up(env, env.single_observation_space, window, tolerance, env.num_envs)
        self.single_observation_space, self.observation_space = space, batch_space(space, env.num_envs)
        self._users = np.arange(env.num_envs)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        core: Any = self.unwrapped
        core.lends_observations = self.env is core  # `observe` copies them, and once is enough
        try:
            return super().step(actions)
        finally:
            core.lends_observations = False

    def restart(self, envs: np.ndarray, info: dict[str, Any]) -> None:
        self._recent.restart(np.flatnonzero(envs))

    def take(self, info: dict[str, Any]) -> np.ndarray:
        slates = info["item"].reshape(self.num_envs, -1).T
        left = np.zeros(self.num_envs, bool)
        for items in slates:
            left |= self._recent.show(self._users, items)
        info["left"], info["_left"] = left, info["_item"].copy()
        return left

    def on_reset(self, info: dict[str, Any]) -> None:
        info["left"], info["_left"] = np.zeros(self.num_envs, bool), info["_item"].copy()

    def observe(self, observations: np.ndarray) -> np.ndarray:
        return np.concatenate((observations, self._recent.shares), axis=1)


class Boredom(MaskedWrapper):
    """Ends the episode, with `info["left"]`, once an item's genre has come up too often of late.

    The observation gains each genre's count in the window, divided by `window`. Given the native vector
    environment, this makes a `VectorBoredom`.

    Args:
        env: An environment whose items have genres.
        window: How many of the items just before count.
        tolerance: How often a genre may occur among them.
    """

    vector_form = VectorBoredom

    def __init__(
        self, env: gym.Env, window: int = BoredomRule.window, tolerance: int = BoredomRule.tolerance
    ) -> None:
        super().__init__(env, window=window, tolerance=tolerance)
        self._recent, self.observation_space = _set_up(env, env.observation_space, window, tolerance, 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._recent.restart(0)
        info["left"] = False
        return self._extended(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        items, left = info["item"], False
        for item in (items,) if type(items) is int else np.ravel(items).tolist():
            left = self._recent.show(0, item) or left
        info["left"] = left
        if left:
            self.unwrapped.end_episodes()  # type: ignore[attr-defined]
        return self._extended(observation), reward, terminated or left, truncated, info

    def _extended(self, observation: np.ndarray) -> np.ndarray:
        return np.concatenate((observation, self._recent.shares[0]))


def _set_up(env: Any, beneath: Any, window: int, tolerance: int, n_users: int) -> tuple[RecentGenres, Box]:
    (core,), rule = cores_of(env, "Boredom"), BoredomRule(window, tolerance)
    if not isinstance(beneath, Box) or len(beneath.shape) != 1:
        raise InputError("Boredom adds to a flat observation. Put it beneath wrappers that reshape that.")
    flags = genre_flags(core.scenario.ratings.catalogue)
    core.tell_agents(rule, partial(Boredom, window=window, tolerance=tolerance))
    space = with_slots(beneath, np.zeros(flags.shape[1]), np.ones(flags.shape[1]))
    if origin := origin_of(beneath):
        note_origin(space, origin)
    return RecentGenres(rule, Genres(flags), n_users), space


def make_bored(
    window: int = BoredomRule.window, tolerance: int = BoredomRule.tolerance, **keywords: Any
) -> gym.Env:
    return Boredom(RecommendationEnv(**keywords), window, tolerance)


def make_bored_vec(
    window: int = BoredomRule.window, tolerance: int = BoredomRule.tolerance, **keywords: Any
) -> VectorEnv:
    return VectorBoredom(RecommendationVectorEnv(**keywords), window, tolerance)


make_bored.metadata = METADATA  # type: ignore[attr-defined]  # gym.make reads the render modes here
