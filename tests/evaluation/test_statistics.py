import numpy as np
import pytest
from scipy import stats

from icf_gym.evaluation.statistics import clustered_mean, holm, signed_rank_p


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


def test_significance_from_the_steps(results):
    hits = results.steps().groupby(["agent", "user", "split", "repeat"])["hit"].sum()
    gaps = hits["pop"] - hits["random"]
    by_user = gaps.groupby("user").mean()
    row = results.significance("random", 12, "hits").set_index("agent").loc["pop"]
    assert row["difference"] == pytest.approx(gaps.mean())
    assert row["p_value"] == pytest.approx(stats.wilcoxon(by_user[by_user != 0]).pvalue)
    assert row["p_holm"] >= row["p_value"]
