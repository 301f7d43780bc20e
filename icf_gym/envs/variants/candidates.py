"""`candidates`: each step offers a shortlist, or only the items that the user has answered."""

from typing import TYPE_CHECKING, Any

import numpy as np
from xxhash import xxh3_64_intdigest

from icf_gym.envs.state import State
from icf_gym.envs.variants.base import Outcome, Variant, envs_where
from icf_gym.errors import check_integer

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes
    from icf_gym.envs.rules import Rules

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
        step = state.steps[env] - is_over  # there is no period past the last step
        self._renew(
            episodes,
            env,
            state.steps[env],
            state.periods[env, step] != state.periods[env, state.steps[env] - 1],
        )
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
        self._lists = np.zeros((n_envs, self.rules.horizon + 1, self._size), np.intp)
        """Each step's items, as places in the flat mask."""
        self._planned = State(until=np.zeros(n_envs, np.intp))

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        ids = episodes.ratings.user_ids[users].tolist()
        self._keys[envs] = [xxh3_64_intdigest(str(user).encode(), episodes.seed) for user in ids]
        self._narrow(episodes, envs)
        return {}

    def offer(self, episodes: "Episodes", envs: np.ndarray) -> None:
        step, size, n_items = episodes.steps.item(envs[0]), self._size, episodes.n_items
        n_wanted = (self.rules.horizon + 1 - step) * size
        episodes.allowed[envs] = False
        for env, items in zip(
            envs.tolist(), _in_own_order(self._keys[envs], self._pool, envs, n_wanted), strict=True
        ):
            n_lists = len(items) // size
            if n_lists:
                self._lists[env, step : step + n_lists] = (
                    items[: n_lists * size].reshape(-1, size) + env * n_items
                )
            self._planned.arrays.until[env] = step + max(1, n_lists)
            episodes.allowed[env, items[:size]] = True

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        planned = self._planned.numbers if type(env) is int else self._planned.arrays
        step = state.steps[env]
        is_due = step == planned.until[env]
        going_on = envs_where(env, (step < planned.until[env]) & (step != self._second_part))
        if going_on is not None:
            now = state.steps[going_on]
            episodes.allowed.put(self._lists[going_on, now - 1], False)
            episodes.allowed.put(self._lists[going_on, now], True)
        self._renew(episodes, env, step, is_due)
        return outcome


def _in_own_order(keys: np.ndarray, pool: np.ndarray, envs: np.ndarray, n_wanted: int) -> list[np.ndarray]:
    """For each key, the first `n_wanted` of its environment's pool in an order that the key decides."""
    n_items = pool.shape[1]
    n_bits = max(2, (n_items - 1).bit_length())
    n_places = min(1 << n_bits, 32 + (5 * n_wanted << n_bits) // (4 * n_items))
    while True:
        orders = _shuffled(keys, n_places, n_bits)
        is_open = (orders < n_items) & pool.take(orders + (envs * n_items)[:, None], mode="clip")
        found = [order[own][:n_wanted] for order, own in zip(orders, is_open, strict=True)]
        if n_places == 1 << n_bits or min(map(len, found)) == n_wanted:
            return found
        n_places = min(1 << n_bits, 2 * n_places)


def _shuffled(keys: np.ndarray, n_places: int, n_bits: int) -> np.ndarray:
    """The start of each key's order of the numbers with `n_bits`. Every line below is one to one on them."""
    numbers = np.tile(np.arange(n_places, dtype=np.uint32), (len(keys), 1))
    for part, mixer in enumerate(_MIXERS):
        numbers += (keys[:, None] >> np.uint64(12 * part)).astype(np.uint32)
        numbers *= mixer
        numbers &= (1 << n_bits) - 1
        numbers ^= numbers >> (n_bits + 1) // 2
    return numbers
