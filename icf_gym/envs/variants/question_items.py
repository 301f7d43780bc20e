"""`question_share`: questions come from one part of the catalogue, and recommendations from the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from icf_gym.envs.variants.base import Outcome, Variant, envs_where
from icf_gym.errors import InputError, Remedy, check_number

if TYPE_CHECKING:
    from icf_gym.envs.episodes import Episodes


def question_items(share: float, n_items: int, seed: int) -> np.ndarray:
    """A mask of the items that may be asked about."""
    is_question = np.zeros(n_items, bool)
    is_question[np.random.RandomState(seed).permutation(n_items)[: int(share * n_items)]] = True
    return is_question


class QuestionItems(Variant):
    """So a question never uses up an item that could have been recommended."""

    changes_mask = True

    def check(self) -> None:
        check_number("question_share", self.rules.question_share, 0, 1)
        if not self.rules.questions:
            raise InputError(
                "question_share is for a task with questions.", Remedy("To ask none", question_share=0)
            )

    def prepare(self, episodes: "Episodes") -> None:
        rules = self.rules
        self._is_question = question_items(rules.question_share, episodes.n_items, episodes.seed)
        n_questions, n_asked = np.count_nonzero(self._is_question), rules.questions * rules.slate_size
        if n_questions < n_asked or episodes.n_items - n_questions < rules.n_shown - n_asked:
            raise InputError(
                f"With question_share={rules.question_share}, the questions or the recommendations would run "
                "out of items. Change it, or shorten the episode."
            )
        self._later = np.zeros(episodes.allowed.shape, bool)

    def start(self, episodes: "Episodes", envs: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
        rows = envs.item() if len(envs) == 1 else envs
        self._later[rows] = episodes.allowed[rows] & ~self._is_question
        episodes.allowed[rows] &= self._is_question
        return {}

    def after_step(self, episodes: "Episodes", state: Any, env: Any, outcome: Outcome) -> Outcome:
        done_asking = envs_where(env, state.steps[env] == self.rules.questions)
        if done_asking is not None:
            episodes.allowed[done_asking] = self._later[done_asking]
        return outcome
