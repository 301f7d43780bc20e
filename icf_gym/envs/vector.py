"""The native vector environment: many users a step, equal to `SyncVectorEnv` from the same seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from icf_gym.envs.base import METADATA, EnvBase, checked_actions
from icf_gym.envs.scenario import Scenario
from icf_gym.errors import InputError, NoEpisodeError, check_choice, check_integer


class RecommendationVectorEnv(EnvBase, VectorEnv):
    """`num_envs` copies of `RecommendationEnv`, with the same keywords, stepped as arrays.

    `autoreset_mode` is any of Gymnasium's three. `reset(options={"users": [...]})` seats chosen users.
    `scenario`, from another environment, stands for all of that one's keywords.
    """

    metadata = {**METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        scenario: Scenario | None = None,
        **keywords: Any,
    ) -> None:
        check_integer("num_envs", num_envs)
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.num_envs = int(num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._set_up(self.num_envs, render_mode, scenario or Scenario.of(**keywords))
        self.single_action_space = self._action_space()
        self.single_observation_space = self.episodes.layout.space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._seats = np.arange(self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        options = options or {}
        for option in options:
            check_choice("reset option", option, ("users", "user", "reset_mask"))
        resetting = np.asarray(options.get("reset_mask", self._everyone))
        if resetting.shape != (self.num_envs,) or resetting.dtype != bool or not resetting.any():
            raise InputError(f"reset_mask must be {self.num_envs} booleans, at least one of them True.")
        seats, seeds = self._seats[resetting], self._seeds(seed)
        if "user" in options:
            chosen = self._positions_of([options["user"]] * len(seats))
        elif "users" in options:
            chosen = self._chosen_users(options["users"], seats)
        elif not any(seed is not None for seed in seeds) and self._positions.min() >= 0:
            chosen = self._following(self._positions[seats])
        else:
            chosen = np.array([self._draw(seat, seeds[seat]) for seat in seats])
        self._seat(seats, chosen)
        observations, info = self._snapshot()
        return observations, _masked(info, resetting)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        episodes, n = self.episodes, self.num_envs
        slates = checked_actions(actions, (n, *self._slate_shape), episodes.n_items).reshape(n, -1)
        if np.count_nonzero(self._positions < 0):
            raise NoEpisodeError("The episodes have not started. Call reset() before step().")
        playing = episodes.steps < episodes.rules.horizon
        if np.count_nonzero(playing) == n:
            rewards, over, answers = self._play(self._seats, slates)
        elif self.autoreset_mode is AutoresetMode.DISABLED:
            raise NoEpisodeError("An episode is over. Call reset(options={'reset_mask': ...}) before step().")
        else:
            rewards, over, answers = self._play(self._seats[playing], slates[playing])
            rewards, over = _spread(rewards, playing), _spread(over, playing)
            answers = {key: _spread(value, playing) for key, value in answers.items()}
            self._seat_next(~playing)

        final: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and over.any():
            final = self._final(answers, over)
            playing = ~over
            self._seat_next(over)
        observations, info = self._snapshot()
        if np.count_nonzero(playing) == n:
            info = _marked(info | answers, playing)
        else:
            info = _marked(info, self._everyone) | _masked(answers, playing) | final
        return observations, rewards, over, np.zeros(n, bool), info

    def action_masks(self) -> np.ndarray:
        """Environments x items, True for each item not shown yet."""
        return self._masks(self.episodes.unshown)

    def render(self) -> tuple[Any, ...]:
        return tuple(self._render(seat) for seat in range(self.num_envs))

    def _play(self, seats: np.ndarray, slates: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        if len(seats) == 1:  # integers are several times faster than arrays of one
            reward, is_over, said = self.episodes.play(seats.item(), slates[0].tolist())
            rewards, over = np.array([reward], float), np.array([is_over])
            answers = [
                (np.array([rating]), np.array([rated]), np.array([repeated]))
                for rating, rated, repeated in said
            ]
        else:
            rewards, over, answers = self.episodes.play(seats, slates.T)
        columns = zip(*answers, strict=True)
        fields = (np.stack(column, axis=1) for column in columns) if self._slate_shape else answers[0]
        return rewards, over, dict(zip(("rating", "rated", "repeated"), fields, strict=True))

    def _snapshot(self) -> tuple[np.ndarray, dict[str, Any]]:
        observations, masks = (flat.reshape(self.num_envs, -1) for flat in self.episodes.snapshot())
        return observations, {"action_mask": masks, "user": self.user_ids[self._positions]}

    def _final(self, answers: dict[str, Any], over: np.ndarray) -> dict[str, Any]:
        observations, info = self._snapshot()
        final_observations = np.full(self.num_envs, None, object)
        for seat in self._seats[over]:
            final_observations[seat] = observations[seat]
        return {
            "final_obs": final_observations,
            "_final_obs": over.copy(),
            "final_info": _masked(info | answers, over),
            "_final_info": over.copy(),
        }

    def _seat_next(self, leaving: np.ndarray) -> None:
        self._seat(self._seats[leaving], self._following(self._positions[leaving]))

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None or isinstance(seed, int | np.integer):
            seeds = [None if seed is None else int(seed) + seat for seat in range(self.num_envs)]
        elif len(seeds := list(seed)) != self.num_envs:
            raise InputError(f"A list of seeds needs one for each of the {self.num_envs} environments.")
        super().reset(seed=seeds[0])
        return seeds

    def _draw(self, seat: int, seed: int | None) -> int:
        rng = self.np_random if seed is None else seeding.np_random(seed)[0]
        return self._next_position(seat, rng, seed is not None)

    def _chosen_users(self, users: Any, seats: np.ndarray) -> np.ndarray:
        if np.ndim(users) != 1 or len(users) not in (self.num_envs, len(seats)):
            raise InputError(f"options['users'] must list one user for each of {len(seats)} environments.")
        users = list(users)
        return self._positions_of(users if len(users) == len(seats) else [users[seat] for seat in seats])


def _spread(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    spread = np.zeros((len(where), *values.shape[1:]), values.dtype)
    spread[where] = values
    return spread


def _marked(info: dict[str, np.ndarray], present: np.ndarray) -> dict[str, Any]:
    """Gymnasium's batched info: `_key` marks the environments that have `key`."""
    return info | {"_" + key: present.copy() for key in info}


def _masked(info: dict[str, np.ndarray], present: np.ndarray) -> dict[str, Any]:
    """`_marked`, with the other environments' values blank, and no key that none has."""
    blanked = {key: values.copy() for key, values in info.items()} if present.any() else {}
    for values in blanked.values():
        values[~present] = None if values.dtype == object else 0
    return _marked(blanked, present)
