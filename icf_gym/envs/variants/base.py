"""Where a keyword may depart from the plain rules."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes
    from icf_gym.envs.rules import Rules


class Variant:
    """The logic of one keyword. It takes part whenever the keyword has another value than its default."""

    uses_up_items = True
    """Whether an item that has been shown is gone for the rest of the episode."""

    def __init__(self, rules: "Rules") -> None:
        self.rules = rules

    def check(self) -> None:
        """Refuse a value that makes no sense."""

    def n_revealed(self) -> int:
        """How many answers an episode starts with."""
        return 0

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        """Adjust the episodes that have just begun for these rows of `episodes.ratings`.

        Returns entries for `info`, with a row for each user. They stay until the episode ends.
        """
        return {}

    def after_step(self, state: Any, env: Any, slate: Any, reward: Any) -> Any:
        """Adjust the state, and give the step's reward. Like `Episodes.play`, it gets integers or arrays."""
        return reward
