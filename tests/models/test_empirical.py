import numpy as np

from helpers import RATINGS, ratings_of, stars
from icf_gym.models import Empirical
from icf_gym.models.empirical import Indicators


def test_sparse_components_match_dense_pca():
    dense = RATINGS.matrix().toarray()
    indicators = np.hstack([dense >= 4, dense > 0])
    weights = RATINGS.user_counts / len(RATINGS)
    sparse = Indicators(RATINGS, weights.astype(np.float32))
    strengths, directions = sparse.components(4, np.random.default_rng(0))
    values, vectors = np.linalg.eigh(np.cov(indicators.T, aweights=weights, ddof=0))
    np.testing.assert_allclose(sparse.means, weights @ indicators, atol=1e-5)
    np.testing.assert_allclose(strengths, values[:-5:-1], rtol=1e-3)
    np.testing.assert_allclose(np.abs(np.vecdot(directions.T, vectors[:, :-5:-1].T)), 1, atol=1e-2)


def test_an_answer_conditions_on_both_indicators():
    fitted = Empirical().fit(RATINGS)
    belief = fitted.belief(1)
    belief.update(np.array([[4, 9]]), stars([2, 0]))
    loadings, means, noise = (
        fitted.loadings.reshape(2 * RATINGS.n_items, -1),
        fitted.means.ravel(),
        fitted.noise.ravel(),
    )
    seen, values = [4, 9, RATINGS.n_items + 4, RATINGS.n_items + 9], [0, 0, 1, 0]
    covariance = loadings @ loadings[seen].T
    expected = means + covariance @ np.linalg.solve(
        covariance[seen] + np.diag(noise[seen]), values - means[seen]
    )
    np.testing.assert_allclose(belief.mean()[0], expected[: RATINGS.n_items], atol=1e-5)


def test_the_rank_follows_the_data():
    def rank(n_groups):
        rng = np.random.default_rng(0)
        rows = [
            (user, 20 * (user % n_groups) + item, 5)
            for user in range(600)
            for item in rng.choice(20, 15, replace=False)
        ]
        return Empirical().fit(ratings_of(rows)).loadings.shape[-1]

    assert [rank(3), rank(7)] == [2, 6]
