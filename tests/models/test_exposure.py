import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array
from scipy.stats import wishart

import icf_gym
from helpers import RATINGS, SMALL, mean_of, stars
from icf_gym.models import Exposure
from icf_gym.models.exposure import FittedExposure
from icf_gym.models.exposure.chain import Chain
from icf_gym.models.exposure.draws import draw_latents, draw_normals, draw_wishart_root

GRID = np.linspace(-8, 8, 8001)
# One dimension, and two items: loadings, offsets and noise, for being seen and then for the rating.
LINE = FittedExposure(
    np.float32([[[1.5], [-0.7]], [[0.6], [0.9]]]),
    np.float32([[-0.5, 0.3], [0.2, -0.4]]),
    np.float32([[1.2, 1.0], [0.75, 0.5]]),
    "rated",
    3.5,
)


def moments(density):
    density = density / density.sum()
    return density @ GRID, density @ GRID**2 - (density @ GRID) ** 2


@pytest.mark.parametrize("rating", [0, 1, 5])
def test_the_update_matches_quadrature(rating):
    seen = stats.norm.cdf((1.5 * GRID - 0.5) / np.sqrt(1.2))
    mean, variance = moments(stats.norm.pdf(GRID) * (seen if rating else 1 - seen))
    if rating:
        likelihood = stats.norm.pdf(rating, 3.7 + 0.6 * GRID, np.sqrt(0.75))
        mean, variance = moments(stats.norm.pdf(GRID, mean, np.sqrt(variance)) * likelihood)
    belief = LINE.belief(1)
    belief.update(np.array([[0]]), stars([rating]))
    assert (belief.users.mean.item(), belief.users.variance.item()) == pytest.approx(
        (mean, variance), abs=1e-4
    )

    weights = stats.norm.pdf(GRID, mean, np.sqrt(variance)) * (GRID[1] - GRID[0])
    sees, likes = stats.norm.cdf(0.3 - 0.7 * GRID), stats.norm.cdf((0.9 * GRID - 0.4) / np.sqrt(0.5))
    assert belief.mean()[0, 1] == pytest.approx((weights @ sees) * (weights @ likes), abs=5e-4)


@pytest.mark.parametrize("score", [-7.0, -3.0, -1.99, -0.2, 1.0])
def test_latent_values_are_truncated_normals(score):
    scores, seen = np.full((2, 5000), score, np.float32), np.array([[True], [False]]).repeat(5000, axis=1)
    draw_latents(scores, seen, np.random.default_rng(0))
    for drawn, bounds in zip(scores, [(-score, np.inf), (-np.inf, -score)], strict=True):
        assert stats.kstest(drawn, stats.truncnorm(*bounds, loc=score).cdf).pvalue > 0.001


def test_looked_up_noise_is_standard_normal():
    assert stats.kstest(draw_normals((333, 101), np.random.default_rng(0)).ravel(), "norm").pvalue > 0.001


def test_vectors_settle_into_their_conditional():
    rng, n = np.random.default_rng(0), 20_000
    others, shared = rng.standard_normal((4, 2), np.float32), np.float32([[2, 0.5], [0.5, 1]])
    kinds = np.array([[1.0, 0, -2, 0.5], [0, 3, 0, 0], [0, 0, 0, 0]])  # unlike, so no axes suit them all
    rows, shifts = csr_array(kinds.repeat(n, axis=0)), np.tile(np.float32([1, -2]), (3 * n, 1))
    chain = Chain(np.eye(2, dtype=bool), None, np.ones((2, 1)), 2, rng)
    vectors, weights = np.zeros_like(shifts), np.full(3 * n, 3, np.float32)
    for _ in range(10):
        vectors, errors = chain._draw_each(vectors, shifts, shared, others, weights, rows)
    np.testing.assert_allclose(errors, rows.data - (vectors @ others.T)[rows.nonzero()], atol=1e-4)
    for ratings, drawn in zip(kinds, np.split(vectors, 3), strict=True):
        covariance = np.linalg.inv(shared + 3 * others[ratings != 0].T @ others[ratings != 0])
        np.testing.assert_allclose(
            drawn.mean(axis=0), covariance @ ([1, -2] + 3 * ratings @ others), atol=0.02
        )
        np.testing.assert_allclose(np.cov(drawn.T), covariance, atol=0.03)


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    users, loadings = rng.standard_normal((1500, 2)), 0.6 * rng.standard_normal((2, 60, 2))
    offsets = rng.normal([[-0.5], [0]], 0.4, (2, 60))
    scores = users @ loadings.mT + offsets[:, None] + rng.normal(0, [[[1]], [[0.5]]], (2, 1500, 60))
    user, item = np.nonzero(scores[0] > 0)
    frame = pd.DataFrame({"user": user, "item": item, "rating": scores[1][user, item].round(2)})
    return icf_gym.load_ratings(frame, rating_scale=(-10, 10)).with_hit_threshold(0), loadings, offsets


