"""The rules of play, for any number of environments. The single and the vector one step through this."""

from typing import Any, NamedTuple

import numpy as np

from icf_gym.envs.observations import answer_code
from icf_gym.envs.rules import discounted_gain, ndcg_weight
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.state import State
from icf_gym.envs.truth import Replay
from icf_gym.envs.variants.base import Outcome


class Shown(NamedTuple):
    """Episodes so far, each array environments x steps x slate. An item of -1 is a step not played."""

    items: np.ndarray
    rating: np.ndarray
    rated: np.ndarray
    repeated: np.ndarray


class Episodes:
    """One user in each environment. Only they have dense rows, one for each period of the ground truth."""

    def __init__(self, scenario: Scenario, n_envs: int) -> None:
        self.rules = rules = scenario.rules
        self.scale = scenario.ratings.scale
        self.n_items = scenario.ratings.n_items
        self.seed = scenario.split_rule.split_seed
        self.ratings, self._rows = scenario.answering()
        self.past = scenario.played.past if scenario.played else None
        self.periods = np.tile(rules.truth.periods(self.ratings, rules.horizon), (n_envs, 1))
        self.truth = rules.truth.for_group(self.ratings, self._rows, rules.horizon, self.seed)
        self.encoding = rules.encoding(self.n_items)
        self.variants = rules.variants()
        self.extra_info: dict[str, np.ndarray] = {}
        """What the variants add to `info`, with a row for each environment."""
        self.first_turn = rules.n_revealed

        n_periods = int(self.periods.max()) + 1
        self.rating = np.zeros((n_envs, n_periods, self.n_items))
        """It holds only where `rated`. Clearing the rest would slow each reset."""
        self.rated = np.zeros(self.rating.shape, bool)
        self.allowed = np.ones((n_envs, self.n_items), bool)
        self.offered = np.ones((n_envs, rules.slate_size), bool)
        """False for a place in the next slate whose item a wrapper's mask rules out."""
        self.is_told = np.ones(rules.horizon, bool)
        """False for a step whose answers are held back."""
        self.observations = np.zeros((n_envs, self.encoding.width), np.float32)
        self.steps = np.zeros(n_envs, np.intp)
        self.items = np.zeros((n_envs, rules.horizon, rules.slate_size), np.int32)
        self.counted = np.zeros(self.items.shape, bool)
        self._ndcg_weight = np.zeros((n_envs, n_periods))
        self.state = State(
            periods=self.periods,
            rating=self.rating,
            rated=self.rated,
            allowed=self.allowed,
            offered=self.offered,
            is_told=self.is_told,
            observations=self.observations,
            steps=self.steps,
            items=self.items,
            counted=self.counted,
            ndcg_weight=self._ndcg_weight,
        )
        for variant in self.variants:
            variant.prepare(self)

    def start(self, envs: np.ndarray, positions: np.ndarray) -> None:
        """Start episodes for the users at these positions of the scenario's list."""
        users = self._rows[positions]
        rows = envs.item() if len(envs) == 1 else envs  # an integer is a much faster index
        self.rated[rows] = False
        cells, ratings = self._answers(envs, users)
        self.rating.ravel()[cells] = ratings
        self.rated.ravel()[cells] = True
        self.allowed[rows] = True
        self.observations[rows] = 0
        self.steps[rows] = 0
        if (own_periods := self.truth.own_periods(users)) is not None:
            self.periods[envs] = own_periods
        for variant in self.variants:
            for key, values in variant.start(self, envs, users).items():
                if key not in self.extra_info:
                    self.extra_info[key] = np.zeros((len(self.steps), *values.shape[1:]), values.dtype)
                self.extra_info[key][envs] = values
        if self.rules.reward == "ndcg":
            signed = self.scale.feedback(self.rating[envs], self.rated[envs]).signed
            self._ndcg_weight[envs] = ndcg_weight(signed, self.rules.slate_size)

    def _answers(self, envs: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These users' places in the flattened `rating`, and what belongs there."""
        ratings = self.ratings
        if type(self.truth) is not Replay:
            owner, period, item, rating = self.truth.answers(ratings, users)
            return np.ravel_multi_index((envs[owner], period, item), self.rating.shape), rating
        # Where episodes are short, resets take most of the time, so recorded ratings are read directly.
        if len(self.steps) == 1:
            user = users.item()
            own = slice(ratings.indptr[user], ratings.indptr[user + 1])
            return ratings.item_indices[own].astype(np.intp), ratings.values[own].astype(float)
        owners, entries = ratings.entries(users)
        cells = (envs * self.n_items).take(owners) + ratings.item_indices.take(entries)
        return cells, ratings.values.take(entries).astype(float)

    def play(self, env: Any, slate: Any) -> Outcome:
        """Show a slate, given place by place.

        `env` and each item are integers for one environment, or arrays for many. So the rules use only
        indexing and arithmetic, and no `if` on what differs between environments.
        """
        state = self.state.numbers if type(env) is int else self.state.arrays
        rules = self.rules
        step = state.steps[env]
        period = state.periods[env, step]
        is_told = state.is_told[step]
        reward, answers = 0.0, []
        for place, item in enumerate(slate):
            # An item counts only if it is allowed, and then it is used up.
            is_allowed = state.allowed[env, item]
            counts = is_allowed & state.offered[env, place]
            is_wasted = counts == 0
            state.allowed[env, item] = is_allowed & is_wasted
            state.items[env, step, place] = item
            state.counted[env, step, place] = counts

            # The user answers, and the observation shows it. A wasted place reveals nothing.
            is_rated = state.rated[env, period, item] & counts
            rating, rated, hit, signed = self.scale.answer(state.rating[env, period, item], is_rated)
            turn = self.first_turn + step * rules.slate_size + place
            code = answer_code(rated, signed)
            self.encoding.record(state.observations, env, turn, item, counts & is_told, code)
            answers.append((item, rating * is_told + 0.0, rated & is_told, is_wasted))

            if rules.reward == "hit":
                reward = reward + hit
            elif rules.reward == "rating":
                reward = reward + signed
            else:
                reward = reward + discounted_gain(signed, place) * state.ndcg_weight[env, period]

        n_steps = step + 1
        state.steps[env] = n_steps
        state.observations[env, -1] = n_steps / rules.horizon
        outcome = reward, n_steps == rules.horizon, answers
        for variant in self.variants:
            outcome = variant.after_step(self, state, env, outcome)
        return outcome

    def withdraw(self, envs: np.ndarray, items: np.ndarray) -> None:
        """Take items out of these episodes. Once out of the truth, they are out of every metric."""
        self.rated[envs, :, items] = False
        self.allowed[envs, items] = False

    def shown(self, envs: np.ndarray) -> Shown:
        """What these environments have shown their present users, and the true answers."""
        items, counted = self.items[envs], self.counted[envs]
        played = (np.arange(self.rules.horizon) < self.steps[envs, None])[..., None]
        cells = np.ravel_multi_index(
            (envs[:, None, None], self.periods[envs, :, None], items), self.rating.shape
        )
        rated = self.rated.take(cells) & counted & played
        rating = np.where(rated, self.rating.take(cells), 0.0)
        return Shown(np.where(played, items, -1), rating, rated, ~counted & played)
