import numpy as np
import pytest
from scipy import stats

import icf_gym
from helpers import SMALL
from icf_gym.results.statistics import estimate, holm, signed_rank_p


def clustered_mean(values, users):
    return tuple(estimate(values, users).interval().values())


def test_one_episode_each_gives_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    _, *interval = clustered_mean(values, np.arange(12))
    assert interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_repeating_users_does_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=12)
    assert clustered_mean(np.tile(values, 5), np.tile(np.arange(12), 5)) == pytest.approx(
        clustered_mean(values, np.arange(12))
    )


def test_unequal_clusters_by_hand():
    # The mean is 3, and the users' residuals sum to -3, 0 and 3.
    mean, _, high = clustered_mean(np.array([1, 2, 3, 6, np.nan]), np.array([0, 0, 1, 2, 3]))
    assert (mean, high) == pytest.approx((3, 3 + 4.302653 * np.sqrt(3 / 2 * 18) / 4))


def test_the_signed_rank_test_drops_zeros_and_blanks():
    # Five users gain, so 2 of the 32 patterns of signs are as extreme.
    assert signed_rank_p(np.array([1, 2, 3, 4, 5, 0.1 + 0.2 - 0.3, np.nan])) == pytest.approx(2 / 32)
    assert signed_rank_p(np.zeros(8)) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_fits_add_their_own_error_by_hand():
    # Two users in two fits, and only the fit matters: its means are 1 and 3.
    values, users, fits = np.array([1.0, 1, 3, 3]), np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1])
    by_user, by_fit, by_both = estimate(values, users, [fits]).errors
    assert (by_user, by_fit, by_both) == pytest.approx((0, 1, np.sqrt(0 + 1 - 1 / 3)))


def test_clustered_errors_are_those_of_statsmodels():
    api = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(0)
    users, fits = np.indices((30, 4)).reshape(2, -1)
    values = rng.normal(size=120) + rng.normal(size=30)[users] + rng.normal(size=4)[fits]
    expected = [
        api.OLS(values, np.ones(120)).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse[0]
        for groups in (users, fits, np.column_stack([users, fits]))
    ]
    assert estimate(values, users, [fits]).errors == pytest.approx(expected)


def share_significant(n_fits, fit_ratio, lead=0.0, n_users=40, n_trials=4000):
    """Two methods on the same users. `fit_ratio` is the variance of a mean from its fit over that from its
    episodes, and `lead` is the first's true lead, in standard errors."""
    rng, shape = np.random.default_rng(0), (2, n_fits, n_users, n_trials)
    values = rng.normal(size=shape) + 5 * rng.normal(size=shape[2:])
    values += np.sqrt(fit_ratio / n_users) * rng.normal(size=(2, n_fits, 1, n_trials))
    values[0] += lead * np.sqrt(2 * (1 + fit_ratio) / (n_fits * n_users))
    method, fits, users = np.indices(shape[:3]).reshape(3, -1)
    return np.mean(estimate(values.reshape(-1, n_trials), users, [fits], method == 1).p_value() < 0.05)


@pytest.mark.parametrize("n_fits", [2, 3, 5])
@pytest.mark.parametrize(("fit_ratio", "fewest"), [(0, 0), (1, 0.01), (3, 0.02), (10, 0.03), (100, 0.04)])
def test_a_method_against_itself_is_significant_one_time_in_twenty_at_most(n_fits, fit_ratio, fewest):
    assert fewest < share_significant(n_fits, fit_ratio) < 0.06


@pytest.mark.parametrize("n_fits", [2, 3, 5])
def test_where_fits_differ_a_lead_is_found_as_often_as_by_the_exact_test(n_fits):
    critical = stats.t.ppf(0.975, n_fits - 1)
    exact = stats.nct.sf(critical, n_fits - 1, 4)
    assert share_significant(n_fits, fit_ratio=10, lead=4) == pytest.approx(exact, abs=0.03)


def test_repeats_that_are_all_alike_cost_no_power():
    values = np.random.default_rng(0).normal(0.5, size=30)
    fits, users = np.indices((2, 30)).reshape(2, -1)
    assert estimate(values[users], users, [fits]).p_value() == pytest.approx(stats.ttest_1samp(values, 0)[1])


class Lucky(icf_gym.Agent):
    """Each fit is a random order of the items, so all its luck is the fit's."""

    def __init__(self, salt):
        self.salt = salt

    def fit(self, task):
        super().fit(task)
        self.order = np.random.default_rng([task.seed, self.salt]).random(task.n_items)

    def act(self, allowed):
        return self.best(self.order, allowed)


@pytest.mark.slow
def test_compare_counts_the_luck_of_the_fit():
    keywords = SMALL | {"test_users": 100, "horizon": 5}
    results = icf_gym.compare([Lucky(salt) for salt in range(40)], repeats=5, **keywords)
    pairs = zip(results.agents[::2], results.agents[1::2], strict=True)
    apart = [results.with_runs([run for run in results.runs if run.agent in pair]) for pair in pairs]
    assert sum(two.significance(two.agents[0], 5, "hits")["significant"].item() for two in apart) <= 3
    assert "not the fit's" not in str(results)


def test_significance_after_one_fit_is_wilcoxons():
    results = icf_gym.compare(["pop", "random"], **SMALL)
    hits = results.steps().groupby(["agent", "user"])["hit"].sum()
    gaps = hits["pop"] - hits["random"]
    row = results.significance("random", 12, "hits").iloc[0]
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(stats.ttest_1samp(gaps, 0).confidence_interval())
    assert row["p_value"] == pytest.approx(stats.wilcoxon(gaps[gaps != 0]).pvalue)
    assert "not the fit's" in str(results)