def test_the_fit_recovers_planted_parameters(planted):
    ratings, loadings, offsets = planted
    fitted = Exposure(rank=3, sweeps=120).fit(ratings)
    # Loadings are known only up to a rotation, which their products don't see.
    ours, theirs = (some.reshape(120, -1) for some in (fitted.loadings, loadings))
    assert np.abs(ours @ ours.T - theirs @ theirs.T).mean() < 0.05
    assert np.abs(fitted.offsets - offsets).mean() < 0.06
    assert fitted.noise[1].mean() == pytest.approx(0.25, abs=0.03)


def test_items_outside_the_dense_part_are_folded_in(planted):
    ratings = planted[0]
    whole, part = (Exposure(rank=3, sweeps=40, max_items=n).fit(ratings).belief(1) for n in (60, 40))
    for belief in (whole, part):
        belief.update(np.argsort(-ratings.item_likes)[None, :6], stars([1, 0, 2, 0, 0, 1]))
    outside = np.argsort(-ratings.item_likes)[42:]
    assert np.corrcoef(whole.mean()[0, outside], part.mean()[0, outside])[0, 1] > 0.7


def test_an_item_without_ratings_starts_from_its_genres():
    rng = np.random.default_rng(0)
    rows = [
        (user, item, 5) for user in range(200) for item in range(20) if rng.random() < (0.1, 0.7)[item % 2]
    ]
    items = pd.DataFrame({"item": range(20), "genres": ["rare", "common"] * 10})
    ratings = icf_gym.load_ratings(pd.DataFrame(rows, columns=["user", "item", "rating"]), items=items)
    chances = Exposure(rank=2, sweeps=20).fit(ratings.without_items(np.arange(20) < 2)).belief(1).mean()[0]
    assert chances[:2] == pytest.approx([0.1, 0.7], abs=0.12)


@pytest.mark.parametrize("ratings", [(0, 1), (-3.5, 2, 9.25)])
def test_complete_data_on_any_scale(ratings):
    rows = [
        (user, item, ratings[-1 if item % 3 == user % 3 else user % (len(ratings) - 1)])
        for user in range(90)
        for item in range(18)
    ]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    results = icf_gym.compare(
        ["exposure:rank=3,sweeps=30"], dataset=frame, min_ratings=1, test_users=30, horizon=6
    )
    assert (
        mean_of(results, results.agents[0]) > 4.6
    )  # finding one's camp among three costs one miss on average


@pytest.mark.parametrize("slate_size", [1, 3])
def test_the_search_finds_the_highest_chances(slate_size, task):
    belief, rng = task.fit(Exposure(rank=4, sweeps=20)).belief(7), np.random.default_rng(0)
    allowed = np.ones((7, task.n_items), bool)
    for _ in range(25):
        slates, chances = belief.top(0, allowed, slate_size, task.popularity), belief.mean() * allowed
        best = -np.sort(-chances)[:, :slate_size]
        np.testing.assert_allclose(np.take_along_axis(chances, slates, axis=1), best, atol=5e-4)
        np.put_along_axis(allowed, slates, False, axis=1)
        belief.update(slates, stars(*rng.integers(6, size=slates.shape)))


def random_fit(rank, n_items, rng, has_ratings=True):
    loadings = rng.normal(0, 1.2 / np.sqrt(rank), (2, n_items, rank))
    offsets = rng.normal([[-1], [0]], 0.3, (2, n_items))
    if not has_ratings:
        loadings[1], offsets[1] = 0, 8
    noise = rng.uniform(0.5, 2, (2, n_items))
    return FittedExposure(*map(np.float32, (loadings, offsets, noise)), "rated", 3.5)


@pytest.mark.parametrize(
    ("rank", "slate_size", "has_ratings"), [(45, 1, True), (45, 6, False), (3, 40, True)]
)
def test_the_search_is_exact_on_long_vectors_and_many_items(rank, slate_size, has_ratings):
    rng = np.random.default_rng(0)
    belief = random_fit(rank, 900, rng, has_ratings).belief(5)
    for _ in range(20):
        allowed = rng.random((5, 900)) < 0.7
        chances = allowed.astype(float)
        for _, features, offsets, noise in belief.channels:
            spreads = np.square(features @ belief.users.root.astype(float)).sum(axis=2) + noise
            chances *= stats.norm.cdf((belief.users.mean @ features.T + offsets) / np.sqrt(spreads))
        slates = belief.top(0, allowed, slate_size, np.ones(900))
        best = -np.sort(-chances)[:, :slate_size]
        np.testing.assert_allclose(np.take_along_axis(chances, slates, axis=1), best, atol=1e-5)
        belief.update(slates, stars(*rng.integers(6, size=slates.shape)))


