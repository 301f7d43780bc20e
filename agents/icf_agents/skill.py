"""The base of the pieces that give any agent with scores one more skill."""

import numpy as np

from icf_gym import Agent, AgentWrapper, BeliefAgent, Feedback, InputError, Turn, make_agent
from icf_gym.toolkit import inherits, name_of


class Skill(AgentWrapper):
    """Override `scores` to change what items are worth, or `act` to change how they are chosen.

    A skill that changes scores makes the choice itself, so it goes inside those that change `act`.

    Args:
        agent: A `BeliefAgent`, `blend` or another skill; or its name.
    """

    def __init__(self, agent: str | Agent = "exposure") -> None:
        super().__init__(make_agent(agent) if isinstance(agent, str) else agent)
        if not hasattr(self.agent, "scores"):
            raise InputError(
                f"{name_of(type(self))} works on scores, but {name_of(type(self.agent))} has none. "
                "Give a BeliefAgent, such as exposure."
            )

    def scores(self) -> np.ndarray:
        """Give a new users x items array. The highest are recommended."""
        return self.agent.scores()  # type: ignore[attr-defined]

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if self._keeps_scores():  # the agent may then skip most items
            return super().act(allowed)
        return self.best(self.scores(), allowed)

    def _keeps_scores(self) -> bool:
        """Whether `scores` would now give just the agent's."""
        return inherits(self, Skill, "scores")


class Counting(Agent):
    """Knows how many items each user has been shown, whether or not their answers came."""

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._n_shown = 0

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        super().update(items, feedback)
        self._note_shown(items)

    def on_answers(self, turn: Turn) -> None:
        super().on_answers(turn)
        if not turn.is_answered():
            self._note_shown(turn.answers()[0])

    def _note_shown(self, items: np.ndarray) -> None:
        self._n_shown += items.shape[1]


def belief_agent_in(agent: Agent) -> BeliefAgent | None:
    """The agent inside all the skills, if it has a belief."""
    while isinstance(agent, AgentWrapper):
        agent = agent.agent
    return agent if isinstance(agent, BeliefAgent) else None
