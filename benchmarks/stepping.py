"""Steps a second through each kind of environment, resets included."""

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.measuring import seconds


def single_rate(env: gym.Env, n_steps: int = 30_000) -> float:
    actions = np.random.default_rng(0).integers(env.action_space.n, size=n_steps).tolist()
    env.reset(seed=0)

    def run() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return n_steps / seconds(run)


def vector_rate(env: Any, n_steps: int = 242) -> float:
    """For Gymnasium's vector environments and Stable-Baselines3's."""
    n_actions = getattr(env, "single_action_space", env.action_space).n
    actions = np.random.default_rng(0).integers(n_actions, size=(n_steps, env.num_envs))
    env.reset()

    def run() -> None:
        for batch in actions:
            env.step(batch)

    return actions.size / seconds(run)
