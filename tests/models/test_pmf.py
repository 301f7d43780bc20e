import numpy as np
import pytest
from scipy.stats import chi2_contingency, ks_2samp

from helpers import RATINGS, ratings_of, stars
from icf_gym import InputError
from icf_gym.models import PMF, GibbsPMF, gibbs
from icf_gym.models.draw_search import DrawSearch, _longest_stretch
from icf_gym.models.gibbs import FittedGibbsPMF
from icf_gym.models.pmf import FittedPMF

FOUR = ratings_of([(1, 1, 5), (1, 2, 1), (1, 3, 4), (2, 1, 2), (2, 3, 3), (3, 2, 5)])
SIGNED = np.array([[1, -1, 0.5], [-0.5, np.nan, 0], [np.nan, 1, np.nan]])


@pytest.mark.parametrize("unrated_weight", [0, 0.3, 1])
def test_the_map_fit_is_a_stationary_point(unrated_weight):
    model = PMF(rank=2, ridge=0.3, unrated_weight=unrated_weight, iterations=300)
    items = model.fit(FOUR).factors
    users = model.modes(model.both_ways(FOUR)[0], items)
    errors = np.where(np.isnan(SIGNED), unrated_weight, 1) * (np.nan_to_num(SIGNED) - users @ items.T)
    assert np.abs(items).max() > 0.3
    np.testing.assert_allclose(errors @ items, 0.3 * users, atol=1e-4)
    np.testing.assert_allclose(errors.T @ users, 0.3 * items, atol=1e-4)


@pytest.mark.parametrize("side", [0, 1])
def test_gibbs_conditionals_match_the_density_on_a_grid(side):
    model = GibbsPMF(rank=2, ridge=2.0, noise=0.7, unrated_weight=0)
    others = np.float32([[1, 0.5], [-0.3, 0.8], [0.6, 0.6]])
    means, roots = model.conditionals(model.both_ways(FOUR)[side], others)
    grid = np.mgrid[-4:4:401j, -4:4:401j].reshape(2, -1).T
    for row, signed in enumerate(SIGNED.T if side else SIGNED):
        misfit = np.nansum((signed - grid @ others.T) ** 2, axis=1) + 2.0 * (grid**2).sum(axis=1)
        density = np.exp(-misfit / (2 * 0.7**2))
        np.testing.assert_allclose(means[row], np.average(grid, 0, density), atol=1e-5)
        np.testing.assert_allclose(
            roots[row] @ roots[row].T, np.cov(grid.T, aweights=density, ddof=0), atol=1e-5
        )


def test_a_long_gibbs_chain_does_not_shrink_the_factors():
    settings = {"rank": 3, "ridge": 3.0, "noise": 0.5, "unrated_weight": 0}
    fitted, short = (GibbsPMF(samples=n, **settings).fit(RATINGS) for n in (600, 10))
    assert np.linalg.norm(fitted.factors) == pytest.approx(np.linalg.norm(short.factors), rel=0.15)
    spread = np.trace(fitted.covariances, axis1=1, axis2=2)
    assert spread[RATINGS.item_counts.argmin()] > 1.5 * spread[RATINGS.item_counts.argmax()]


def test_the_belief_is_ridge_regression():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(30, 4)).astype(np.float32)
    belief = FittedPMF(factors, ridge=2.0, noise=0.5).belief(2)
    shown, feedback = np.array([[3, 7, 9], [1, 2, 3]]), stars([5, 0, 2], [1, 4, 4])
    belief.update(shown, feedback)
    for user in range(2):
        inverse = np.linalg.inv(factors[shown[user]].T @ factors[shown[user]] + 2 * np.eye(4))
        mean = factors @ inverse @ factors[shown[user]].T @ feedback.signed[user]
        variance = 0.25 * np.diag(factors @ inverse @ factors.T)
        np.testing.assert_allclose(belief.mean()[user], mean, atol=1e-5)
        np.testing.assert_allclose(belief.variance()[user], variance, atol=1e-5)
        np.testing.assert_allclose(belief.upper_bound(0.7)[user], mean + 0.7 * variance**0.5, atol=1e-5)


@pytest.mark.parametrize("model", [PMF(rank=3), PMF(rank=3, unrated_weight=0), GibbsPMF(rank=3, noise=0.3)])
def test_the_fitted_prior_has_the_training_users_moments(model):
    fitted, dense = model.fit(RATINGS), RATINGS.matrix().toarray()
    items, signed = fitted.factors.astype(float), np.where(dense > 0, (dense - 3) / 2, 0)
    cells = np.where(dense > 0, 1, model.unrated_weight)
    users = np.array(
        [
            np.linalg.solve(items.T * w @ items + 3 * np.eye(3), r @ items)
            for w, r in zip(cells, signed, strict=True)
        ]
    )
    counts = np.sqrt((dense > 0).sum(axis=1))
    mean = np.average(users, 0, counts)
    covariance = np.cov(users.T, aweights=counts, ddof=0) + np.eye(3) / 12 / (len(users) + 1)
    noise = 2 * (np.average((signed - users @ items.T) ** 2, 0, counts) + 0.02)

    belief, shown, feedback = fitted.belief(1), [3, 7, 9], stars([5, 0, 2])
    np.testing.assert_allclose(belief.mean()[0], items @ mean, atol=1e-5)
    belief.update(np.array([shown]), feedback)
    # Conditioning the joint Gaussian of all the scores.
    joint = items @ covariance @ items.T
    gain = joint[:, shown] @ np.linalg.inv(joint[np.ix_(shown, shown)] + np.diag(noise[shown]))
    expected = items @ mean + gain @ (feedback.signed[0] - items[shown] @ mean)
    np.testing.assert_allclose(belief.mean()[0], expected, atol=1e-4)
    variance = (2 * model.noise) ** 2 * np.diag(joint - gain @ joint[shown])
    np.testing.assert_allclose(belief.variance()[0], variance, atol=1e-5)


