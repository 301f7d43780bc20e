"""What a learner's network sees while it trains. It is built from the answers, as it is when it plays."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from icf_gym import Feedback, Ratings, Task
from icf_gym.toolkit import BeliefSummary, PerStep, PerUserWrapper, answer_code, answers_in, past_in

_LATEST = 20


class Memory:
    """Some slots of each user's observation. It has the methods of a `BeliefSummary`."""

    def __init__(self, n_users: int, width: int) -> None:
        self._slots = np.zeros((n_users, width), np.float32)

    def update(self, items: np.ndarray, feedback: Feedback, fresh: np.ndarray) -> None:
        """Take in a step's answers. A memory of the past needs none."""

    def observations(self) -> np.ndarray:
        return self._slots


class History(Memory):
    """The "history" observation of users who are shown single items."""

    def __init__(self, task: Task, n_users: int) -> None:
        self._encoding = PerStep(task.n_items, task.rules.n_shown)
        super().__init__(n_users, self._encoding.width)
        self._turns = np.zeros(n_users, np.intp)
        self._users = np.arange(n_users)

    def update(self, items: np.ndarray, feedback: Feedback, fresh: np.ndarray) -> None:
        codes = answer_code(feedback.rated, feedback.signed)
        self._encoding.record(self._slots, self._users, self._turns, items[:, 0], fresh[:, 0], codes[:, 0])
        self._turns += 1
        self._slots[:, -1] = self._turns / self._encoding.n_shown

    def restart(self, users: np.ndarray, past: Ratings | None) -> None:
        self._slots[users], self._turns[users] = 0, 0


class BarredPasts(Memory):
    """A number that stands for the user's past, so that masking it takes no slot for each item."""

    def __init__(self, n_users: int) -> None:
        super().__init__(n_users, 1)
        self._numbers: dict[bytes, int] = {}
        self._items: list[np.ndarray] = []

    def restart(self, users: np.ndarray, past: Ratings) -> None:
        pasts = np.split(past.item_indices, past.indptr[1:-1])
        for user, items in zip(np.flatnonzero(users), pasts, strict=True):
            number = self._numbers.setdefault(items.tobytes(), len(self._items))
            if number == len(self._items):
                self._items.append(items.copy())  # a view would keep the others' pasts too
            self._slots[user] = number

    def cells(self, numbers: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For every item in these pasts: its past's place in `numbers`, and the item."""
        pasts = [self._items[number] for number in numbers.long().tolist()]
        places = np.repeat(np.arange(len(pasts)), [len(past) for past in pasts])
        return torch.from_numpy(places), torch.from_numpy(np.concatenate(pasts, dtype=np.int64))


class LatestPast(Memory):
    """Each user's latest 20 ratings from before the episode, oldest first, laid out as in a `History`."""

    def __init__(self, n_users: int) -> None:
        super().__init__(n_users, 2 * _LATEST)

    def restart(self, users: np.ndarray, past: Ratings | None) -> None:
        self._slots[users] = 0 if past is None else latest_of(past)


def latest_of(past: Ratings) -> np.ndarray:
    """What a `LatestPast` observes of these users. A shorter past leaves the first turns empty."""
    owners = past.user_indices
    by_time = np.lexsort((past.complete_timestamps("Recalling a past"), owners))
    turns = _LATEST + np.arange(len(past)) - past.indptr[owners + 1]
    is_kept = turns >= 0
    entries = by_time[is_kept]
    items = (past.item_indices[entries] + 1) / past.n_items
    codes = answer_code(True, past.scale.signed(past.values[entries]))
    slots = np.zeros((past.n_users, _LATEST, 2), np.float32)
    slots[owners[is_kept], turns[is_kept]] = np.column_stack([items, codes])
    return slots.reshape(past.n_users, -1)


class Remembering(PerUserWrapper):
    """Observes some memories of the user side by side, such as `BeliefSummary` and a `History`.

    Before them come the last `n_slots` slots of the observation beneath.
    """

    def __init__(self, env: VectorEnv, task: Task, n_slots: int = 0) -> None:
        super().__init__(env)
        self._ratings, self._n_slots = task.ratings, n_slots
        self._memories: list[Any] = []

    def append(self, memory: Memory | BeliefSummary) -> None:
        """Observe one more memory, after the others."""
        self._memories.append(memory)
        width = self._n_slots + sum(some.observations().shape[1] for some in self._memories)
        self.single_observation_space = Box(-np.inf, np.inf, (width,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def restart(self, envs: np.ndarray, info: dict[str, Any]) -> None:
        past = past_in(info, envs, self._ratings)
        for memory in self._memories:
            memory.restart(envs, past)

    def take(self, info: dict[str, Any]) -> None:
        answers = answers_in(info, self._ratings.scale, self.num_envs)
        for memory in self._memories:
            memory.update(*answers)

    def observe(self, observations: Any) -> np.ndarray:
        slots = [observations[:, -self._n_slots :]] if self._n_slots else []
        return np.hstack(slots + [memory.observations() for memory in self._memories], dtype=np.float32)
