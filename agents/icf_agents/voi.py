"""The value-of-information policy (VOI Eq. 3)."""

from typing import Any, ClassVar

import numpy as np

from icf_gym import BeliefAgent, Task
from icf_gym.models import Belief, Matchbox
from icf_gym.toolkit import check_integer, check_number


class VOI(BeliefAgent):
    """Chooses a slate for its expected reward, plus `alpha` times the best future reward its answers allow.

    The future is the best `future_items` not yet shown, never more than the episode has left. The slate is
    built greedily from the `n_best` items with the highest mean. Answers to the items already in it are
    drawn `samples` times, and all candidates are judged on the same draws. Future items are looked for among
    those with the highest mean: the candidates, the future's own number, and `reserve` more.

    A question pays nothing, so it is chosen for the future alone, and among `reserve` more candidates.
    Where some items are only for questions, the future is among the others. Under `one_list` the paid
    steps teach nothing, so they are greedy.
    """

    default_model = Matchbox()
    learned = ("repeats_pay",)
    search_space: ClassVar = {"alpha": [0.01, 0.1, 0.3, 1.0], "future_items": [10, 50, 100]}
    # Agents in earlier files lack these two, so they have defaults and are not in `learned`.
    question_items = np.zeros(0, bool)
    one_list = False

    def __init__(
        self,
        alpha: float = 1.0,
        future_items: int = 50,
        n_best: int = 20,
        samples: int = 8,
        reserve: int = 100,
        **model: Any,
    ) -> None:
        check_number("alpha", alpha)
        check_integer("future_items", future_items, 0)
        check_integer("n_best", n_best)
        check_integer("samples", samples)
        check_integer("reserve", reserve, 0)
        super().__init__(**model)
        self.alpha, self.future_items, self.n_best = alpha, future_items, n_best
        self.samples, self.reserve = samples, reserve

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.repeats_pay = task.rules.allow_repeats
        self.question_items, self.one_list = task.question_items, task.rules.one_list

    def act(self, allowed: np.ndarray) -> np.ndarray:
        n_allowed = int(np.count_nonzero(allowed, axis=1).min())
        n_played_or_unpaid = max(self.items_played() + self.slate_size, self.n_unpaid_items)
        n_paid_later = self.horizon * self.slate_size - n_played_or_unpaid
        n_left = (
            int(np.count_nonzero(~self.question_items)) if self._asks_apart() else n_allowed - self.slate_size
        )
        n_future = min(self.future_items, n_paid_later, n_left)
        if self.alpha == 0 or n_future <= 0 or (self.one_list and not self.is_asking()):
            return super().act(allowed)
        n_best = self.n_best + self.reserve if self.is_asking() else self.n_best
        n_candidates = min(max(n_best, self.slate_size), n_allowed)
        means = self.belief.mean()
        if self._asks_apart():
            later = self._pools(means, ~self.question_items, min(n_future + self.reserve, n_left))
            pools = np.hstack([self._pools(means, allowed, n_candidates), later])
        else:
            pools = self._pools(means, allowed, min(n_candidates + n_future + self.reserve, n_allowed))
        rewards = np.take_along_axis(means, pools[:, :n_candidates], axis=1)
        if self.is_asking():
            rewards[:] = 0
        previews = self.belief.preview_pools(pools, n_candidates) if self.slate_size == 1 else None
        if previews is not None:
            spent = self._spent([], n_candidates)
            futures = [
                best_future(*preview, spent, np.arange(n_candidates), n_future, self._can_repeat())
                for preview in previews
            ]
            slates = (rewards + self.alpha * np.concatenate(futures)).argmax(axis=1, keepdims=True)
        else:
            slates = np.array(
                [self._slate(user, pool, rewards[user], n_future) for user, pool in enumerate(pools)]
            )
        return np.take_along_axis(pools, slates, axis=1)

    def _asks_apart(self) -> bool:
        """Whether this step's items are only for questions."""
        return self.is_asking() and bool(self.question_items.any())

    def _can_repeat(self) -> bool:
        return self.repeats_pay and not self._asks_apart()

    def _spent(self, slate: list[int], n_candidates: int) -> list[int]:
        """The places in a pool whose items are no part of the future."""
        return list(range(n_candidates)) if self._asks_apart() else slate

    def _pools(self, means: np.ndarray, allowed: np.ndarray, size: int) -> np.ndarray:
        """Each user's items of highest mean, best first, with ties broken by popularity."""
        by_popularity = np.argsort(-self.popularity, kind="stable")
        scores = np.where(allowed, -means, np.inf).take(by_popularity, axis=1)
        cuts = np.partition(scores, size - 1)[:, size - 1]
        heads = (np.flatnonzero(row <= cut) for row, cut in zip(scores, cuts, strict=True))
        ranked = [
            head[np.argsort(row[head], kind="stable")[:size]] for row, head in zip(scores, heads, strict=True)
        ]
        return by_popularity[np.stack(ranked)]

    def _slate(self, user: int, pool: np.ndarray, reward: np.ndarray, n_future: int) -> list[int]:
        ahead = self.belief.branch(user, pool, self.belief.copies_to_preview(self.samples))
        candidates = np.arange(len(reward))
        slate: list[int] = []
        while len(slate) < self.slate_size:
            if len(slate) == 1:
                ahead = self.belief.branch(user, pool, self.samples)
            if slate:
                ahead.imagine(slate[-1], self.rng)
            # Places still to fill count as future. Otherwise taking a good item now would be charged for
            # leaving the future, though the rest of the slate will take it out anyway.
            n_ahead = n_future
            if not (self.is_asking() or self.repeats_pay):
                n_ahead += self.slate_size - len(slate) - 1
            spent = self._spent(slate, len(reward))
            future = future_reward(ahead, spent, candidates, n_ahead, self.rng, self._can_repeat())
            value = reward[candidates] + self.alpha * future
            slate.append(int(candidates[value.argmax()]))
            candidates = candidates[candidates != slate[-1]]
        return sorted(slate)


def future_reward(
    belief: Belief,
    slate: list[int],
    candidates: np.ndarray,
    n_future: int,
    rng: np.random.Generator,
    repeats_pay: bool = False,
) -> np.ndarray:
    """The second term of Eq. 3 for the slate with each candidate added.

    `belief` has a row for each draw of the answers to `slate`.
    """
    chances, means = belief.preview(candidates, rng)
    return best_future(chances, means, slate, candidates, n_future, repeats_pay).mean(axis=0)


def best_future(
    chances: np.ndarray,
    means: np.ndarray,
    slate: list[int],
    candidates: np.ndarray,
    n_future: int,
    repeats_pay: bool,
) -> np.ndarray:
    """Users x candidates: the expected sum of the best means left, from a preview, which is overwritten."""
    if not repeats_pay:
        means[..., slate] = -np.inf
        means[..., np.arange(len(candidates)), candidates] = -np.inf
    means.partition(-n_future)
    return (chances * np.einsum("...i->...", means[..., -n_future:])).sum(axis=0)
