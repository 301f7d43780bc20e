"""The agent to beat: the best belief, inside every skill."""

from collections.abc import Sequence

import numpy as np

from icf_agents.bandits import ExposureGreedy, Greedy
from icf_agents.blend import Blend
from icf_agents.skill import Skill
from icf_agents.skills.boredom import AvoidingBoredom
from icf_agents.skills.change import NoticingChange
from icf_agents.skills.controls import AskingAtRandom, ChangingBlindly, ForgettingTooSoon, IgnoringAnswers
from icf_agents.skills.new_items import LearningItems
from icf_agents.skills.periods import KnowingPeriods
from icf_agents.skills.questions import AskingWell
from icf_agents.skills.slates import OrderingSlates
from icf_gym import Agent, InputError, Task
from icf_gym.models import Model
from icf_gym.toolkit import Drift, Simulated, check_choice

# From the inside out: each piece's name, what it is, and what takes its place in a control.
PIECES: dict[str, tuple[type[Skill] | None, type[Skill] | None]] = {
    "periods": (KnowingPeriods, None),
    "change": (NoticingChange, ChangingBlindly),
    "new-items": (LearningItems, None),
    "learning": (None, IgnoringAnswers),
    "slates": (OrderingSlates, None),
    "questions": (AskingWell, AskingAtRandom),
    "boredom": (AvoidingBoredom, ForgettingTooSoon),
}


class Auto(Skill):
    """The best belief for the task, inside skills that each act only where the task calls for them.

    Args:
        without: A piece to leave out, which makes a control; or several, in a list or with commas.
    """

    learned = ("agent", "fitted_for", "plays")

    def __init__(self, without: str | Sequence[str] = ()) -> None:
        self.without = _names_in(without)
        super().__init__(self._with_skills(ExposureGreedy()))

    def models_for(self, task: Task) -> list[Model]:
        return self._with_skills(_core_for(task)).models_for(task)

    def fit(self, task: Task) -> None:
        self.agent = self._with_skills(_core_for(task))
        self.fitted_for = _kind_of(task)
        super().fit(task)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.plays = _kind_of(task)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        if self.plays != self.fitted_for:
            raise InputError(
                f"This auto was fitted for {self.fitted_for}, but the task has {self.plays}, "
                "which takes another model. Fit it to this task."
            )
        super().reset(n_users, rng)

    def _with_skills(self, agent: Agent) -> Agent:
        for name, (skill, stand_in) in PIECES.items():
            piece = stand_in if name in self.without else skill
            if piece is not None:
                agent = piece(agent)
        return agent


def _core_for(task: Task) -> Agent:
    """The agent inside the skills."""
    if task.cut is not None:
        return Blend()
    if isinstance(task.rules.truth, Simulated):  # they rate everything, so exposure says nothing
        return Greedy(model="matchbox")
    if task.ratings.user_features.is_supplied or task.ratings.item_features.is_supplied:
        return ExposureGreedy(model="exposure-with-features")
    return ExposureGreedy()


def _kind_of(task: Task) -> str:
    """What decides the model. A fitted agent follows every other rule as it plays."""
    if task.cut is not None:
        return "a split by time"
    if isinstance(task.rules.truth, Simulated):
        return "simulated users"
    return "drift" if isinstance(task.rules.truth, Drift) else "a split by users"


def _names_in(without: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(without, str):
        without = [name.strip() for name in without.split(",")]
    names = without if isinstance(without, list | tuple) else [without]
    for name in names:
        check_choice("piece", name, PIECES)
    return tuple(name for name in PIECES if name in names)
