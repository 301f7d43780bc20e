"""Choosing a task's questions for what their answers are worth to the paid steps."""

import numpy as np

from icf_agents.skill import Counting, Skill, belief_agent_in
from icf_gym import Task
from icf_gym.models import Belief, top_items
from icf_gym.toolkit import inherits

_CANDIDATES = 100
_RIVALS = 90  # items that are watched, beyond those that the paid steps would show now
_SAMPLES = 8
_BLUR = 0.5  # how unsure the list's edge is, in standard deviations of the watched items' means


class AskingWell(Counting, Skill):
    """Asks what best tells apart the items near the edge of the list that the paid steps will show.

    An agent that can't look ahead asks about its best items that aren't on that list. So does any agent
    under boredom, since the choice must stay with the skill that keeps the user from leaving.
    """

    learned = ("n_unpaid_items", "n_paid_items", "question_items", "uses_up_items", "can_bore")

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.n_unpaid_items = task.questions * task.slate_size
        self.n_paid_items = task.rules.n_shown - self.n_unpaid_items
        self.question_items = task.question_items
        self.uses_up_items = task.rules.uses_up_items
        self.can_bore = task.boredom is not None

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if self._n_shown >= self.n_unpaid_items:
            return super().act(allowed)
        scores, base = self.scores(), belief_agent_in(self)
        payable = allowed
        if self.question_items.any():
            payable = np.broadcast_to(~self.question_items, allowed.shape)
        if self.can_bore or base is None or inherits(base.belief, Belief, "branch"):
            return super().act(self._off_the_list(scores, allowed, payable))
        candidates = self._ranked(scores, allowed, max(_CANDIDATES, self.slate_size))
        watched = self._ranked(scores, payable, self.n_paid_items + _RIVALS)
        users = range(len(allowed))
        return np.array([self._slate(base.belief, user, candidates[user], watched[user]) for user in users])

    def _ranked(self, scores: np.ndarray, among: np.ndarray, most: int) -> np.ndarray:
        size = min(most, np.count_nonzero(among, axis=1).min())
        return top_items(scores.astype(np.float32), among, size, self.popularity)

    def _off_the_list(self, scores: np.ndarray, allowed: np.ndarray, payable: np.ndarray) -> np.ndarray:
        """`allowed`, less the items to save for the paid steps where that leaves enough to ask."""
        spare = allowed.copy()
        if self.uses_up_items:
            np.put_along_axis(spare, self._ranked(scores, payable, self.n_paid_items), False, axis=1)
        is_enough = np.count_nonzero(spare, axis=1, keepdims=True) >= self.slate_size
        return np.where(is_enough, spare, allowed)

    def _slate(self, belief: Belief, user: int, candidates: np.ndarray, watched: np.ndarray) -> np.ndarray:
        """Each question is chosen after imagining answers to those before it, so they don't overlap."""
        n_copies = belief.copies_to_preview(_SAMPLES)
        ahead = belief.branch(user, np.concatenate([candidates, watched]), n_copies)
        uses_up = (candidates[:, None] == watched) & self.uses_up_items
        chosen: list[int] = []
        while len(chosen) < self.slate_size:
            if chosen:
                ahead.imagine(chosen[-1], self.rng)
            chances, after = ahead.preview(np.arange(len(candidates)), self.rng)
            now = ahead.mean()[:, len(candidates) :].mean(axis=0)
            values = question_values(chances, after[..., len(candidates) :], now, uses_up, self.n_paid_items)
            values[chosen] = -np.inf
            chosen.append(int(values.argmax()))
        return candidates[chosen]


def question_values(
    chances: np.ndarray, after: np.ndarray, now: np.ndarray, uses_up: np.ndarray, list_length: int
) -> np.ndarray:
    """What each question is expected to add to the best list: the future reward of VOI Eq. 3, smoothed.

    Later answers will move the list's edge, so an item is worth the softplus of its lead over that edge.
    To second order, an answer adds half the curvature of this times the variance of the item's mean.

    Args:
        chances: From `Belief.preview`, outcomes x copies x questions.
        after: The items' means after each, outcomes x copies x questions x items.
        now: The items' means before.
        uses_up: Questions x items, True where asking takes the item off the list.
        list_length: How many items the paid steps show.
    """
    blur = max(_BLUR * now.std(), 1e-6)
    edge = np.sort(now)[-min(list_length, len(now))]
    leads = (now - edge) / blur
    worth = blur * np.logaddexp(0, leads)
    curvature = (1 - np.tanh(leads / 2) ** 2) / (4 * blur)
    chances = chances[..., None]
    moves = after - (chances * after).sum(axis=0)
    variances = (chances * moves**2).sum(axis=0).mean(axis=0)
    return np.where(uses_up, -worth, curvature * variances / 2).sum(axis=1)
