"""Stable-Baselines3's DQN, with masks in acting, exploring and targets.

It appends a `History` to the observations, and the Q-network masks the items that it finds there. So the
stock training step has masked targets, and the replay buffer holds no slot per item. Where repeats are
allowed, those aren't masked. Where a user's past isn't offered again, `BarredPasts` masks it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from icf_agents.rl.inputs import BarredPasts, History, Remembering
from icf_gym import SB3VecEnv, Task

_RULED_OUT = -1e4


def read_history(history: torch.Tensor, n_items: int) -> tuple[torch.Tensor, torch.Tensor]:
    """From a "history" observation: each turn's action + 1, or 0 if still to come, and its code."""
    return (history[:, 0::2] * n_items).round().long(), history[:, 1::2]


class MaskedDQN(sb3.DQN):
    """Explores among unshown items in proportion to their popularity: most of a catalogue is rarely a hit."""

    def __init__(
        self, env: Remembering, network: Callable[[], nn.Module], task: Task, **keywords: Any
    ) -> None:
        self._popularity = task.popularity.astype(np.float32) + 1
        self._rng = np.random.default_rng(task.seed)
        self.epsilon, self.least_epsilon = 1.0, 0.1
        n_masked = 0 if task.rules.allow_repeats else task.rules.n_shown
        env.append(History(task, env.num_envs))
        barred = None
        if task.cut is not None and not task.rules.offer_again:
            barred = BarredPasts(env.num_envs)
            env.append(barred)
        policy = {"make": lambda: _MaskedQ(network(), n_masked, barred)}
        super().__init__(
            _MaskedPolicy,
            SB3VecEnv(env),
            buffer_size=50_000,
            learning_starts=env.num_envs,
            train_freq=1,
            target_update_interval=2000,
            policy_kwargs=policy,
            seed=task.seed,
            device="cpu",
            **keywords,
        )

    def _sample_action(self, *_: Any, **__: Any) -> tuple[np.ndarray, np.ndarray]:
        assert self.env is not None and self._last_obs is not None
        actions = self.policy.predict(self._last_obs)[0]
        explorers = np.flatnonzero(self._rng.random(self.n_envs) < self.epsilon)
        if len(explorers):
            allowed = np.stack(self.env.env_method("action_masks", indices=explorers))
            weights = np.cumsum(allowed * self._popularity, axis=1, dtype=np.float64)
            draws = self._rng.random((len(weights), 1)) * weights[:, -1:]
            actions[explorers] = (weights <= draws).sum(axis=1)
        return actions, actions


class _MaskedPolicy(DQNPolicy):
    def __init__(self, *arguments: Any, make: Callable[[], nn.Module], **keywords: Any) -> None:
        self._make = make
        super().__init__(*arguments, **keywords)

    def make_q_net(self) -> Any:
        return self._make()


class _MaskedQ(nn.Module):
    def __init__(self, network: nn.Module, n_shown: int, barred: BarredPasts | None) -> None:
        super().__init__()
        self.network, self._history = network, slice(-2 * n_shown - 1, -1)
        self._barred = barred

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        if self._barred is None:
            return self._without_shown(observations)
        values = self._without_shown(observations[:, :-1])
        return values.index_put(self._barred.cells(observations[:, -1]), torch.tensor(_RULED_OUT))

    def _without_shown(self, observations: torch.Tensor) -> torch.Tensor:
        values = self.network(observations)
        shown, _ = read_history(observations[:, self._history], values.shape[1])
        return values.scatter_add(1, (shown - 1).clamp(min=0), (shown > 0) * _RULED_OUT)

    def _predict(self, observations: torch.Tensor, deterministic: bool = True) -> torch.Tensor:
        return self(observations).argmax(dim=1)

    set_training_mode = nn.Module.train
