"""`one_list`: what follows the questions is one list, whose answers and pay come with the last step."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from icf_gym.envs.observations import answer_code
from icf_gym.envs.state import State
from icf_gym.envs.variants.base import Outcome, Variant, envs_where
from icf_gym.errors import check_choice

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes


class OneList(Variant):
    """So an agent can learn from its questions alone. `info["held_back"]` marks a step with no answer."""

    def check(self) -> None:
        check_choice("value of one_list", self.rules.one_list, (True, False))

    def prepare(self, episodes: "Episodes") -> None:
        n_envs = len(episodes.steps)
        self._kept = State(pay=np.zeros(n_envs), held_back=np.zeros(n_envs, bool))
        episodes.extra_info["held_back"] = self._kept.arrays.held_back
        episodes.is_told[self.rules.questions :] = False

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        self._kept.arrays.pay[envs] = 0
        self._kept.arrays.held_back[envs] = False
        return {}

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        reward, is_over, answers = outcome
        kept = self._kept.numbers if type(env) is int else self._kept.arrays
        pay = kept.pay[env] + reward
        kept.pay[env] = pay
        kept.held_back[env] = state.steps[env] > self.rules.questions
        ended = envs_where(env, is_over)
        if ended is not None:
            self._show_answers(episodes, state, ended)
        return pay * is_over, is_over, answers

    def _show_answers(self, episodes: "Episodes", state: Any, env: Any) -> None:
        """Write them into the last observation."""
        rules = self.rules
        for step, place in product(range(rules.questions, rules.horizon), range(rules.slate_size)):
            # An episode may end early. Its other steps then hold an earlier user's items, so they get -1.
            is_played = step < state.steps[env]
            item = (state.items[env, step, place] + 1) * is_played - 1
            counts = state.counted[env, step, place] & is_played
            cell = env, state.periods[env, step], item
            _, rated, _, signed = episodes.scale.answer(state.rating[cell], state.rated[cell])
            turn = episodes.first_turn + step * rules.slate_size + place
            episodes.encoding.record(state.observations, env, turn, item, counts, answer_code(rated, signed))
