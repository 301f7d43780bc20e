"""The native vector environment: many users a step, equal to `SyncVectorEnv` from the same seeds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from icf_gym.envs import infos
from icf_gym.envs.base import METADATA, EnvBase, checked_actions
from icf_gym.envs.provenance import RECORDS, note_served
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.spaces import Items
from icf_gym.errors import InputError, NoEpisodeError, check_choice, check_integer
from icf_gym.keywords import ENV_GROUPS, takes


class RecommendationVectorEnv(EnvBase, VectorEnv):
    """`num_envs` copies of `RecommendationEnv`, with the same keywords, stepped as arrays.

    `reset(options={"users": [...]})` starts with chosen users.
    """

    metadata = {**METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012
    lends_observations = False
    """True while a wrapper that makes its own copy of the observations takes a step."""

    @takes(*ENV_GROUPS)
    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        """With `copy=False`, observations and masks are read-only views, which the next step changes."""
        check_integer("num_envs", num_envs)
        if max_episode_steps is not None:
            check_integer("max_episode_steps", max_episode_steps)
        self.copy, self._most_steps = copy, max_episode_steps or math.inf
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.num_envs = int(num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._set_up(self.num_envs, render_mode, Scenario.of(**keywords))
        self.single_action_space, self.single_observation_space = self._spaces()
        self.action_space = Items(np.full((self.num_envs, *self._slate_shape), self.episodes.n_items))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._envs = np.arange(self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)
        self._over = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        options = options or {}
        for option in options:
            check_choice("reset option", option, ("users", "user", "reset_mask"))
        resetting = np.asarray(options.get("reset_mask", self._everyone))
        if resetting.shape != (self.num_envs,) or resetting.dtype != bool or not resetting.any():
            raise InputError(f"reset_mask must be {self.num_envs} booleans, at least one of them True.")
        envs, seeds = self._envs[resetting], self._seeds(seed)
        if "user" in options:
            chosen = self._positions_of([options["user"]] * len(envs))
        elif "users" in options:
            chosen = self._chosen_users(options["users"], envs)
        elif not any(seed is not None for seed in seeds) and self._positions.min() >= 0:
            chosen = self._following(self._positions[envs])
        else:
            chosen = np.array([self._draw(env, seeds[env]) for env in envs])
        self._start(envs, chosen)
        self._over[envs] = False
        observations, info = self._snapshot(self._no_answers())
        return observations, info if len(envs) == self.num_envs else infos.only(info, resetting)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        n = self.num_envs
        slates = checked_actions(actions, (n, *self._slate_shape), self.episodes.n_items).reshape(n, -1)
        if np.count_nonzero(self._positions < 0):
            raise NoEpisodeError("The episodes have not started. Call reset() before step().")
        if RECORDS:
            note_served(self.scenario)
        if not np.count_nonzero(self._over):
            rewards, over, answers = self._play(self._envs, slates)
        elif self.autoreset_mode is AutoresetMode.DISABLED:
            raise NoEpisodeError("An episode is over. Call reset(options={'reset_mask': ...}) before step().")
        else:
            playing = self._envs[~self._over]
            rewards, over, answers = np.zeros(n), np.zeros(n, bool), self._no_answers()
            rewards[playing], over[playing], said = self._play(playing, slates[playing])
            for key, values in said.items():
                answers[key][playing] = values
            leaving = self._envs[self._over]
            self._start(leaving, self._following(self._positions[leaving]))
        truncated = self.episodes.steps >= self._most_steps
        ended = over | truncated
        self._over = ended.copy()
        observations, info = self._snapshot(answers)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
            final = infos.final_entries(observations, info, ended)
            observations, fresh = RecommendationVectorEnv.reset(self, options={"reset_mask": ended})
            info = infos.overlaid(info, fresh, ended) | final
        return observations, rewards, over, truncated, info

    def end_episodes(self, ending: np.ndarray) -> None:
        """For a wrapper that has ended these environments' episodes: they reset as if at the horizon."""
        self._over |= ending

    def action_masks(self) -> np.ndarray:
        """Environments x items, True for each item that may be shown."""
        return self._masks(self.episodes.allowed)

    def render(self) -> tuple[Any, ...]:
        return tuple(self._render(env) for env in range(self.num_envs))

    def _play(self, envs: np.ndarray, slates: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        if len(envs) == 1:  # integers are several times faster than arrays of one
            reward, is_over, said = self.episodes.play(envs.item(), slates[0].tolist())
            rewards, over = np.array([reward], float), np.array([is_over])
            answers: Any = [[np.array([part]) for part in answer] for answer in said]
        else:
            rewards, over, answers = self.episodes.play(envs, slates.T.copy())
        columns = zip(*answers, strict=True)
        fields = (np.stack(column, axis=1) for column in columns) if self._slate_shape else answers[0]
        return rewards, over, dict(zip(infos.NO_ANSWER, fields, strict=True))

    def _no_answers(self) -> dict[str, np.ndarray]:
        return infos.no_answers((self.num_envs, *self._slate_shape))

    def _snapshot(self, answers: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, Any]]:
        observations = self._handed_out(self.episodes.observations, self.copy and not self.lends_observations)
        masks = self._handed_out(self.episodes.allowed, self.copy).view(np.int8)
        info: dict[str, Any] = {"action_mask": masks, "user": self.present_users()}
        for key, values in self.episodes.extra_info.items():
            info[key] = values.copy()
        if self._features:
            info["user_features"] = self._features.copy()
        return observations, infos.marked(info | answers, self._everyone)

    def _start(self, envs: np.ndarray, chosen: np.ndarray) -> None:
        super()._start(envs, chosen)
        present = {name: column[self._positions] for name, column in self.user_features.columns.items()}
        self._features = infos.marked(present, self._everyone)
        for array in self._features.values():  # every step hands out the same arrays
            array.flags.writeable = False

    def _handed_out(self, array: np.ndarray, as_copy: bool) -> np.ndarray:
        if as_copy:
            return array.copy()
        view = array.view()
        view.flags.writeable = False
        return view

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        seeds = list(range(seed, int(seed) + self.num_envs) if isinstance(seed, int | np.integer) else seed)
        if len(seeds) != self.num_envs:
            raise InputError(f"A list of seeds needs one for each of the {self.num_envs} environments.")
        if seeds[0] is not None:
            super().reset(seed=seeds[0])
        return seeds

    def _draw(self, env: int, seed: int | None) -> int:
        rng = self.np_random if seed is None else seeding.np_random(seed)[0]
        return self._next_position(env, rng, seed is not None)

    def _chosen_users(self, users: Any, envs: np.ndarray) -> np.ndarray:
        if np.ndim(users) != 1 or len(users) not in (self.num_envs, len(envs)):
            raise InputError(f"options['users'] must list one user for each of {len(envs)} environments.")
        users = users.tolist() if isinstance(users, np.ndarray) else list(users)
        return self._positions_of(users if len(users) == len(envs) else [users[env] for env in envs])
