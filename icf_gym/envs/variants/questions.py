"""`questions`: the first steps pay nothing."""

from typing import TYPE_CHECKING, Any

from icf_gym.envs.variants.base import Outcome, Variant
from icf_gym.errors import check_integer

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes


class Questions(Variant):
    def check(self) -> None:
        horizon = self.rules.horizon
        check_integer(f"With a horizon of {horizon} steps, questions", self.rules.questions, 0, horizon - 1)

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        reward, is_over, answers = outcome
        is_paid = state.steps[env] > self.rules.questions
        return reward * is_paid, is_over, answers
