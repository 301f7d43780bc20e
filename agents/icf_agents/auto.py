"""The agent to beat: the best belief, inside every skill."""

from collections.abc import Iterable

from icf_agents.blend import Blend
from icf_agents.exposure import ExposureGreedy
from icf_agents.skill import Skill
from icf_agents.skills.controls import IgnoringAnswers, WastingQuestions
from icf_gym import Agent, Task
from icf_gym.toolkit import check_choice

PIECES = ("learning", "periods", "change", "new-items", "slates", "boredom", "questions")


class Auto(Skill):
    """The best belief for the task, with each skill that the task calls for.

    Args:
        without: A piece to leave out, or several.
    """

    def __init__(self, without: str | Iterable[str] = ()) -> None:
        names = without.split(",") if isinstance(without, str) else list(without)
        for name in names:
            check_choice("piece", name, PIECES)
        self.without = without
        self._left_out = set(names)
        super().__init__(self._with_skills(ExposureGreedy()))

    def fit(self, task: Task) -> None:
        self.agent = self._with_skills(ExposureGreedy() if task.cut is None else Blend())
        super().fit(task)

    def _with_skills(self, agent: Agent) -> Agent:
        if "learning" in self._left_out:
            agent = IgnoringAnswers(agent)
        if "questions" in self._left_out:
            agent = WastingQuestions(agent)
        return agent
