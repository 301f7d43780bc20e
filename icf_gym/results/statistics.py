"""Intervals and tests. Chance comes from the users, and where there are several fits, from those too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd


class Estimate(NamedTuple):
    """A mean with several standard errors, a row for each. The most cautious of them counts."""

    mean: np.ndarray
    errors: np.ndarray
    freedoms: np.ndarray
    """The degrees of freedom of each error."""

    def interval(self, level: float = 0.95) -> dict[str, np.ndarray]:
        """mean, ci_low and ci_high: a Student-t interval."""
        from scipy.special import stdtrit

        half_width = np.max(stdtrit(self.freedoms, (1 + level) / 2) * self.errors, axis=0)
        return {"mean": self.mean, "ci_low": self.mean - half_width, "ci_high": self.mean + half_width}

    def p_value(self) -> np.ndarray:
        """Student's two-sided test that the mean is 0."""
        from scipy.special import stdtr

        with np.errstate(invalid="ignore", divide="ignore"):
            p_values = 2 * stdtr(self.freedoms, -np.abs(self.mean.round(12)) / self.errors)
        return np.nan_to_num(p_values.max(axis=0), nan=1.0)


def estimate(
    values: np.ndarray, users: np.ndarray, fits: Sequence[np.ndarray] = (), less: np.ndarray | None = None
) -> Estimate:
    """Each column's mean over episodes, with errors clustered by user, by fit, and by both.

    The last is two-way clustering (Cameron, Gelbach and Miller, 2011) with Satterthwaite's degrees of
    freedom. Those are too many whenever a few fits happen to agree, which the error by fit alone makes good.

    Args:
        values: Episodes x columns.
        users: Each episode's user, as a number from 0.
        fits: Ways of grouping the episodes into fits, likewise.
        less: A mask of episodes whose mean is to be subtracted from that of the others.
    """
    mean, residuals = np.zeros(values.shape[1:]), np.empty(values.shape)
    sides = [(1, slice(None))] if less is None else [(1, ~less), (-1, less)]
    with np.errstate(invalid="ignore", divide="ignore"):  # too few users leave NaN, which is the answer
        for sign, side in sides:
            count = np.count_nonzero(~np.isnan(values[side]), axis=0)
            own_mean = np.nansum(values[side], axis=0) / count
            mean = mean + sign * own_mean
            residuals[side] = sign * (values[side] - own_mean) / count
        by_user, user_freedom = _clustered(residuals, users)
        variances, freedoms = [by_user], [user_freedom]
        for groups in fits:
            by_fit, fit_freedom = _clustered(residuals, groups)
            by_both = by_user + by_fit - _clustered(residuals, users * (groups.max() + 1) + groups)[0]
            freedom = by_both**2 / (by_user**2 / user_freedom + by_fit**2 / fit_freedom)
            variances += [np.nan_to_num(by_fit), np.where(by_both > by_user, by_both, 0)]
            freedoms += [fit_freedom, np.fmax(freedom, np.minimum(fit_freedom, user_freedom))]
        return Estimate(mean, np.sqrt(variances), np.maximum(freedoms, 1))


def _clustered(residuals: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the mean if only these groups are independent, and its degrees of freedom."""
    sums = pd.DataFrame(residuals).groupby(groups).sum(min_count=1).to_numpy()
    sums = sums.reshape(-1, *residuals.shape[1:])
    n_groups = np.count_nonzero(~np.isnan(sums), axis=0)
    variance = np.nansum(np.square(sums), axis=0) * n_groups / (n_groups - 1)
    return np.where(n_groups > 1, variance, np.nan), n_groups - 1


def signed_rank_p(differences: np.ndarray) -> float:
    """The two-sided Wilcoxon test on the users' differences, with zeros and NaN dropped."""
    from scipy.stats import wilcoxon

    rounded = np.round(differences, 12)  # or sums of floats would hide ties and zeros
    nonzero = rounded[np.abs(rounded) > 0]
    return float(wilcoxon(nonzero).pvalue) if len(nonzero) > 1 else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction."""
    p_values = np.asarray(p_values)
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1)