@pytest.mark.parametrize("model", [PMF(), GibbsPMF()])
@pytest.mark.parametrize("n_users", [1, 3])
def test_a_prior_is_fitted_to_fewer_users_than_its_rank(model, n_users):
    belief = model.fit(FOUR.of_users(np.arange(n_users))).belief(1)
    assert np.isfinite(belief.upper_bound(1)).all() and belief.users.variance.min() > 0


@pytest.mark.parametrize("setting", ["prior", "start"])
def test_an_unknown_choice_is_refused(setting):
    with pytest.raises(InputError, match=setting):
        GibbsPMF(**{setting: "flat"})


def test_balancing_keeps_the_product_and_evens_the_scales():
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(9, 3)) / 10, rng.normal(size=(7, 3)) * [50, 5, 1]
    new_items = gibbs.balanced_items(users, items)
    new_users = users @ items.T @ np.linalg.pinv(new_items.T)
    np.testing.assert_allclose(new_users @ new_items.T, users @ items.T, atol=1e-9)
    np.testing.assert_allclose(new_users.T @ new_users, new_items.T @ new_items, atol=1e-9)


@pytest.mark.parametrize("rank", [1, 3, 20])
def test_a_stretch_is_a_close_bound_on_the_largest_singular_value(rank):
    rng = np.random.default_rng(0)
    matrices = np.eye(rank) + rng.normal(size=(200, rank, rank)) * rng.lognormal(-3, 3, (200, 1, 1))
    ratios = _longest_stretch(matrices.astype(np.float32)) / np.linalg.norm(matrices, 2, axis=(1, 2))
    assert ratios.min() > 0.9999 and ratios.max() < 1.2


@pytest.mark.slow
@pytest.mark.parametrize("cutoff", [0.5, 2.0, 3.5])  # a low one gives the tail a large part
def test_skipping_items_leaves_the_distribution_of_the_best_draws(cutoff):
    n, n_items, rng = 20_000, 400, np.random.default_rng(0)
    factors = rng.normal(size=(n_items, 3)) * rng.lognormal(-2, 0.7, (n_items, 1)).clip(0, 0.3)
    roots = np.tril(rng.normal(size=(n_items, 3, 3))) * rng.uniform(0.02, 0.12, (n_items, 1, 1))
    vector, allowed = np.array([1, -0.5, 0.3]), rng.random(n_items) < 0.8
    slates, scores = DrawSearch(factors, roots, cutoff).top(
        np.tile(vector, (n, 1)), np.tile(allowed, (n, 1)), 2, rng
    )
    assert allowed[slates].all() and (slates[:, 0] != slates[:, 1]).all()

    every = rng.normal(factors @ vector, np.linalg.norm(vector @ roots, axis=1), (n, n_items))
    every[:, ~allowed] = -np.inf
    for ours, our_scores, theirs in zip(slates.T, scores.T, np.argsort(-every).T, strict=False):
        counts = np.array([np.bincount(items, minlength=n_items) for items in (ours, theirs)])
        is_common = counts.sum(axis=0) >= 20
        table = np.column_stack([counts[:, is_common], counts[:, ~is_common].sum(axis=1)])
        assert chi2_contingency(table).pvalue > 0.001
        assert ks_2samp(our_scores, every[np.arange(n), theirs]).pvalue > 0.001


@pytest.mark.parametrize("skips", [False, True])
def test_thompson_choices_and_updates_match_sampling_whole_vectors(skips, monkeypatch):
    monkeypatch.setattr(gibbs, "_FEWEST_ITEMS_TO_SKIP", 0)
    n, rng = 40_000, np.random.default_rng(0)
    factors = np.float32([[1, 0], [0.6, 0.6], [0, 0.2], [-0.5, 0.3]])
    roots = np.float32(
        [[[0.1, 0], [0, 0.1]], [[0.3, 0], [0.2, 0.1]], [[1, 0], [-0.5, 0.8]], [[0.2, 0], [0, 0.6]]]
    )
    belief = FittedGibbsPMF(factors, 1.0, 1.0, roots @ roots.mT).belief(n)
    belief.users.mean[:] = [0.5, 0.2]
    ours = (
        belief.sample_top(np.ones((n, 4), bool), 2, rng)[:, 0] if skips else belief.sample(rng).argmax(axis=1)
    )
    our_vectors = belief.drawn_vectors(ours)

    users = rng.normal([0.5, 0.2], size=(n, 2))
    vectors = factors + np.einsum("ikl,nil->nik", roots, rng.normal(size=(n, 4, 2)))
    theirs = np.einsum("nk,nik->ni", users, vectors).argmax(axis=1)
    assert chi2_contingency([np.bincount(ours), np.bincount(theirs)]).pvalue > 0.001
    for item in range(4):
        mine, whole = our_vectors[ours == item], vectors[theirs == item, item]
        np.testing.assert_allclose(mine.mean(axis=0), whole.mean(axis=0), atol=0.05)
        np.testing.assert_allclose(np.cov(mine.T), np.cov(whole.T), atol=0.08)
