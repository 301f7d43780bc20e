"""`one_list`: what follows the questions is one list, whose answers and pay come with the last step."""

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
        self._owed = State(pay=np.zeros(len(episodes.steps)))
        episodes.is_told[self.rules.questions :] = False

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        self._owed.arrays.pay[envs] = 0
        return {"held_back": np.zeros(len(envs), bool)}

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        reward, is_over, answers = outcome
        owed = self._owed.numbers if type(env) is int else self._owed.arrays
        owed.pay[env] += reward
        episodes.extra_info["held_back"][env] = state.steps[env] > self.rules.questions
        ended = envs_where(env, is_over)
        if ended is not None:
            self._show_answers(episodes, np.atleast_1d(ended))
        return owed.pay[env] * is_over, is_over, answers

    def _show_answers(self, episodes: "Episodes", envs: np.ndarray) -> None:
        """Write them into the last observation."""
        rows, steps, places = episodes.counted[envs].nonzero()
        envs = envs[rows]
        items = episodes.items[envs, steps, places]
        cells = envs, episodes.periods[envs, steps], items
        _, rated, _, signed = episodes.scale.answer(episodes.rating[cells], episodes.rated[cells])
        turns = episodes.first_turn + steps * self.rules.slate_size + places
        episodes.encoding.record(episodes.observations, envs, turns, items, True, answer_code(rated, signed))
