"""Under a handover, noticing from the answers that someone else has the account."""

from copy import deepcopy
from typing import Any

import numpy as np

from icf_agents.skill import Counting, Skill, belief_agent_in
from icf_gym import Feedback, Task
from icf_gym.toolkit import Handover, inherits

_MOST_FRESH_AGENTS = 10
_NEGLIGIBLE = 1e-3  # an agent with less weight than this, for every user, isn't asked for scores


class NoticingChange(Counting, Skill):
    """Starts fresh copies of the agent where a handover may come, and weighs all by their likelihood.

    This is Bayesian online changepoint detection (Adams and MacKay, 2007) for one change, on a grid.
    """

    learned = ("starts",)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.starts: list[int] = []  # how many items have been shown when each fresh agent starts
        if isinstance(task.rules.truth, Handover) and belief_agent_in(self) is not None:
            steps = task.rules.truth.switch_steps(task.horizon)
            stretches = np.array_split(steps, min(len(steps), _MOST_FRESH_AGENTS))
            self.starts = [int(np.median(stretch)) * task.slate_size for stretch in stretches]

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._fresh: list[Any] = []
        # A row for each start. Until it comes, the row goes by the first agent.
        self._log_likelihoods = np.zeros((len(self.starts), n_users))

    def weights(self) -> np.ndarray:
        """Agents x users: the chance that nothing has changed yet, and then that of each start so far."""
        chances = np.exp(self._log_likelihoods - self._log_likelihoods.max(axis=0))
        chances /= chances.sum(axis=0)
        started, to_come = np.split(chances, [len(self._fresh)])
        return np.vstack([to_come.sum(axis=0), started]).astype(np.float32)

    def scores(self) -> np.ndarray:
        if not self._fresh:
            return super().scores()
        agents: list[Any] = [self.agent, *self._fresh]
        weighed = zip(self.weights(), agents, strict=True)
        parts = (weight[:, None] * agent.scores() for weight, agent in weighed if weight.max() > _NEGLIGIBLE)
        return np.asarray(sum(parts))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._fresh:
            self._log_likelihoods[len(self._fresh) :] += _log_chance(self.agent, items, feedback)
        for row, agent in enumerate(self._fresh):
            self._log_likelihoods[row] += _log_chance(agent, items, feedback)
            agent.update(items, feedback)
        super().update(items, feedback)

    def _keeps_scores(self) -> bool:
        return not self._fresh and inherits(self, NoticingChange, "scores")

    def _note_shown(self, items: np.ndarray) -> None:
        super()._note_shown(items)
        for start in self.starts[len(self._fresh) :]:
            if start <= self._n_shown:
                agent = deepcopy(self.agent)
                agent.reset(len(items), self.rng)
                self._fresh.append(agent)


def _log_chance(agent: Any, items: np.ndarray, feedback: Feedback) -> np.ndarray:
    """Of each user's answers to a slate, taken as independent."""
    base = belief_agent_in(agent)
    assert base is not None
    total = np.zeros(len(items))
    for place, shown in enumerate(items.T):
        total += base.belief.log_chance(shown, Feedback(*(part[:, place] for part in feedback)))
    return total
