"""What the single and the vector environment share around the rules: spaces, checks and the task."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from icf_gym.data.ids import index_by_label, positions
from icf_gym.envs import origin, rendering
from icf_gym.envs.boredom import BoredomRule
from icf_gym.envs.episodes import Episodes
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import Provenance, note_served
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.spaces import Items
from icf_gym.envs.task import Task
from icf_gym.envs.truth import GroundTruth
from icf_gym.errors import InputError, check_choice, listing
from icf_gym.identity import is_ours
from icf_gym.registration import DEFAULT_ENV

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}


class _Lookups(dict[Any, Any]):
    """What is worked out from the scenario on first use. Copies of an environment share it."""

    def __deepcopy__(self, memo: dict[int, Any]) -> _Lookups:
        return self


class EnvBase:
    scenario: Scenario
    episodes: Episodes
    render_mode: str | None
    spec: Any

    def _set_up(self, n_envs: int, render_mode: str | None, scenario: Scenario) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, METADATA["render_modes"])
        self.render_mode = render_mode
        self.scenario = scenario
        self.episodes = Episodes(scenario, n_envs)
        self.user_ids = scenario.user_ids
        self.item_ids = scenario.ratings.item_ids
        self.user_features = scenario.ratings.user_features.of(self.user_ids)
        self._lookups = _Lookups()
        self._wrappers: tuple[tuple[bool, Callable[..., Any]], ...] = ()
        self._positions = np.full(n_envs, -1)
        self._slate_shape = () if scenario.rules.slate_size == 1 else (scenario.rules.slate_size,)
        self._origin = origin.Origin(
            version=origin.VERSION,
            observation=scenario.rules.observation,
            trained_on=[vars(Provenance.served_by(scenario))],
            width=self.episodes.encoding.width,
            latest=self.episodes.observations,
        )
        note_served(scenario)

    @property
    def task(self) -> Task:
        """All that an agent may learn from."""
        if "task" not in self._lookups:
            spec = self.spec or (gym.spec(DEFAULT_ENV) if is_ours(self) else None)
            # A wrapper that was on before gym.make set the spec is part of the id, which makes it again.
            added = tuple(wrapper for had_spec, wrapper in self._wrappers if had_spec or not self.spec)
            self._lookups["task"] = Task.of(self.scenario, EnvMaker(spec, added) if spec else None)
        return self._lookups["task"]

    @property
    def truth(self) -> GroundTruth:
        return self.scenario.rules.truth

    def set_ground_truth(self, truth: GroundTruth) -> None:
        """Change what answers recommendations. Episodes in progress end, so reset before the next step."""
        scenario = replace(self.scenario, rules=replace(self.scenario.rules, truth=truth))
        self.episodes = Episodes(scenario, len(self._positions))
        self.scenario, self._lookups = scenario, _Lookups()
        self._origin["latest"] = self.episodes.observations
        self._positions[:] = -1

    def tell_agents(self, boredom: BoredomRule, wrapper: Callable[..., Any]) -> None:
        """Put a wrapper's rule into the task, which then makes its environments under that wrapper."""
        self.scenario, self._lookups = replace(self.scenario, boredom=boredom), _Lookups()
        self._wrappers += ((self.spec is not None, wrapper),)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in ("action_space", "single_action_space"):
            Items.like(state.get(name))

    def _spaces(self) -> tuple[Space[Any], Box]:
        """One environment's actions and observations."""
        n_items, observations = self.episodes.n_items, self.episodes.encoding.space()
        origin.note_origin(observations, self._origin)
        actions = Items(np.full(self._slate_shape, n_items)) if self._slate_shape else Discrete(n_items)
        return actions, observations

    def _next_position(self, env: int, rng: np.random.Generator, seeded: bool) -> int:
        """A seeded or first reset draws a user; later ones take the next, wrapping round."""
        if seeded or self._positions[env] < 0:
            return int(rng.integers(len(self.user_ids)))
        return self._following(self._positions[env])

    def _following(self, position: Any) -> Any:
        return (position + 1) % len(self.user_ids)

    def _positions_of(self, users: Sequence[Any]) -> np.ndarray:
        if "users" not in self._lookups:
            self._lookups["users"] = index_by_label(self.user_ids)
        found = positions(self._lookups["users"], users)
        if (found < 0).any():
            user = users[int(np.argmin(found))]
            raise InputError(
                f"User {user!r} is not among this environment's {self.scenario.group} users "
                f"({listing(self.user_ids, 5)}). Pick one of env.unwrapped.user_ids, "
                f"or make the environment with users=[{user!r}]."
            )
        return found

    def _start(self, envs: np.ndarray, chosen: np.ndarray) -> None:
        self._positions[envs] = chosen
        self.episodes.start(envs, chosen)
        note_served(self.scenario)

    def present_users(self) -> np.ndarray:
        """The id of each environment's user."""
        return self.user_ids[self._positions]

    def _masks(self, allowed: np.ndarray) -> np.ndarray:
        """The mask as sb3-contrib wants it: for slates, once per position, end to end."""
        return np.tile(allowed, self.scenario.rules.slate_size)

    def _render(self, env: int) -> str | np.ndarray | None:
        if self.render_mode is None:
            return None
        if self.render_mode == "rgb_array":
            return rendering.as_picture(self.episodes, env)
        user = self.present_users()[env] if self._positions[env] >= 0 else None
        return rendering.as_text(self.episodes, env, user, self.scenario.ratings.catalogue)


def cores_of(env: Any, wrapper: str) -> list[EnvBase]:
    """Our environments beneath `env`: one, or those of a `SyncVectorEnv`."""
    found = [inner.unwrapped for inner in getattr(env.unwrapped, "envs", [env])]
    if not all(isinstance(core, EnvBase) for core in found):
        raise InputError(
            f"{wrapper} needs an icf-gym environment such as {DEFAULT_ENV}, not {env.unwrapped}. "
            "For many at once, use gym.make_vec(id, n) as it is, which is far faster than AsyncVectorEnv."
        )
    return found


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
