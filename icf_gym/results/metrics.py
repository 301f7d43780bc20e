"""The protocol's metrics. Each gives users x steps: the value up to and including each step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from icf_gym.data.scale import Feedback, Scale
from icf_gym.envs.rules import discounted_gain
from icf_gym.errors import check_choice
from icf_gym.results.records import EvaluatedUsers, Trace


class Played(NamedTuple):
    trace: Trace
    answers: Feedback
    users: EvaluatedUsers


def hits(played: Played) -> np.ndarray:
    """ICF Eq. 34, the paper's cumulative precision."""
    return _so_far(played.answers.hit)


def recall(played: Played) -> np.ndarray:
    """ICF Eq. 35."""
    return _so_far(played.answers.hit / np.maximum(played.users.likes, 1)[:, played.users.periods, None])


def ndcg(played: Played) -> np.ndarray:
    """ICF Eq. 36, summed over slates."""
    signed, users = played.answers.signed, played.users
    gains = discounted_gain(signed, np.arange(signed.shape[2]))
    return _so_far(gains * users.ndcg_weight[:, users.periods, None])


def rating(played: Played) -> np.ndarray:
    """The mean rating of the recommended items that had one (VOI 3.1); NaN until there is one."""
    n_rated = _so_far(played.answers.rated)
    return _so_far(played.answers.rating) / np.where(n_rated, n_rated, np.nan)


class Metric(NamedTuple):
    curve: Callable[[Played], np.ndarray]
    axis_label: str
    decimals: int


METRICS = {
    "hits": Metric(hits, "Hits so far", 2),
    "recall": Metric(recall, "Recall", 4),
    "ndcg": Metric(ndcg, "Cumulative nDCG", 3),
    "rating": Metric(rating, "Mean rating", 3),
    "return": Metric(lambda played: _so_far(played.trace.reward[..., None]), "Reward so far", 2),
    "length": Metric(lambda played: _so_far(played.trace.played[..., None]), "Steps played", 2),
}


def measure(metric: str, trace: Trace, users: EvaluatedUsers, scale: Scale) -> np.ndarray:
    check_choice("metric", metric, METRICS)
    counted = trace.rated & (np.arange(len(users.periods)) >= users.questions)[:, None]
    return METRICS[metric].curve(Played(trace, scale.feedback(trace.rating, counted), users))


def _so_far(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=2, dtype=np.float64).cumsum(axis=1)
