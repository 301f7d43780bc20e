"""The metrics. Each gives users x steps: the value up to and including each step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.scale import Scale
from icf_gym.envs.rules import discounted_gain
from icf_gym.errors import InputError, check_choice
from icf_gym.results.records import EvaluatedUsers, Trace


@dataclass(frozen=True)
class Played:
    """One run's episodes, as a metric gets them. The arrays are users x steps x slate."""

    items: np.ndarray
    """Actions, which index `catalogue`."""
    counted: np.ndarray
    """False for questions, and after an episode's end. The next four are then 0 or False."""
    rating: np.ndarray
    rated: np.ndarray
    hit: np.ndarray
    signed: np.ndarray
    catalogue: Catalogue
    trace: Trace
    users: EvaluatedUsers
    scale: Scale

    @classmethod
    def of(cls, trace: Trace, users: EvaluatedUsers, scale: Scale, catalogue: Catalogue) -> Played:
        counted = (trace.items >= 0) & (np.arange(trace.items.shape[1]) >= users.questions)[:, None]
        answers = scale.feedback(trace.rating, trace.rated & counted)
        return cls(trace.items, counted, *answers, catalogue, trace, users, scale)

    @property
    def popularity(self) -> np.ndarray:
        """The share of the training users who rated each item shown, with one added to both counts."""
        return self.users.popularity[self.items]


def hits(played: Played) -> np.ndarray:
    """ICF Eq. 34, the paper's cumulative precision."""
    return _so_far(played.hit)


def recall(played: Played) -> np.ndarray:
    """ICF Eq. 35."""
    return _so_far(played.hit / played.users.at_each_step(np.maximum(played.users.likes, 1)))


def ndcg(played: Played) -> np.ndarray:
    """ICF Eq. 36, summed over slates."""
    gains = discounted_gain(played.signed, np.arange(played.signed.shape[2]))
    return _so_far(gains * played.users.at_each_step(played.users.ndcg_weight))


def rating(played: Played) -> np.ndarray:
    """The mean rating of the recommended items that had one (VOI 3.1); NaN until there is one."""
    return _mean_so_far(played.rating, played.rated)


def regret(played: Played) -> np.ndarray:
    """The oracle's return less the agent's; in hits, where what the oracle would be paid isn't known."""
    oracle = played.users.oracle
    if np.isnan(oracle.reward).any() or np.isnan(played.trace.reward).any():
        return hits(Played.of(oracle, played.users, played.scale, played.catalogue)) - hits(played)
    return _so_far(oracle.reward - played.trace.reward)


def novelty(played: Played) -> np.ndarray:
    """The mean self-information of the items, in bits (Zhou and others, 2010)."""
    return _mean_so_far(-np.log2(played.popularity), played.counted)


def diversity(played: Played) -> np.ndarray:
    """The mean cosine distance between the genres of two of a user's items (Ziegler and others, 2005)."""
    directions, n_items = genre_directions(played.catalogue), _so_far(played.counted)
    total, cosines = np.zeros((len(n_items), directions.shape[1])), np.zeros(n_items.shape)
    for step, position in np.ndindex(played.items.shape[1:]):
        new = directions[played.items[:, step, position]] * played.counted[:, step, position, None]
        cosines[:, step] += np.vecdot(total, new)
        total += new
    n_pairs = n_items * (n_items - 1) / 2 * (directions.size > 0)
    return 1 - cosines.cumsum(axis=1) / np.where(n_pairs, n_pairs, np.nan)


def genre_directions(catalogue: Catalogue) -> np.ndarray:
    """Items x genres, each row of length 1, or 0 without a genre."""
    flags = catalogue.genre_flags()
    return flags / np.sqrt(flags.sum(axis=1, keepdims=True).clip(1))


def gini(counts: np.ndarray) -> float:
    """From 0 if all counts are equal, towards 1 if one has everything."""
    ranks = 2 * np.arange(len(counts)) + 1 - len(counts)
    return float(ranks @ np.sort(counts) / (len(counts) * max(counts.sum(), 1)))


class Metric(NamedTuple):
    curve: Callable[[Played], np.ndarray]
    axis_label: str
    decimals: int
    higher_is_better: bool = True


METRICS = {
    "hits": Metric(hits, "Hits so far", 2),
    "recall": Metric(recall, "Recall", 4),
    "ndcg": Metric(ndcg, "Cumulative nDCG", 3),
    "rating": Metric(rating, "Mean rating", 3),
    "return": Metric(lambda played: _so_far(played.trace.reward), "Reward so far", 2),
    "length": Metric(lambda played: _so_far(played.trace.played), "Steps played", 2),
    "regret": Metric(regret, "Regret against the oracle", 2, higher_is_better=False),
    "novelty": Metric(novelty, "Novelty (bits)", 3),
    "diversity": Metric(diversity, "Genre diversity", 3),
}
USUAL_METRICS = ("hits", "recall", "ndcg", "rating", "return", "length")
AnyMetric = str | Callable[[Played], Any]


def name_of(metric: AnyMetric) -> str:
    return metric if isinstance(metric, str) else getattr(metric, "__name__", type(metric).__name__)


def metric_of(metric: AnyMetric) -> Metric:
    """Ours by name, or a user's function with a value for each item or step, to be summed so far."""
    if not callable(metric):
        check_choice("metric", metric, METRICS)
        return METRICS[metric]

    def curve(played: Played) -> np.ndarray:
        values, counted = np.asarray(metric(played)), played.counted
        if values.shape not in (counted.shape, counted.shape[:2]):
            raise InputError(
                f"The metric {name_of(metric)} gave shape {values.shape}. It must give users x steps x "
                f"slate, {counted.shape}, or users x steps."
            )
        return _so_far(np.where(counted if values.ndim == 3 else counted[..., 0], values, 0))

    return Metric(curve, name_of(metric), 3)


def measure(
    metric: AnyMetric, trace: Trace, users: EvaluatedUsers, scale: Scale, catalogue: Catalogue
) -> np.ndarray:
    return metric_of(metric).curve(Played.of(trace, users, scale, catalogue))


def _so_far(values: np.ndarray) -> np.ndarray:
    return np.atleast_3d(values).sum(axis=2, dtype=np.float64).cumsum(axis=1)


def _mean_so_far(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    count = _so_far(where)
    return _so_far(values * where) / np.where(count, count, np.nan)
