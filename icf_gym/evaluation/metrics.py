"""The protocol's metrics. Each gives users x steps: the value up to and including each step."""

from collections.abc import Callable

import numpy as np

from icf_gym.data.scale import Feedback, Scale
from icf_gym.envs.rules import Rules, discounted_gain
from icf_gym.errors import check_choice
from icf_gym.evaluation.records import Cohort, Trace


def hits(answers: Feedback, cohort: Cohort) -> np.ndarray:
    """ICF Eq. 34, the paper's cumulative precision."""
    return _so_far(answers.hit)


def recall(answers: Feedback, cohort: Cohort) -> np.ndarray:
    """ICF Eq. 35."""
    return _so_far(answers.hit / np.maximum(cohort.likes, 1)[:, cohort.periods, None])


def ndcg(answers: Feedback, cohort: Cohort) -> np.ndarray:
    """ICF Eq. 36, summed over slates."""
    gains = discounted_gain(answers.signed, np.arange(answers.signed.shape[2]))
    return _so_far(gains * cohort.ndcg_weight[:, cohort.periods, None])


def rating(answers: Feedback, cohort: Cohort) -> np.ndarray:
    """The mean rating of the recommended items that had one (VOI 3.1); NaN until there is one."""
    n_rated = _so_far(answers.rated)
    return _so_far(answers.rating) / np.where(n_rated, n_rated, np.nan)


METRICS: dict[str, Callable[[Feedback, Cohort], np.ndarray]] = {
    metric.__name__: metric for metric in (hits, recall, ndcg, rating)
}
AXIS_LABELS = {"hits": "Hits so far", "recall": "Recall", "ndcg": "Cumulative nDCG", "rating": "Mean rating"}


def headline(rules: Rules) -> str:
    """The metric that tables show, and tuners maximise, unless told otherwise."""
    return "rating" if rules.truth.pools_users else "hits"


def measure(metric: str, trace: Trace, cohort: Cohort, scale: Scale) -> np.ndarray:
    check_choice("metric", metric, METRICS)
    return METRICS[metric](scale.feedback(trace.rating, trace.rated), cohort)


def _so_far(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=2, dtype=np.float64).cumsum(axis=1)
