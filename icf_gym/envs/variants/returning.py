"""In a split by time a user comes with their past. `offer_again` says whether its items may be shown."""

from typing import TYPE_CHECKING

import numpy as np

from icf_gym.envs.observations import answer_code
from icf_gym.envs.past import Past
from icf_gym.envs.variants.base import Variant
from icf_gym.errors import check_choice

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes


class Returning(Variant):
    def check(self) -> None:
        check_choice("value of offer_again", self.rules.offer_again, (True, False))

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        past = episodes.past
        assert past is not None
        owners, entries = past.entries(users)
        rows, items = envs[owners], past.item_indices[entries]
        codes = answer_code(True, episodes.scale.signed(past.values[entries]))
        episodes.encoding.recall(episodes.observations, rows, items, codes)
        if not self.rules.offer_again:
            episodes.withdraw(rows, items)
        pasts = np.empty(len(users), object)
        pasts[:] = [Past.of(past.events, user) for user in users]
        return {"past": pasts}
