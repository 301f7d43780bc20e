"""`allow_repeats`: an item may be shown, and paid, again in a later step."""

from typing import Any

from icf_gym.envs.variants.base import Variant
from icf_gym.errors import check_choice


class Repeats(Variant):
    uses_up_items = False

    def check(self) -> None:
        check_choice("value of allow_repeats", self.rules.allow_repeats, (True, False))

    def after_step(self, state: Any, env: Any, slate: Any, reward: Any) -> Any:
        for item in slate:
            state.allowed[env, item] = True
        return reward
