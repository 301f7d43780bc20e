"""Asking a copy of an agent about a batch of people."""

from copy import deepcopy
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent, keep_scores, tell
from icf_gym.agent.belief import BeliefAgent
from icf_gym.data.features import columns_of
from icf_gym.data.ratings import Ratings
from icf_gym.envs.base import checked_actions
from icf_gym.envs.past import past_ratings
from icf_gym.errors import InputError
from icf_gym.models import GaussianBelief
from icf_gym.serving.requests import Person


def mixes_lengths(agent: Agent) -> bool:
    """Whether people with different numbers of answers can share a batch."""
    if not (isinstance(agent, BeliefAgent) and agent.needs_only_belief()):
        return False
    belief = agent.fitted.belief(1)
    return isinstance(belief, GaussianBelief) and belief.only_narrows()


def told(agent: Agent, people: list[Person], like: Ratings, rng: np.random.Generator) -> Agent:
    """A copy of the agent that has had these people's features, pasts and answers, on the scale of `like`."""
    counts = np.array([len(person.items) for person in people])
    is_given = np.arange(counts.max()) < counts[:, None]
    shown, ratings = np.zeros(is_given.shape, np.intp), np.full(is_given.shape, np.nan)
    shown[is_given] = np.concatenate([person.items for person in people])
    ratings[is_given] = np.concatenate([person.ratings for person in people])
    copy: Any = deepcopy(agent)
    copy.reset(len(people), rng)
    if features := columns_of([person.features for person in people]):
        copy.read_user_features(features)
    if any(person.past for person in people):
        copy.recall(past_ratings([person.past for person in people], like))
    feedback = like.scale.feedback(np.nan_to_num(ratings), ~np.isnan(ratings))
    if is_given.all():
        tell(copy, shown, feedback)
    else:
        copy.belief.update_unevenly(shown, feedback, counts)
    return copy


def slates_of(agent: Agent, allowed: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """People x k items, and their scores: NaN from an agent that has none."""
    rows = np.arange(len(allowed))
    items, scores = np.empty((len(rows), k), np.intp), np.full((len(rows), k), np.nan)
    n_planned, n_chosen = agent.horizon * agent.slate_size, 0
    keep_scores(agent)
    while n_chosen < k:  # an agent with a slate size of its own is asked until there are enough
        agent.slate_size = k - n_chosen
        agent.horizon = max(1, n_planned // agent.slate_size)
        slates = np.reshape(agent.act(allowed.copy()), (len(allowed), -1))[:, : k - n_chosen]
        slates = checked_actions(slates, (len(allowed), max(1, slates.shape[1])), allowed.shape[1])
        for column in slates.T:
            if not allowed[rows, column].all():
                raise InputError(
                    "The agent chose an item that isn't allowed. It must keep to the mask, from which each "
                    "item already in the slate is taken out."
                )
            allowed[rows, column] = False
        places = np.s_[:, n_chosen : n_chosen + slates.shape[1]]
        items[places] = slates
        behind = agent.scores_behind()
        if behind is not None:
            scores[places] = np.broadcast_to(behind, allowed.shape)[rows[:, None], slates]
        n_chosen += slates.shape[1]
    return items, scores
