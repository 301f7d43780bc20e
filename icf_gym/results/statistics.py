"""Intervals and tests. Chance comes from the users, and where there are several fits, from those too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    mean: np.ndarray
    error: np.ndarray
    """Its standard error."""
    freedom: np.ndarray
    """The degrees of freedom of that."""

    def interval(self) -> dict[str, np.ndarray]:
        """mean, ci_low and ci_high: a 95% Student-t interval."""
        from scipy.special import stdtrit

        half_width = stdtrit(self.freedom, 0.975) * self.error
        return {"mean": self.mean, "ci_low": self.mean - half_width, "ci_high": self.mean + half_width}

    def p_value(self) -> np.ndarray:
        """Student's two-sided test that the mean is 0."""
        from scipy.special import stdtr

        with np.errstate(invalid="ignore", divide="ignore"):
            return np.nan_to_num(2 * stdtr(self.freedom, -np.abs(self.mean.round(12)) / self.error), nan=1.0)


def totals_by(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From episodes x columns, each group's sum and count of the values that aren't NaN."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    present = ~np.isnan(values[order])
    return np.add.reduceat(np.where(present, values[order], 0), starts), np.add.reduceat(present * 1, starts)


def estimate(
    values: np.ndarray, users: np.ndarray, fits: Sequence[np.ndarray] = (), less: np.ndarray | None = None
) -> Estimate:
    """Each column's mean over episodes, with an error clustered by user and by fit.

    This is two-way clustering (Cameron, Gelbach and Miller, 2011), with Satterthwaite's degrees of freedom.

    Args:
        values: Episodes x columns.
        users: Each episode's user, as a number from 0.
        fits: Ways of grouping the episodes into fits, likewise. The one that adds the most error counts.
        less: A mask of episodes whose mean is to be subtracted from that of the others.
    """
    mean, pulls = np.zeros(values.shape[1:]), np.empty(values.shape)
    with np.errstate(invalid="ignore", divide="ignore"):  # too few users leave NaN, which is the answer
        for sign, side in [(1, slice(None))] if less is None else [(1, ~less), (-1, less)]:
            count = np.count_nonzero(~np.isnan(values[side]), axis=0)
            own_mean = np.nansum(values[side], axis=0) / count
            mean, pulls[side] = mean + sign * own_mean, sign * (values[side] - own_mean) / count
        by_user, n_users = _clustered(pulls, users)
        variance, freedom = by_user, n_users - 1.0
        for groups in (groups for groups in fits if groups.max()):
            by_fit, n_fits = _clustered(pulls, groups)
            total = by_user + by_fit - _clustered(pulls, users * (groups.max() + 1) + groups)[0]
            its_freedom = total**2 / (by_user**2 / (n_users - 1) + by_fit**2 / (n_fits - 1))
            is_wider = total > variance
            variance, freedom = np.where(is_wider, total, variance), np.where(is_wider, its_freedom, freedom)
            freedom = np.maximum(freedom, np.minimum(n_fits, n_users) - 1)
        return Estimate(mean, np.sqrt(variance), freedom)


def _clustered(pulls: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, counts = totals_by(pulls, groups)
    n_groups = np.count_nonzero(counts, axis=0)
    return n_groups / (n_groups - 1) * np.square(sums).sum(axis=0), n_groups


def signed_rank_p(differences: np.ndarray, users: np.ndarray) -> float:
    """The two-sided Wilcoxon test on each user's average difference, zeros dropped."""
    from scipy.stats import wilcoxon

    sums, counts = totals_by(differences, users)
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
