"""`candidates`: each step offers a shortlist, or only the items that the user has answered."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from xxhash import xxh3_64_intdigest

from icf_gym.envs.state import State
from icf_gym.envs.variants.base import Outcome, Variant, envs_where
from icf_gym.errors import check_integer

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes
    from icf_gym.envs.rules import Rules

_AT_ONCE = 128  # users, whose orders then fit in the processor's cache
_MIXERS = np.array([0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F], np.uint32)  # any large odd numbers


def candidates_for(rules: "Rules") -> Variant:
    return Answered(rules) if rules.candidates == "answered" else Shortlists(rules)


class _Offering(Variant):
    """Keeps the `pool` of what the other rules would allow, and offers a part of it."""

    changes_mask = True

    def prepare(self, episodes: "Episodes") -> None:
        self._pool = np.zeros(episodes.allowed.shape, bool)
        # After the questions, `question_share` allows other items.
        self._second_part = self.rules.questions if self.rules.question_share else -1
        self._uses_up_items = self.rules.uses_up_items

    def offer(self, episodes: "Episodes", envs: np.ndarray) -> None:
        """Choose afresh from the pool, which by now lacks what has been shown."""
        raise NotImplementedError

    def _narrow(self, episodes: "Episodes", envs: np.ndarray) -> None:
        self._pool[envs] = episodes.allowed[envs]
        self.offer(episodes, envs)

    def _renew(self, episodes: "Episodes", env: Any, step: Any, is_due: Any) -> None:
        is_second_part = step == self._second_part
        due = envs_where(env, is_second_part | is_due)
        if due is None:
            return
        for one in np.atleast_1d(due)[:, None]:
            if episodes.steps[one[0]] == self._second_part:
                self._narrow(episodes, one)
                continue
            if self._uses_up_items:
                played = np.s_[one[0], : episodes.steps[one[0]]]
                self._pool[one[0], episodes.items[played][episodes.counted[played]]] = False
            self.offer(episodes, one)


class Answered(_Offering):
    """So "unrated" never passes for "disliked". The episode ends when the answers run out."""

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        self._narrow(episodes, envs)
        return {}

    def offer(self, episodes: "Episodes", envs: np.ndarray) -> None:
        periods = episodes.periods[envs, episodes.steps[envs]]
        episodes.allowed[envs] = self._pool[envs] & episodes.rated[envs, periods]

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        reward, is_over, answers = outcome
        step = state.steps[env]
        next_period = state.periods[env, step - is_over]  # there is no period past the last step
        self._renew(episodes, env, step, next_period != state.periods[env, step - 1])
        has_run_out = ~episodes.allowed[env].any(axis=-1)
        return reward, is_over | (bool(has_run_out) if type(env) is int else has_run_out), answers


class Shortlists(_Offering):
    """The shortlists are slices of the user's own order of the catalogue, so every agent gets the same ones.

    Once the catalogue has run out, they go round it again, without the items that have been shown.
    """

    def check(self) -> None:
        check_integer("candidates, unless it is 'answered',", self.rules.candidates, self.rules.slate_size)

    def prepare(self, episodes: "Episodes") -> None:
        super().prepare(episodes)
        n_envs = len(episodes.steps)
        self._size = min(int(self.rules.candidates or 0), episodes.n_items)
        self._keys = np.zeros(n_envs, np.uint64)
        self._lists = np.zeros((n_envs * (self.rules.horizon + 1), self._size), np.intp)
        """A row for each step of each environment, with its items as places in the flat mask."""
        self._planned = State(until=np.zeros(n_envs, np.intp))

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        ids = episodes.ratings.user_ids[users].tolist()
        self._keys[envs] = [xxh3_64_intdigest(str(user).encode(), episodes.seed) for user in ids]
        self._narrow(episodes, envs)
        return {}

    def offer(self, episodes: "Episodes", envs: np.ndarray) -> None:
        step, size = episodes.steps.item(envs[0]), self._size
        n_wanted = (self.rules.horizon + 1 - step) * size
        lists = self._lists.reshape(len(episodes.steps), -1)
        episodes.allowed[envs] = False
        for first in range(0, len(envs), _AT_ONCE):
            some = envs[first : first + _AT_ONCE]
            items, n_found = _in_own_order(self._keys[some], self._pool[some], n_wanted)
            places = items + (some * episodes.n_items)[:, None]
            lists[some, step * size :] = places
            self._planned.arrays.until[some] = step + np.maximum(1, n_found // size)
            episodes.allowed.put(places[:, :size][np.arange(size) < n_found[:, None]], True)

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        planned = self._planned.numbers if type(env) is int else self._planned.arrays
        step, until = state.steps[env], planned.until[env]
        going_on = envs_where(env, (step < until) & (step != self._second_part))
        if going_on is not None:
            now = going_on * (self.rules.horizon + 1) + state.steps[going_on]
            episodes.allowed[going_on] = False
            episodes.allowed.ravel()[self._lists.take(now, axis=0)] = True
        self._renew(episodes, env, step, step == until)
        return outcome


def _in_own_order(keys: np.ndarray, pools: np.ndarray, n_wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """For each key, the first `n_wanted` items of its pool, in an order that the key decides.

    Also returns how many each has. Past that number, a row means nothing.
    """
    n_items, are_whole = pools.shape[1], pools.all()
    n_bits = max(2, (n_items - 1).bit_length())
    n_places = min(1 << n_bits, 32 + (9 * n_wanted << n_bits) // (8 * n_items))
    while True:
        orders = _shuffled(keys, n_places, n_bits)
        is_open = orders < n_items
        if not are_whole:  # looking the items up would double the time of most resets
            is_open &= pools.take(orders + (np.arange(len(keys)) * n_items)[:, None], mode="clip")
        n_open = np.count_nonzero(is_open, axis=1)
        if n_places == 1 << n_bits or n_open.min() >= n_wanted:
            break
        n_places = min(1 << n_bits, 2 * n_places)
    # All rows' open items stand end to end, and each row takes a window from its own start.
    found = np.append(orders.compress(is_open.ravel()), np.zeros(n_wanted, orders.dtype))
    return sliding_window_view(found, n_wanted)[np.cumsum(n_open) - n_open], np.minimum(n_open, n_wanted)


def _shuffled(keys: np.ndarray, n_places: int, n_bits: int) -> np.ndarray:
    """The start of each key's order of the numbers with `n_bits`. Every line below is one to one on them."""
    kind = np.min_scalar_type((1 << n_bits) - 1)  # only the low bits count, and narrow numbers are quicker
    numbers = np.tile(np.arange(n_places, dtype=kind), (len(keys), 1))
    for part, mixer in enumerate(_MIXERS.astype(kind)):
        numbers += (keys[:, None] >> np.uint64(12 * part)).astype(kind)
        numbers *= mixer
        numbers &= (1 << n_bits) - 1
        numbers ^= numbers >> (n_bits + 1) // 2
    return numbers
