import numpy as np
import pytest

from icf_gym.errors import InputError
from icf_gym.models.bound_search import BoundSearch
from icf_gym.models.gaussians import Gaussians


@pytest.mark.parametrize(("n_users", "rank", "slate_size"), [(1, 3, 1), (2, 8, 4), (9, 7, 1), (9, 21, 3)])
def test_the_search_stays_exact_as_beliefs_masks_and_widths_change(n_users, rank, slate_size):
    rng, n_items = np.random.default_rng(rank), 700
    features = np.float32(rng.normal(size=(n_items, rank)) * rng.lognormal(0, 0.4, (n_items, 1)))
    offsets = np.float32(rng.normal(-3, 1, n_items))
    users = Gaussians.prior(n_users, np.zeros(rank), np.eye(rank) / 3)
    search, allowed = (
        BoundSearch(users, features, offsets, np.zeros(n_items)),
        np.ones((n_users, n_items), bool),
    )
    for step in range(120):
        width = rng.choice([0, 0.5, 3]) if step % 40 > 25 else 0.5
        if step % 17 == 16:
            allowed = rng.random(allowed.shape) < 0.7
        spread = np.linalg.norm(features @ users.root.astype(float), axis=2)
        bounds = np.where(allowed, users.mean @ features.T + offsets + width * spread, -np.inf)
        slates = search.top(width, allowed, slate_size)
        np.testing.assert_allclose(
            np.take_along_axis(bounds, slates, 1), -np.sort(-bounds)[:, :slate_size], atol=1e-4
        )
        np.put_along_axis(allowed, slates, False, 1)
        users.observe(features[slates[:, 0]], rng.normal(0, 3, n_users), 20.0)


@pytest.mark.parametrize("rank", [1, 4, 7])
def test_observations_give_the_least_squares_posterior(rank):
    rng = np.random.default_rng(0)
    features, values = rng.normal(size=(3, 12, rank)), rng.normal(size=(3, 12))
    users = Gaussians.prior(3, np.zeros(rank), np.eye(rank))
    for step in range(12):
        before = users.covariance
        fall = users.observe(features[:, step], values[:, step], 0.5)
        np.testing.assert_allclose(before - users.covariance, fall[..., None] * fall[:, None], atol=1e-5)
    covariance = np.linalg.inv(np.eye(rank) + features.mT @ features / 0.5)
    np.testing.assert_allclose(users.covariance, covariance, atol=1e-5)
    np.testing.assert_allclose(
        users.mean[..., None], covariance @ features.mT @ values[..., None] / 0.5, atol=1e-5
    )


def test_shapes_that_the_compiled_loops_would_overrun_are_refused():
    with pytest.raises(InputError, match="square root each"):
        Gaussians(np.zeros((3, 2)), np.zeros((2, 2, 2)))
    with pytest.raises(ValueError, match="broadcast"):
        Gaussians.prior(3, np.zeros(2), np.eye(2)).project(np.zeros((2, 2)))
