"""The periodic retraining of ICF 3.2.2, around any agent that has a model."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from icf_gym import Agent, AgentWrapper, BeliefAgent, Feedback, InputError, Ratings, Task, make_agent
from icf_gym.toolkit import check_integer, construct, name_of


class Retraining(AgentWrapper):
    """Plays as `agent`, whose model it refits between waves on the training ratings and all answers so far.

    Args:
        agent: A `BeliefAgent`, or its name.
        every: How many users are played before the next refit.
        **settings: Changes to the agent's settings, or to its model's.
    """

    agent: BeliefAgent
    search_space: ClassVar = {"every": [10, 20, 50]}

    # In slots, so that a saved agent holds nobody's ratings.
    __slots__ = ("_answers", "_n_waiting", "_ratings", "_seed")
    _answers: np.ndarray
    """The present wave's ratings, users x items, NaN where there is none."""

    def __init__(self, agent: str | Agent = "linucb", every: int = 50, **settings: Any) -> None:
        check_integer("every", every)
        if isinstance(agent, str):
            agent = make_agent(agent, **settings)
        elif settings and isinstance(agent, Agent):
            agent = construct(type(agent), agent.settings() | settings)
        if not isinstance(agent, BeliefAgent):
            raise InputError(
                f"retraining refits an agent's model, but {name_of(type(agent))} has none. "
                "Give a BeliefAgent, such as linucb."
            )
        super().__init__(agent)
        self.every = every
        self._ratings: Ratings | None = None
        self._answers, self._n_waiting, self._seed = np.zeros((0, 0)), 0, 0

    def fit(self, task: Task) -> None:
        super().fit(task)
        self._ratings, self._seed = task.ratings, task.seed
        self._answers, self._n_waiting = np.zeros((0, 0)), 0

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        self._n_waiting += len(self._answers)
        if self._ratings is not None and len(self._answers):
            self._ratings = with_users(self._ratings, self._answers)
        if self._n_waiting >= self.every:
            if self._ratings is None:
                raise InputError(
                    "A saved retraining agent has no training ratings to refit on. Give it by name instead."
                )
            self.agent.fitted = self.agent.model.fit(self._ratings, self._seed)
            self._n_waiting = 0
        self._answers = np.full((n_users, len(self.popularity)), np.nan)
        super().reset(n_users, rng)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        super().update(items, feedback)
        users, places = np.nonzero(feedback.rated)  # a user who has left rates nothing
        self._answers[users, items[users, places]] = feedback.rating[users, places]

    def settings(self) -> dict[str, Any]:
        return {"agent": self.agent, "every": self.every}


def with_users(ratings: Ratings, answers: np.ndarray) -> Ratings:
    """`ratings` and a user for each row of `answers` that isn't all NaN. Users are numbered afresh.

    The answers are dated like the latest rating, which is as near as can be known.
    """
    rated = ~np.isnan(answers)
    counts = rated.sum(axis=1)
    indptr = np.append(ratings.indptr, len(ratings) + np.cumsum(counts[counts > 0]))
    timestamps = None
    if ratings.last_time is not None and ratings.timestamps is not None:
        timestamps = np.append(ratings.timestamps, np.full(counts.sum(), ratings.last_time))
    return replace(
        ratings,
        user_ids=np.arange(len(indptr) - 1),
        indptr=indptr,
        item_indices=np.append(ratings.item_indices, np.nonzero(rated)[1].astype(ratings.item_indices.dtype)),
        values=np.append(ratings.values, answers[rated].astype(ratings.values.dtype)),
        timestamps=timestamps,
        repeats=ratings.repeats and with_users(ratings.events, answers).arrays(),
    )
