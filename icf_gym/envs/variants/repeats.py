"""`allow_repeats`: an item may be shown, and paid, again in a later step."""

from typing import TYPE_CHECKING, Any

from icf_gym.envs.variants.base import Outcome, Variant
from icf_gym.errors import check_choice

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes


class Repeats(Variant):
    uses_up_items = False

    def check(self) -> None:
        check_choice("value of allow_repeats", self.rules.allow_repeats, (True, False))

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        for item, _, _, is_wasted in outcome[2]:
            state.allowed[env, item] |= is_wasted == 0
        return outcome
