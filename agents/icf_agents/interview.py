"""The interview of Golbandi, Koren and Lempel (WSDM 2011), followed by greedy (ICF 4.2)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from icf_agents.bandits import PMF_SEARCH
from icf_gym import BeliefAgent, Feedback, Ratings, Task
from icf_gym.toolkit import check_integer

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LIKE, DISLIKE, UNKNOWN = range(3)
NO_QUESTION = -1
_DEEPEST = 10
_MOST_RATINGS = 1_000_000  # a node judges its questions on a sample of its users with about this many


class Interview(BeliefAgent):
    """Asks `questions` items from a decision tree, one a step, at the head of the slate.

    Each node asks the item whose like, dislike and unknown groups best predict all the node's ratings. It
    chooses among the `candidates` items that its users rated most. Past the tree, greedy takes over.
    Left out, `questions` is the task's number, up to 10, or 5 if it has none. A returning user is
    not asked what their past has answered. Where some items are only for questions, the tree has only those.
    """

    learned = ("tree",)
    search_space: ClassVar = {"candidates": [10, 30, 100], **PMF_SEARCH}
    barred = np.zeros(0, np.intp)
    """The items that the tree may not ask about. Earlier files lack it, so it is not in `learned`."""

    def __init__(self, questions: int | None = None, candidates: int = 30, **model: Any) -> None:
        if questions is not None:
            check_integer("questions", questions, 0, _DEEPEST)
        check_integer("candidates", candidates)
        super().__init__(**model)
        self.questions, self.candidates = questions, candidates

    def fit(self, task: Task) -> None:
        super().fit(task)
        self._grow(task)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        if not hasattr(self, "tree"):
            return
        if len(self.tree) != n_nodes(self._depth(task)) or not np.array_equal(self.barred, _barred(task)):
            self._grow(task)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._nodes = np.zeros(n_users, np.intp)
        self._recalled: csr_array | None = None

    def recall(self, past: Ratings) -> None:
        super().recall(past)
        self._recalled = likes_of(past)
        self._skip_answered()

    def scores(self) -> np.ndarray:
        # Free places that the tree has no question for go to the most uncertain items.
        scores = self.belief.variance() if self.is_asking() else self.belief.mean()
        questions = self.tree[self._nodes]
        asked = np.flatnonzero(questions != NO_QUESTION)
        scores[asked, questions[asked]] = np.inf
        return scores

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        super().update(items, feedback)
        answers = np.where(feedback.hit, LIKE, np.where(feedback.rated, DISLIKE, UNKNOWN))
        users, positions = np.nonzero(items == self.tree[self._nodes][:, None])
        self._nodes[users] = 3 * self._nodes[users] + 1 + answers[users, positions]
        self._skip_answered()

    def _skip_answered(self) -> None:
        """Follow the tree for as long as it asks about items of the user's past."""
        while self._recalled is not None:
            users = np.flatnonzero(self.tree[self._nodes] != NO_QUESTION)
            if not len(users):
                return
            answers = UNKNOWN - self._recalled[users, self.tree[self._nodes[users]]].astype(np.intp)
            is_known = answers != UNKNOWN
            if not is_known.any():
                return
            users = users[is_known]
            self._nodes[users] = 3 * self._nodes[users] + 1 + answers[is_known]

    def _grow(self, task: Task) -> None:
        self.barred = _barred(task)
        self.tree = grow_tree(task.ratings, self._depth(task), self.candidates, self.barred.tolist())

    def _depth(self, task: Task) -> int:
        return min(task.questions or 5, _DEEPEST) if self.questions is None else self.questions


def _barred(task: Task) -> np.ndarray:
    return np.flatnonzero(~task.question_items & task.question_items.any())


def n_nodes(depth: int) -> int:
    return (3 ** (depth + 1) - 1) // 2


def likes_of(ratings: Ratings) -> "csr_array":
    """Users x items: 2 for a like and 1 for a dislike, so that 0 is left for unknown."""
    return ratings.matrix(ratings.mapped(ratings.scale.is_hit) + 1)


def grow_tree(ratings: Ratings, depth: int, n_candidates: int, barred: Sequence[int] = ()) -> np.ndarray:
    """Each node's question. The answer `a` leads from node `n` to node `3 n + 1 + a`."""
    tree = np.full(n_nodes(depth), NO_QUESTION)
    signed, likes = ratings.matrix(ratings.mapped(ratings.scale.signed)), likes_of(ratings)

    def grow(node: int, users: np.ndarray, asked: list[int]) -> None:
        if len(asked) == depth or len(users) < 2:
            return
        sample = users[:: 1 + ratings.user_counts[users].sum() // _MOST_RATINGS]
        question = best_question(signed[sample], likes[sample], [*barred, *asked], n_candidates)
        if question != NO_QUESTION:
            tree[node] = question
            answers = 2 - likes[users, np.full(len(users), question)]
            for answer in (LIKE, DISLIKE, UNKNOWN):
                grow(3 * node + 1 + answer, users[answers == answer], [*asked, question])

    grow(0, np.arange(ratings.n_users), [])
    return tree


def best_question(signed: "csr_array", likes: "csr_array", asked: list[int], n_candidates: int) -> int:
    """The item that leaves the least squared error when each group predicts its own item means."""
    counts = np.bincount(signed.indices, minlength=signed.shape[1])
    rated_items = np.flatnonzero(counts)
    fresh = np.setdiff1d(rated_items, asked)
    candidates = fresh[np.argsort(-counts[fresh], kind="stable")[:n_candidates]]
    if not len(candidates):
        return NO_QUESTION
    answers = likes[:, candidates].toarray()
    groups = np.hstack([answers == 2, answers == 1, answers == 0], dtype=float)
    signed = signed[:, rated_items]
    rated = signed.copy()
    rated.data[:] = 1
    # The error is a sum of squares that no question changes, less (sum)^2 / count for each group and item.
    explained = np.square(signed.T @ groups) / np.maximum(rated.T @ groups, 1)
    return int(candidates[explained.sum(axis=0).reshape(3, -1).sum(axis=0).round(9).argmax()])
