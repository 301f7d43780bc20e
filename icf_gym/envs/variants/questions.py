"""`questions`: the first steps pay nothing."""

from typing import Any

from icf_gym.envs.variants.base import Variant
from icf_gym.errors import check_integer


class Questions(Variant):
    def check(self) -> None:
        horizon = self.rules.horizon
        check_integer(f"With a horizon of {horizon} steps, questions", self.rules.questions, 0, horizon - 1)

    def after_step(self, state: Any, env: Any, slate: Any, reward: Any) -> Any:
        is_paid = state.steps[env] > self.rules.questions
        return reward * is_paid
