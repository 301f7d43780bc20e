"""Ranking items for the task's reward, and spreading the best of them over slates."""

from dataclasses import replace

import numpy as np

from icf_agents.skill import Counting, Skill, belief_agent_in
from icf_gym import Task
from icf_gym.models import ExposureBelief, top_items
from icf_gym.toolkit import inherits

_MOST_LEVELS = 11


class OrderingSlates(Counting, Skill):
    """Ranks by what an item is expected to pay, and under nDCG saves the best items for first places.

    Only the exposure belief knows the chance of each rating. Any other agent keeps its own ranking.
    """

    learned = ("reward", "ratings", "pays", "hit_pay", "saves_best")

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        rules, scale = task.rules, task.ratings.scale
        self.reward = rules.reward
        self.ratings = np.zeros(0) if self.reward == "hit" else _levels(task.ratings.values)
        signed = scale.signed(self.ratings)
        self.pays = 2**signed - 1 if self.reward == "ndcg" else signed
        hit_pays = self.pays[scale.is_hit(self.ratings)]
        self.hit_pay = float(hit_pays.mean()) if len(hit_pays) else 0.0
        # Saving an item is pointless if it can be shown twice, or may not be offered again.
        items_keep = not replace(rules, question_share=0).changes_mask
        self.saves_best = (
            self.reward == "ndcg" and rules.slate_size > 1 and rules.uses_up_items and items_keep
        )

    def scores(self) -> np.ndarray:
        scores, belief = super().scores(), self._belief_in_ratings()
        if belief is None:
            return scores
        # What the agent adds to the belief's chance of a hit is kept, at the average pay of a hit.
        return belief.expected_pay(self.ratings, self.pays) + self.hit_pay * (scores - belief.mean())

    def act(self, allowed: np.ndarray) -> np.ndarray:
        return self._spread(allowed) if self.saves_best else super().act(allowed)

    def _keeps_scores(self) -> bool:
        return self._belief_in_ratings() is None and inherits(self, OrderingSlates, "scores")

    def _belief_in_ratings(self) -> ExposureBelief | None:
        """The agent's belief, if the task pays by the rating and the belief can foresee it."""
        belief = getattr(belief_agent_in(self), "belief", None)
        if self.reward != "hit" and isinstance(belief, ExposureBelief) and belief.knows_ratings():
            return belief
        return None

    def _spread(self, allowed: np.ndarray) -> np.ndarray:
        """With `n` steps left, the best `n` items are for the first places, the next `n` for the second..."""
        steps_left = self.horizon - self._n_shown // self.slate_size
        slates_on_offer = np.count_nonzero(allowed, axis=1).min() // self.slate_size
        stride = max(1, min(steps_left, slates_on_offer))
        scores = self.scores()
        ranked = top_items(scores.copy(), allowed, stride * (self.slate_size - 1) + 1, self.popularity)
        chosen = np.zeros_like(allowed)
        np.put_along_axis(chosen, ranked[:, ::stride], True, axis=1)
        return self.best(scores, chosen)


def _levels(values: np.ndarray) -> np.ndarray:
    """The ratings that users give, or an even grid if there are many."""
    levels = np.unique(values).astype(float)
    return levels if len(levels) <= _MOST_LEVELS else np.linspace(levels[0], levels[-1], _MOST_LEVELS)
