"""Steps a second through each kind of environment, resets included."""

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.measuring import seconds


def single_rate(env: gym.Env, n_steps: int = 30_000, cycle: Any = None) -> float:
    """Of random actions, or of those in `cycle`, over and over."""
    actions = np.random.default_rng(0).integers(env.action_space.n, size=n_steps).tolist()
    actions = actions if cycle is None else np.resize(cycle, n_steps).tolist()
    env.reset(seed=0)

    def run() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return n_steps / seconds(run)


def vector_rate(env: Any, n_steps: int = 242, cycle: Any = None) -> float:
    """For Gymnasium's vector environments and Stable-Baselines3's."""
    n_actions = getattr(env, "single_action_space", env.action_space).n
    actions = np.random.default_rng(0).integers(n_actions, size=(n_steps, env.num_envs))
    actions = actions if cycle is None else np.resize(cycle, n_steps)[:, None].repeat(env.num_envs, axis=1)
    env.reset()

    def run() -> None:
        for batch in actions:
            env.step(batch)

    return actions.size / seconds(run)
