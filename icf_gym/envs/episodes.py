"""The rules of play, for any number of seats. Both environments step through this one class."""

from typing import Any

import numpy as np

from icf_gym.envs.observations import OBSERVATIONS, answer_code
from icf_gym.envs.rules import discounted_gain, ndcg_weight
from icf_gym.envs.scenario import Scenario


class Episodes:
    """One user per seat. Only seated users have dense rows, one for each period of the ground truth.

    `play` takes a seat and items as plain integers or as arrays, so it uses nothing but indexing and
    arithmetic. For integers it indexes memory views, whose Python scalars are much faster than NumPy's.
    """

    def __init__(self, scenario: Scenario, n_seats: int) -> None:
        self.rules = rules = scenario.rules
        self.scale = scenario.ratings.scale
        self.n_items = scenario.ratings.n_items
        self._ratings, self._rows = scenario.answering()
        self.periods = rules.truth.periods(self._ratings, rules.horizon)
        self.layout = OBSERVATIONS[rules.observation](self.n_items, rules.horizon * rules.slate_size)
        self._n_periods = int(self.periods.max()) + 1
        self._width = self.layout.space().shape[0]

        # Flat arrays, because one index is much faster than two.
        self._rating = np.zeros(n_seats * self._n_periods * self.n_items)
        self._rated = np.zeros(len(self._rating), bool)
        self._ndcg_weight = np.zeros(n_seats * self._n_periods)
        self._unshown = np.ones(n_seats * self.n_items, bool)
        self._slots = np.zeros(n_seats * self._width, np.float32)
        self._history = np.zeros(n_seats * self.layout.n_shown, np.int32)
        self.steps = np.zeros(n_seats, np.intp)
        self._views: tuple[memoryview, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_views": ()}  # a memory view can't be pickled or copied

    @property
    def observations(self) -> np.ndarray:
        return self._slots.reshape(-1, self._width)

    @property
    def unshown(self) -> np.ndarray:
        return self._unshown.reshape(-1, self.n_items)

    def snapshot(self) -> tuple[np.ndarray, np.ndarray]:
        """Fresh copies of all seats' observations and int8 masks, end to end."""
        return self._slots.copy(), self._unshown.copy().view(np.int8)

    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """The seated users' ratings and which are real, each seats x periods x items."""
        shape = (-1, self._n_periods, self.n_items)
        return self._rating.reshape(shape), self._rated.reshape(shape)

    def history(self, seat: int) -> np.ndarray:
        """The items shown so far at a seat, steps x slate."""
        return self._history.reshape(-1, self.rules.horizon, self.rules.slate_size)[seat, : self.steps[seat]]

    def seat(self, seats: np.ndarray, positions: np.ndarray) -> None:
        """Start episodes for the users at these positions of the scenario's list."""
        answers = self.rules.truth.answers(self._ratings, self._rows[positions])
        rating, rated = self.truth()
        rating[seats], rated[seats] = 0, False
        cells = (seats[answers.owner] * self._n_periods + answers.period) * self.n_items + answers.item
        self._rating[cells], self._rated[cells] = answers.rating, True
        self.unshown[seats], self.observations[seats], self.steps[seats] = True, 0, 0
        if self.rules.reward == "ndcg":
            signed = self.scale.feedback(rating[seats], rated[seats]).signed
            self._ndcg_weight.reshape(-1, self._n_periods)[seats] = ndcg_weight(signed, self.rules.slate_size)

    def play(self, seat: Any, slate: Any) -> tuple[Any, Any, list[tuple[Any, Any, Any]]]:
        """Show a slate, given position by position.

        Returns the reward, whether the episode is over, and each position's rating, rated and repeated.
        """
        if type(seat) is int and not self._views:
            self._views = tuple(array.data for array in self._state())
        state: Any = self._views if type(seat) is int else self._state()
        steps, periods, ratings, are_rated, unshown, slots, history, ndcg_weights = state
        rules, step = self.rules, steps[seat]
        row = seat * self._n_periods + periods[step]
        truth, shelf, start = row * self.n_items, seat * self.n_items, seat * self._width
        reward, answers = 0.0, []
        for position, item in enumerate(slate):
            place, cell, turn = shelf + item, truth + item, step * rules.slate_size + position
            fresh = unshown[place]
            unshown[place] = False
            rating, rated, hit, signed = self.scale.feedback(ratings[cell], are_rated[cell] & fresh)
            history[seat * self.layout.n_shown + turn] = item
            self.layout.record(slots, start, turn, item, fresh, answer_code(rated, signed))
            if rules.reward == "ndcg":
                reward = reward + discounted_gain(signed, position) * ndcg_weights[row]
            else:
                reward = reward + (hit if rules.reward == "hit" else signed)
            answers.append((rating, rated, fresh ^ True))
        steps[seat] = step = step + 1
        slots[start + self._width - 1] = step / rules.horizon
        return reward, step == rules.horizon, answers

    def _state(self) -> tuple[np.ndarray, ...]:
        return (
            self.steps,
            self.periods,
            self._rating,
            self._rated,
            self._unshown,
            self._slots,
            self._history,
            self._ndcg_weight,
        )
