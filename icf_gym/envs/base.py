"""What the single and the vector environment share around the rules: spaces, checks and the task."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete, Space

from icf_gym.data.ids import index_by_label, positions
from icf_gym.envs import rendering
from icf_gym.envs.episodes import Episodes
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.task import Task
from icf_gym.envs.truth import GroundTruth
from icf_gym.errors import InputError, check_choice, listing

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}


class EnvBase:
    scenario: Scenario
    episodes: Episodes
    render_mode: str | None

    def _set_up(self, n_seats: int, render_mode: str | None, scenario: Scenario) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, METADATA["render_modes"])
        self.render_mode = render_mode
        self.scenario = scenario
        self.episodes = Episodes(self.scenario, n_seats)
        self.user_ids = self.scenario.user_ids
        self.item_ids = self.scenario.ratings.item_ids
        self._positions = np.full(n_seats, -1)
        self._slate_shape = () if self.scenario.rules.slate_size == 1 else (self.scenario.rules.slate_size,)

    @cached_property
    def task(self) -> Task:
        """All that an agent may learn from."""
        return Task.of(self.scenario)

    def set_ground_truth(self, truth: GroundTruth) -> None:
        """Change what answers recommendations. Episodes in progress end, so reset before the next step."""
        scenario = replace(self.scenario, rules=replace(self.scenario.rules, truth=truth))
        self.episodes = Episodes(scenario, len(self._positions))
        self.scenario = scenario
        self.__dict__.pop("task", None)
        self._positions[:] = -1

    def _action_space(self) -> Space[Any]:
        n_items = self.episodes.n_items
        return MultiDiscrete(np.full(self._slate_shape, n_items)) if self._slate_shape else Discrete(n_items)

    def _next_position(self, seat: int, rng: np.random.Generator, seeded: bool) -> int:
        """A seeded or first reset draws a user; later ones take the next, wrapping round."""
        if seeded or self._positions[seat] < 0:
            return int(rng.integers(len(self.user_ids)))
        return self._following(self._positions[seat])

    def _following(self, position: Any) -> Any:
        return (position + 1) % len(self.user_ids)

    @cached_property
    def _user_index(self) -> dict[str, int]:
        return index_by_label(self.user_ids)

    def _positions_of(self, users: Sequence[Any]) -> np.ndarray:
        found = positions(self._user_index, users)
        if (found < 0).any():
            user = users[int(np.argmin(found))]
            raise InputError(
                f"User {user!r} is not among this environment's {self.scenario.group} users "
                f"({listing(self.user_ids, 5)}). Pick one of env.unwrapped.user_ids, "
                f"or make the environment with users=[{user!r}]."
            )
        return found

    def _seat(self, seats: np.ndarray, chosen: np.ndarray) -> None:
        self._positions[seats] = chosen
        self.episodes.seat(seats, chosen)

    def _masks(self, unshown: np.ndarray) -> np.ndarray:
        """The mask as sb3-contrib wants it: for slates, once per position, end to end."""
        return np.tile(unshown, self.scenario.rules.slate_size)

    def _render(self, seat: int) -> str | np.ndarray | None:
        if self.render_mode is None:
            return None
        user = self.user_ids[self._positions[seat]] if self._positions[seat] >= 0 else None
        view = rendering.EpisodeView.of(self.episodes, seat, user, self.scenario.ratings.catalogue)
        return view.text() if self.render_mode == "ansi" else view.picture()


def checked_actions(action: Any, shape: tuple[int, ...], n_items: int) -> np.ndarray:
    """`action` as an array of item indices with this shape."""
    try:
        items = np.asarray(action)
    except ValueError:
        items = np.asarray(None)
    if items.dtype.kind not in "iu":
        raise InputError(
            f"An action must be made of integers, indices into env.unwrapped.item_ids; got {action!r:.80}."
        )
    if items.shape != shape:
        wanted = f"shape {shape}" if shape else "a single integer"
        raise InputError(f"The action has shape {items.shape}, but this environment takes {wanted}.")
    indices = items.astype(np.intp, copy=False)
    if np.count_nonzero(is_wrong := indices.view(np.uintp) >= n_items):  # a negative one reads as huge
        wrong = items[is_wrong][0]
        raise InputError(
            f"Action {wrong} is out of range: actions run from 0 to {n_items - 1}. "
            "They are indices into env.unwrapped.item_ids, not the ids themselves."
        )
    return indices
