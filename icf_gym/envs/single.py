"""The Gymnasium environment for one user at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from icf_gym.envs.base import METADATA, EnvBase, checked_actions
from icf_gym.envs.infos import no_answers
from icf_gym.envs.provenance import RECORDS, note_served
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.truth import GroundTruth
from icf_gym.errors import NoEpisodeError, check_choice
from icf_gym.keywords import ENV_GROUPS, DataKeywords, takes

_THIS_ENV = np.zeros(1, np.intp)


class RecommendationEnv(EnvBase, gym.Env[np.ndarray, Any]):
    """A new user arrives, the agent recommends, and the user's recorded ratings answer.

    ## Action space
    An index into `item_ids`: `Discrete(n_items)`, or `MultiDiscrete` for slates. A repeated item uses
    up its slot, pays 0 and reveals nothing.

    ## Observation space
    A flat float32 box that ends with the share of steps taken. An answer is coded as -1 if the user never
    rated the item, and from 0.2 (lowest) to 1 (highest) otherwise. `observation="feedback"` has one code
    per item, 0 until shown. `"history"` has (action + 1) / n_items and the code for each recommendation.

    ## Rewards
    `reward="hit"` counts ratings in the top quarter of the scale, `"rating"` sums ratings mapped onto
    [-1, 1], and `"ndcg"` is the slate's nDCG.

    ## Episode end
    The step at `horizon` returns `terminated=True`. Nothing truncates.

    ## Arguments
    They are listed with the constructor. `reset(options={"user": id})` starts with a chosen user.
    """

    metadata = METADATA
    _empty: np.ndarray | None = None

    @takes(*ENV_GROUPS)
    def __init__(
        self, dataset: Any = DataKeywords.dataset, *, render_mode: str | None = None, **keywords: Any
    ) -> None:
        """`render_mode` is "ansi" for a list with titles, or "rgb_array" for a tile per recommendation."""
        self._set_up(1, render_mode, Scenario.of(dataset=dataset, **keywords))
        self.action_space, self.observation_space = self._spaces()
        self._playing = False
        self._embeddings = [name for name, column in self.user_features.columns.items() if column.ndim > 1]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        for option in options or ():
            check_choice("reset option", option, ("user",))
        if options:
            chosen = self._positions_of([options["user"]])
        else:
            chosen = np.array([self._next_position(0, self.np_random, seed is not None)])
        self._start(_THIS_ENV, chosen)
        self._user = self.user_ids.item(chosen[0])
        self._features = self.user_features.row(chosen[0])
        self._playing = True
        return self._observed(no_answers(self._slate_shape))

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Show an item or a slate. `Episodes.play` has the rules."""
        if not self._playing:
            state = "is over" if self._positions[0] >= 0 else "has not started"
            raise NoEpisodeError(f"The episode {state}. Call reset() before step().")
        if RECORDS:
            note_served(self.scenario)
        episodes = self.episodes
        if self._slate_shape:
            slate = checked_actions(action, self._slate_shape, episodes.n_items).tolist()
            reward, is_over, answers = episodes.play(0, slate)
            item, rating, rated, repeated = map(np.array, zip(*answers, strict=True))
        else:
            if type(action) not in (int, np.int64) or not 0 <= action < episodes.n_items:
                action = checked_actions(action, (), episodes.n_items)  # slow, so only if it may be wrong
            reward, is_over, [(item, rating, rated, repeated)] = episodes.play(0, (int(action),))
        self._playing = not is_over
        if self._empty is not None:
            item = np.where(self._empty, -1, item)[()]
        answer = {"item": item, "rating": rating, "rated": rated, "repeated": repeated}
        observation, info = self._observed(answer)
        return observation, float(reward), is_over, False, info

    def _observed(self, info: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
        """The observation, and `info` with the entries that a reset and a step share."""
        episodes = self.episodes
        info["action_mask"] = episodes.state.first.allowed.copy()
        info["user"] = self._user
        if self._features:
            info["user_features"] = features = self._features.copy()
            for name in self._embeddings:
                features[name] = features[name].copy()
        for key, values in episodes.extra_info.items():
            info[key] = values.item(0) if values.ndim == 1 else values[0].copy()
        return episodes.state.first.observations.copy(), info

    def action_masks(self) -> np.ndarray:
        """True for each item that may be shown."""
        return self._masks(self.episodes.allowed[0])

    @contextmanager
    def leaving_empty(self, places: np.ndarray) -> Iterator[None]:
        """For a wrapper that has no item for these places of a step. They are wasted, with the item -1."""
        self.episodes.offered[0], self._empty = ~places, places.reshape(self._slate_shape)
        try:
            yield
        finally:
            self.episodes.offered[0], self._empty = True, None

    def end_episodes(self) -> None:
        """For a wrapper that has ended the episode: a further step is an error, as at the horizon."""
        self._playing = False

    def set_ground_truth(self, truth: GroundTruth) -> None:
        super().set_ground_truth(truth)
        self._playing = False

    def constants(self) -> list[Any]:
        """The parts that never change, and that copies may therefore share."""
        episodes, slots = self.episodes, vars(self.observation_space).values()
        return [
            *(self.spec, self.user_ids, self.item_ids, self._origin["trained_on"]),
            *(episodes.rules, episodes.scale, episodes.encoding),
            *(part for part in slots if isinstance(part, np.ndarray | np.dtype | tuple)),
        ]

    def render(self) -> Any:
        return self._render(0)
