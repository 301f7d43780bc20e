"""Intervals and tests. Splits and repeats share users, so the user is the unit."""

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    mean: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray


def totals_by_user(values: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From episodes x columns, each user's sum and count of the values that aren't NaN."""
    order = np.argsort(users, kind="stable")
    starts = np.flatnonzero(np.diff(users[order], prepend=-1))
    present = ~np.isnan(values[order])
    return np.add.reduceat(np.where(present, values[order], 0), starts), np.add.reduceat(present * 1, starts)


def clustered_mean(values: np.ndarray, users: np.ndarray) -> Estimate:
    """Each column's mean over episodes, with a 95% Student-t interval clustered by user."""
    from scipy.special import stdtrit

    sums, counts = totals_by_user(values, users)
    n_episodes, n_users = counts.sum(axis=0), np.count_nonzero(counts, axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):  # too few users leave NaN, which is the answer
        mean = sums.sum(axis=0) / n_episodes
        variance = n_users / (n_users - 1) * np.square(sums - counts * mean).sum(axis=0) / n_episodes**2
        half_width = stdtrit(n_users - 1, 0.975) * np.sqrt(variance)
    return Estimate(mean, mean - half_width, mean + half_width)


def signed_rank_p(differences: np.ndarray, users: np.ndarray) -> float:
    """The two-sided Wilcoxon test on each user's average difference, zeros dropped."""
    from scipy.stats import wilcoxon

    sums, counts = totals_by_user(differences, users)
    # Rounding keeps sums of floats from hiding ties and zeros.
    averages = np.round(sums[counts > 0] / counts[counts > 0], 12)
    return float(wilcoxon(averages[averages != 0]).pvalue) if np.count_nonzero(averages) > 1 else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction."""
    p_values = np.asarray(p_values)
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1)
