import numpy as np
import pytest
from scipy.stats import norm, truncnorm

from helpers import RATINGS, ratings_of, stars
from icf_gym import load_ratings
from icf_gym.models import Matchbox
from icf_gym.models.matchbox_belief import FittedMatchbox
from icf_gym.models.ordinal import Levels
from icf_gym.packing import pack, unpack

LEVELS = Levels(np.linspace(-1, 1, 5), np.array([-1.5, -0.5, 0.4, 1.2]))


@pytest.mark.parametrize("rating", [1, 3, 5])
def test_one_update_matches_numerical_integration(rating):
    # One trait. The item's trait is 0.8 exactly, and its bias is 0.3 with variance 0.2.
    mean, covariance = np.array([0.2, -0.1]), np.array([[1.0, 0.3], [0.3, 0.5]])
    fitted = FittedMatchbox(
        np.float32([[0.8, 1, 0.3]]), np.float32([[0, 0, 0.2]]), mean, covariance, LEVELS, "signed"
    )
    belief = fitted.belief(1)
    predicted = belief.chances()[rating - 1, 0, 0]
    belief.update(np.array([[0]]), stars([rating]))

    grid = np.mgrid[-7:7:561j, -7:7:561j].reshape(2, -1).T
    prior = np.exp(-np.vecdot((grid - mean) @ np.linalg.inv(covariance), grid - mean) / 2)
    score, edges = norm(grid @ [0.8, 1] + 0.3, np.sqrt(1.2)), [-np.inf, *LEVELS.thresholds, np.inf]
    posterior = prior * (score.cdf(edges[rating]) - score.cdf(edges[rating - 1]))
    assert predicted == pytest.approx(posterior.sum() / prior.sum(), abs=1e-5)
    np.testing.assert_allclose(belief.users.mean[0], np.average(grid, 0, posterior), atol=1e-4)
    np.testing.assert_allclose(
        belief.users.covariance[0], np.cov(grid.T, aweights=posterior, ddof=0), atol=1e-4
    )


def test_the_fast_expectation_matches_the_exact_one():
    mean, variance = np.linspace(-6, 6, 200), np.linspace(0.5, 3, 200)
    exact = LEVELS.rewards @ LEVELS.chances(mean, variance)
    np.testing.assert_allclose(LEVELS.expected(mean, variance), exact, atol=5e-4)


def test_a_very_surprising_answer_stays_finite():
    pull, shrink = LEVELS.evidence(np.array([0, 4]), np.array([60.0, -60.0]), np.ones(2))
    np.testing.assert_allclose(pull, [-61.5, 61.2], rtol=1e-3)
    np.testing.assert_allclose(shrink, 1, rtol=1e-2)


def test_binary_feedback_predicts_the_chance_of_a_like():
    belief = Matchbox(rank=4, feedback="binary").fit(RATINGS).belief(2)
    share_liked = RATINGS.item_likes / RATINGS.item_counts
    assert np.corrcoef(belief.mean()[0], share_liked)[0, 1] > 0.8
    belief.update(np.array([[0], [0]]), stars([4], [3]))
    liked, disliked = belief.mean()[:, 0]
    assert 0 < disliked < liked < 1


def test_the_weights_match_a_truncated_normal():
    means = np.array([-45, -31, -29, -3, 0, 0.7, 8, 29, 31.5, 45])
    edges = [-np.inf, *LEVELS.thresholds, np.inf]
    for level in range(5):
        shift, left = truncnorm.stats(edges[level] - means, edges[level + 1] - means)
        found = LEVELS.evidence(np.full(len(means), level), means, np.ones(len(means)))
        np.testing.assert_allclose(found, [shift, 1 - left], rtol=1e-4, atol=1e-9)


def test_own_thresholds_help_where_users_use_the_scale_differently():
    # Half of the users keep to the middle of the scale, and half to its ends. No bias can express that.
    rng = np.random.default_rng(0)
    cuts = np.array([-1.5, -0.5, 0.5, 1.5]) * np.resize([0.4, 1.6], 120)[:, None]
    scores = rng.normal(0, 0.6, 80) + rng.normal(size=(120, 80))
    levels = (scores[..., None] > cuts[:, None]).sum(axis=2)
    train = ratings_of([(user, item, 1 + levels[user, item]) for user in range(80) for item in range(80)])

    def surprise_at_new_users(thresholds):
        fitted = unpack(*pack(Matchbox(rank=0, thresholds=thresholds).fit(train)))
        belief, new = fitted.belief(40), levels[80:]
        belief.update(np.tile(np.arange(50), (40, 1)), stars(*(1 + new[:, :50])))
        ahead = belief.branch(1, np.arange(80), 2)
        np.testing.assert_allclose(ahead.mean()[1], belief.mean()[1], atol=1e-5)
        chances, means = ahead.preview(np.arange(3), rng)
        np.testing.assert_allclose(
            (chances[..., None] * means).sum(axis=0)[0, 0], belief.mean()[1], atol=0.01
        )
        return -np.log(np.take_along_axis(belief.chances(), new[None], 0)[0, :, 50:]).mean()

    assert surprise_at_new_users("per-user") < surprise_at_new_users("shared") - 0.08
    found = Matchbox(rank=0, thresholds="per-user").posterior(train).levels.thresholds
    assert (np.diff(found) > 0).all()
    assert np.corrcoef(np.ptp(found, axis=1), np.ptp(cuts[:80], axis=1))[0, 1] > 0.95


@pytest.mark.slow
@pytest.mark.realdata
def test_accuracy_and_calibration_on_movielens():
    frame = load_ratings("ml-100k").to_frame()
    is_test = np.random.default_rng(0).permutation(len(frame)) < 20_000
    train, test = load_ratings(frame[~is_test]), frame[is_test]
    users = np.searchsorted(train.user_ids, test["user"])
    is_known = np.isin(test["item"], train.item_ids)
    items = np.searchsorted(train.item_ids, test["item"].where(is_known, train.item_ids[0]))
    actual = test["rating"].to_numpy()[None] == np.arange(1, 6)[:, None]

    def predicted(rank, thresholds="shared"):
        posterior = Matchbox(rank=rank, thresholds=thresholds).posterior(train)
        mean, variance = (part[users, items] for part in posterior.scores(np.arange(train.n_users)))
        overall = np.bincount(train.values.astype(int))[1:, None] / len(train)
        return np.where(is_known, posterior.levels.of(users).chances(mean, variance), overall)

    def rmse(chances):
        return np.sqrt(np.mean((np.arange(1, 6) @ chances - test["rating"]) ** 2))

    chances = predicted(30)
    assert rmse(chances) <= min(0.93, rmse(predicted(0)) - 0.01)
    own = predicted(30, "per-user")
    assert rmse(own) < rmse(chances) + 0.003
    assert np.log(own[actual]).mean() > np.log(chances[actual]).mean() + 0.02
    # Of the stars given a chance in each tenth, about that share should occur.
    tenths = (chances * 10).astype(int).ravel()
    misses, sizes = np.abs(np.bincount(tenths, (actual - chances).ravel())), np.bincount(tenths)
    assert misses.sum() / sizes.sum() < 0.02
    assert (misses / sizes)[sizes > 200].max() < 0.1