def test_the_search_finds_items_that_were_hopeless_until_the_user_moved():
    rng = np.random.default_rng(0)
    fitted = random_fit(2, 3000, rng, has_ratings=False)
    fitted.loadings[0] /= np.linalg.norm(fitted.loadings[0], axis=1, keepdims=True)
    fitted.loadings[0, :1100] = 0
    fitted.offsets[0, 1100:], fitted.noise[0] = -3, 1
    belief, allowed, found = fitted.belief(20), np.ones((20, 3000), bool), []
    belief.users.root *= 0.01  # so that the bounds are tight
    headings = rng.normal(0, 0.1, belief.users.mean.shape)
    for _ in range(40):
        best = belief.top(0, allowed, 1, np.ones(3000))
        chances = belief.mean()
        np.testing.assert_allclose(np.take_along_axis(chances, best, axis=1).T[0], chances.max(axis=1), 1e-3)
        found.append(best.max())
        belief.users.mean += headings
    assert found[0] < 1100 <= found[-1]


def test_beliefs_share_the_search_tables_but_a_branch_has_its_own():
    fitted = random_fit(6, 50, np.random.default_rng(0))
    belief = fitted.belief(2)
    assert belief.tables is fitted.belief(1).tables
    branch = belief.branch(0, np.arange(10, 20), 1)
    assert branch.top(0, np.ones((1, 10), bool), 1, np.ones(10)).item() == branch.mean().argmax()


def test_previewing_pools_agrees_with_a_branch_for_each_user():
    rng = np.random.default_rng(0)
    belief = random_fit(6, 400, rng).belief(5)
    belief.update(rng.integers(400, size=(5, 4)), stars(*rng.integers(6, size=(5, 4))))
    pools = np.array([rng.permutation(400)[:300] for _ in range(5)])
    together = zip(*belief.preview_pools(pools, 100), strict=True)
    branches = (belief.branch(user, pool, 1) for user, pool in enumerate(pools))
    apart = zip(*(branch.preview(np.arange(100), rng) for branch in branches), strict=True)
    for ours, theirs in zip(together, apart, strict=True):
        np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs), atol=1e-5)


def test_looking_ahead_agrees_with_updating():
    chances, means = LINE.belief(1).preview(np.array([0]), np.random.default_rng(0))
    unseen = LINE.belief(1)
    assert chances.sum() == pytest.approx(1) and chances[2].item() == pytest.approx(unseen.mean()[0, 0])
    unseen.update(np.array([[0]]), stars([0]))
    assert means[0, 0, 0, 1] == pytest.approx(unseen.mean()[0, 1], abs=0.03)


def test_large_data_is_sampled():
    small = Exposure(rank=2, sweeps=4, max_users=20, max_items=10).fit(RATINGS)
    assert small.offsets.shape == (2, RATINGS.n_items) and np.isfinite(small.belief(1).mean()).all()
    assert icf_gym.compare(["voi:model=exposure,sweeps=4"], questions=3, slate_size=2, **SMALL).runs


@pytest.mark.slow
@pytest.mark.realdata
def test_it_leads_on_movielens_and_its_chances_are_calibrated():
    env = gym.make("ICF-MovieLens-v0", users="test").unwrapped
    agent = icf_gym.make_agent("exposure")
    agent.fit(env.task)
    results = icf_gym.compare([agent, "empirical-bayes"])
    assert mean_of(results, "exposure") > max(59.3, mean_of(results, "empirical-bayes") + 1)

    trace, belief, chances = results.runs[0].trace, agent.fitted.belief(200), []
    for step in range(120):
        chances.append(np.take_along_axis(belief.mean(), trace.items[:, step], axis=1)[:, 0])
        belief.update(trace.items[:, step], stars(*trace.rating[:, step]))
    table = pd.DataFrame({"chance": np.ravel(chances), "hit": (trace.rating[..., 0].T >= 4).ravel()})
    tenths = table.groupby(pd.qcut(table["chance"], 10), observed=True).mean()
    print(tenths.round(2).T.to_string(header=False))
    assert (tenths["chance"] - tenths["hit"]).abs().max() < 0.06


def test_wishart_draws_have_the_moments_that_scipy_gives():
    rng = np.random.default_rng(0)
    scatter = np.array([[2.0, 0.8, 0.1], [0.8, 1.0, -0.3], [0.1, -0.3, 0.5]])
    roots = np.array([draw_wishart_root(5, scatter, rng) for _ in range(20_000)])
    draws, truth = roots @ roots.mT, wishart(5, np.linalg.inv(scatter))
    np.testing.assert_allclose(draws.mean(axis=0), truth.mean(), rtol=0.03)
    np.testing.assert_allclose(draws.var(axis=0), truth.var(), rtol=0.08)
