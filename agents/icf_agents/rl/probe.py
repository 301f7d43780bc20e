"""What a little random play shows of a training environment, without being told its rules."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv

from icf_gym.toolkit import cores_of

_FIRST_STEPS = 32


def ends_early(env: VectorEnv, horizon: int, seed: int) -> bool:
    """Whether any episode of random play ends before the horizon."""
    rng, (_, info) = np.random.default_rng(seed), env.reset(seed=seed)
    for _ in range(horizon - 1):
        _, _, terminated, truncated, info = env.step(_random_items(info, rng))
        if np.any(terminated | truncated):
            return True
    return False


def slot_effects(env: VectorEnv, genres: np.ndarray, seed: int) -> np.ndarray | None:
    """Genres x appended slots: how showing a genre first moves each slot, by least squares.

    None if no wrapper has appended slots, or the items have no genres.
    """
    own, space = cores_of(env, "An RL agent")[0].episodes.encoding.space(), env.single_observation_space
    width = len(own.low)
    is_longer = isinstance(space, Box) and len(space.shape) == 1 and space.shape[0] > width
    if not (genres.size and is_longer and np.array_equal(space.low[:width], own.low)):  # type: ignore[attr-defined]
        return None
    rng, shown, changes = np.random.default_rng(seed), [], []
    for attempt in range(_FIRST_STEPS):
        before, info = env.reset(seed=None if attempt else seed)
        shown.append(_random_items(info, rng))
        changes.append((env.step(shown[-1])[0] - before)[:, width:])
    return np.linalg.lstsq(genres[np.concatenate(shown)], np.concatenate(changes))[0].astype(np.float32)


def _random_items(info: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    """An allowed item for each environment. Only the few draws that the mask rules out are made again."""
    mask = info["action_mask"]
    items = rng.integers(mask.shape[1], size=len(mask))
    for env in np.flatnonzero(mask[np.arange(len(mask)), items] == 0):
        items[env] = np.argmax(mask[env] * rng.random(mask.shape[1]))
    return items
