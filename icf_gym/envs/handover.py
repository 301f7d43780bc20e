"""Drift by handover: the account passes to another user, at a step that the agent isn't told."""

from typing import TYPE_CHECKING

import numpy as np
from xxhash import xxh3_64_intdigest

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ratings import Ratings
from icf_gym.envs.truth import Answers, GroundTruth, Switching
from icf_gym.errors import InputError, check_integer

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_CANDIDATES = 2000  # of a larger group, a sample of this many may take an account over
_USERS_AT_ONCE = 500


class Handover(Switching):
    """The first user answers up to `switch_step`, and one who is unlike them after it.

    Without a `switch_step` each user has their own, drawn evenly from the middle half of the episode.
    """

    def switch_steps(self, horizon: int) -> range:
        """The steps after which the account may change hands."""
        if self.switch_step is None:
            return range(max(1, horizon // 4), max(1, 3 * horizon // 4) + 1)
        check_integer("switch_step", self.switch_step, 1, horizon - 1)
        return range(self.switch_step, self.switch_step + 1)

    def periods(self, ratings: Ratings, horizon: int) -> np.ndarray:
        if horizon < 2 or self.truth.pools_users or self.truth.periods(ratings, horizon).any():
            raise InputError(
                "A handover takes two steps or more, and recorded answers that don't drift already."
            )
        return (np.arange(horizon) >= self.switch_steps(horizon)[-1]).astype(np.intp)

    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        raise InputError("Who takes an account over depends on the group, so ask an environment.")

    def for_group(self, ratings: Ratings, group: np.ndarray, horizon: int, seed: int) -> GroundTruth:
        if len(group) < 2:
            raise InputError(
                "An account passes to another user of the same group, so list two users or more."
            )
        return _Drawn(self, ratings, np.sort(group), horizon, seed)


class _Drawn(Immutable, GroundTruth):
    """A handover within one group. A user's draws are made when they first come."""

    def __init__(self, rule: Handover, ratings: Ratings, group: np.ndarray, horizon: int, seed: int) -> None:
        self._rule, self._ratings, self._horizon, self._seed = rule, ratings, horizon, seed
        self._candidates = np.sort(np.random.RandomState(seed).permutation(group)[:_MOST_CANDIDATES])
        self._group = group
        self._successor = np.full(ratings.n_users, -1)
        self._switch_step = np.zeros(ratings.n_users, np.intp)

    def answers(self, ratings: Ratings, users: np.ndarray) -> Answers:
        self._draw(users)
        both = self._rule.truth.answers(ratings, np.concatenate([users, self._successor[users]]))
        period, owner = np.divmod(both.owner, len(users))
        return Answers(owner, period, both.item, both.rating)

    def own_periods(self, users: np.ndarray) -> np.ndarray:
        self._draw(users)
        return np.arange(self._horizon) >= self._switch_step[users, None]

    def _draw(self, users: np.ndarray) -> None:
        if self._successor[users].min() >= 0:
            return
        # The following rows will come soon, and one product serves them all.
        soon = self._group[self._group.searchsorted(users.min()) :][:_USERS_AT_ONCE]
        waiting = np.union1d(users, soon)
        waiting = waiting[self._successor[waiting] < 0]
        cosines = self._directions(waiting) @ self._directions(self._candidates).T
        steps = self._rule.switch_steps(self._horizon)
        for user, own in zip(waiting, cosines.toarray().round(12), strict=True):
            others = np.flatnonzero(self._candidates != user)
            least_alike = others[np.argsort(own[others], kind="stable")[: max(1, len(others) // 10)]]
            # Two numbers from the user's id alone, which no release of NumPy can change.
            label = str(self._ratings.user_ids[user])
            when, who = (
                xxh3_64_intdigest(f"{draw} {label}".encode(), self._seed) for draw in ("when", "who")
            )
            self._switch_step[user] = steps[when % len(steps)]
            self._successor[user] = self._candidates[least_alike[who % len(least_alike)]]

    def _directions(self, users: np.ndarray) -> "csr_array":
        """Which items each of these sorted users rated, in a row of length 1."""
        own = self._ratings.of_users(users)
        return own.matrix(np.repeat(1 / np.sqrt(own.user_counts.clip(1)), own.user_counts))
