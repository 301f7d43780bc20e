"""The rules of play, for any number of environments. The single and the vector one step through this."""

from typing import Any, NamedTuple

import numpy as np

from icf_gym.envs.observations import answer_code
from icf_gym.envs.rules import discounted_gain, ndcg_weight
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.warm import WARM_KEYS, revealed_items


class Shown(NamedTuple):
    """Episodes so far, each array environments x steps x slate. An item of -1 is a step not played."""

    items: np.ndarray
    rating: np.ndarray
    rated: np.ndarray
    repeated: np.ndarray


class Episodes:
    """One user in each environment. Only they have dense rows, one for each period of the ground truth.

    `play` takes an environment and items as plain integers or as arrays, so it uses nothing but indexing
    and arithmetic. For integers it indexes memory views, whose Python scalars are much faster than NumPy's.
    """

    def __init__(self, scenario: Scenario, n_envs: int) -> None:
        self.rules = rules = scenario.rules
        self.scale = scenario.ratings.scale
        self.n_items = scenario.ratings.n_items
        self._ratings, self._rows = scenario.answering()
        self.periods = rules.truth.periods(self._ratings, rules.horizon)
        self.encoding = rules.encoding(self.n_items)
        self._n_periods = int(self.periods.max()) + 1
        self._width, self._n_shown, self._seed = (
            self.encoding.width,
            rules.n_shown,
            scenario.split_rule.split_seed,
        )
        blanks = zip(WARM_KEYS, (np.intp, float, bool), strict=True) if rules.warm_start else ()
        self.revealed = {key: np.zeros((n_envs, rules.warm_start), kind) for key, kind in blanks}
        """Under `warm_start`, the entries that `info` gains."""

        # Flat arrays, because one index is much faster than two.
        self._rating = np.zeros(n_envs * self._n_periods * self.n_items)
        self._rated = np.zeros(len(self._rating), bool)
        self._ndcg_weight = np.zeros(n_envs * self._n_periods)
        self._unshown = np.ones(n_envs * self.n_items, bool)
        self.slots = np.zeros(n_envs * self._width, np.float32)
        self._history = np.zeros(n_envs * rules.n_shown, np.int32)  # 2 * item, plus 1 if it counted
        self.steps = np.zeros(n_envs, np.intp)
        self._views: tuple[memoryview, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_views": ()}  # a memory view can't be pickled or copied

    @property
    def observations(self) -> np.ndarray:
        return self.slots.reshape(-1, self._width)

    @property
    def unshown(self) -> np.ndarray:
        return self._unshown.reshape(-1, self.n_items)

    def snapshot(self, copies_slots: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Fresh copies of all observations and int8 masks, end to end."""
        return self.slots.copy() if copies_slots else self.slots, self._unshown.copy().view(np.int8)

    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """The present users' ratings and which are real, each environments x periods x items."""
        shape = (-1, self._n_periods, self.n_items)
        return self._rating.reshape(shape), self._rated.reshape(shape)

    def shown(self, envs: np.ndarray) -> Shown:
        """What these environments have shown their present users, and the true answers."""
        history = self._history.reshape(-1, self.rules.horizon, self.rules.slate_size).take(envs, axis=0)
        played = (np.arange(self.rules.horizon) < self.steps[envs, None])[..., None]
        items, counted = history >> 1, (history & 1).astype(bool)
        cells = (envs[:, None] * self._n_periods + self.periods)[..., None] * self.n_items + items
        rated = self._rated.take(cells) & counted & played
        return Shown(np.where(played, items, -1), self._rating.take(cells) * rated, rated, ~counted & played)

    def start(self, envs: np.ndarray, positions: np.ndarray) -> None:
        """Start episodes for the users at these positions of the scenario's list."""
        answers = self.rules.truth.answers(self._ratings, self._rows[positions])
        rating, rated = self.truth()
        rating[envs], rated[envs] = 0, False
        cells = (envs[answers.owner] * self._n_periods + answers.period) * self.n_items + answers.item
        self._rating[cells], self._rated[cells] = answers.rating, True
        self.unshown[envs], self.observations[envs], self.steps[envs] = True, 0, 0
        if self.revealed:
            self._reveal(
                envs, revealed_items(self._ratings, self._rows[positions], self.rules.warm_start, self._seed)
            )
        if self.rules.reward == "ndcg":
            signed = self.scale.feedback(rating[envs], rated[envs]).signed
            self._ndcg_weight.reshape(-1, self._n_periods)[envs] = ndcg_weight(signed, self.rules.slate_size)

    def play(self, env: Any, slate: Any) -> tuple[Any, Any, list[tuple[Any, Any, Any, Any]]]:
        """Show a slate, given position by position.

        Returns the reward, whether the episode is over, and each position's item, rating, rated and repeated.
        """
        if type(env) is int and not self._views:
            self._views = tuple(array.data for array in self._state())
        state: Any = self._views if type(env) is int else self._state()
        steps, periods, ratings, are_rated, unshown, slots, history, ndcg_weights = state
        rules, step = self.rules, steps[env]
        row = env * self._n_periods + periods[step]
        truth_start, mask_start, slots_start = row * self.n_items, env * self.n_items, env * self._width
        reward, answers = 0.0, []
        for position, item in enumerate(slate):
            place, cell, turn = mask_start + item, truth_start + item, step * rules.slate_size + position
            fresh = unshown[place]
            unshown[place] = False
            rating, rated, hit, signed = self.scale.feedback(ratings[cell], are_rated[cell] & fresh)
            history[env * self._n_shown + turn] = 2 * item + fresh
            self.encoding.record(
                slots, slots_start, rules.warm_start + turn, item, fresh, answer_code(rated, signed)
            )
            if rules.reward == "ndcg":
                reward = reward + discounted_gain(signed, position) * ndcg_weights[row]
            else:
                reward = reward + (hit if rules.reward == "hit" else signed)
            answers.append((item, rating, rated, fresh ^ True))
        if rules.allow_repeats:
            for item in slate:
                unshown[mask_start + item] = True
        if rules.questions:
            reward = reward * (step >= rules.questions)
        steps[env] = step = step + 1
        slots[slots_start + self._width - 1] = step / rules.horizon
        return reward, step == rules.horizon, answers

    def _reveal(self, envs: np.ndarray, items: np.ndarray) -> None:
        """Show these items before the first step. Once out of the truth, they are out of every metric."""
        ratings, are_rated = self.truth()
        cells = envs[:, None], are_rated[envs[:, None], :, items].argmax(axis=2), items
        rating, rated, _, signed = self.scale.feedback(ratings[cells], are_rated[cells])
        for key, values in zip(WARM_KEYS, (items, rating, rated), strict=True):
            self.revealed[key][envs] = values
        turns = np.arange(items.shape[1])
        self.encoding.record(
            self.slots, envs[:, None] * self._width, turns, items, True, answer_code(rated, signed)
        )
        ratings[envs[:, None], :, items], are_rated[envs[:, None], :, items] = 0, False
        self.unshown[envs[:, None], items] = False

    def _state(self) -> tuple[np.ndarray, ...]:
        return (
            self.steps,
            self.periods,
            self._rating,
            self._rated,
            self._unshown,
            self.slots,
            self._history,
            self._ndcg_weight,
        )
