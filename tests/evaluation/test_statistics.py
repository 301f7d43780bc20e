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


def test_the_signed_rank_test_averages_each_user_and_drops_zeros():
    # Five users gain, so 2 of the 32 patterns of signs are as extreme.
    differences, users = np.array([-1, 3, 2, 3, 4, 5, 1, -1.0]), np.array([0, 0, 1, 2, 3, 4, 5, 5])
    assert signed_rank_p(differences, users) == pytest.approx(2 / 32)
    assert signed_rank_p(np.zeros(8), users) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_fits_add_their_own_error_by_hand():
    # Two users in two fits, and only the fit matters: its means are 1 and 3.
    values, users, fits = np.array([1.0, 1, 3, 3]), np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1])
    assert estimate(values, users).error == 0
    assert estimate(values, users, [fits]).error == pytest.approx(np.sqrt(0 + 1 - 1 / 3))


@pytest.mark.parametrize("luck_of_fits", [0, 0.1, 1])
def test_a_method_against_itself_is_significant_one_time_in_twenty(luck_of_fits):
    rng, shape = np.random.default_rng(0), (2, 5, 60, 2000)  # methods, fits, users, trials
    values = rng.normal(size=shape) + 5 * rng.normal(size=shape[2:])
    values += luck_of_fits * rng.normal(size=(2, 5, 1, 2000))
    method, fits, users = np.indices(shape[:3]).reshape(3, -1)
    p_values = estimate(values.reshape(-1, 2000), users, [fits], method == 1).p_value()
    assert 0.02 < np.mean(p_values < 0.05) < 0.08


class Lucky(icf_gym.Agent):
    """Each fit is a random order of the items, so all its luck is the fit's."""

    def __init__(self, salt):
        self.salt = salt

    def fit(self, task):
        super().fit(task)
        self.order = np.random.default_rng([task.seed, self.salt]).random(task.n_items)

    def act(self, allowed):
        return self.best(self.order, allowed)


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
