"""Where a keyword may depart from the plain rules."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes
    from icf_gym.envs.rules import Rules

Outcome = tuple[Any, Any, list[tuple[Any, Any, Any, Any]]]
"""A step's reward, whether the episode is over, and each place's item, rating, rated and repeated."""


class Variant:
    """The logic of one keyword. It takes part whenever the keyword has another value than its default."""

    uses_up_items = True
    """Whether an item that has been shown is gone for the rest of the episode."""
    changes_mask = False
    """Whether it offers other items at one step than at another."""

    def __init__(self, rules: "Rules") -> None:
        self.rules = rules

    def check(self) -> None:
        """Refuse a value that makes no sense."""

    def n_revealed(self) -> int:
        """How many answers an episode starts with."""
        return 0

    def prepare(self, episodes: "Episodes") -> None:
        """Make whatever it keeps for these environments."""

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        """Adjust the episodes that have just begun for these rows of `episodes.ratings`.

        Returns entries for `info`, with a row for each user. They stay until the episode ends.
        """
        return {}

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        """Adjust the state and what the step returns. Like `Episodes.play`, it gets integers or arrays."""
        return outcome


def envs_where(env: Any, condition: Any) -> Any:
    """Those of the environments for which a condition holds, or None if there are none."""
    if type(env) is int:
        return env if condition else None
    return env[condition] if condition.any() else None
