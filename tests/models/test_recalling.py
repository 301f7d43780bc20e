"""A returning user's past, as each kind of belief takes it in."""

from dataclasses import dataclass

import numpy as np
import pytest

from icf_gym import BeliefAgent, InputError
from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.models import (
    PMF,
    Belief,
    Empirical,
    Exposure,
    FittedModel,
    GaussianBelief,
    GibbsPMF,
    Matchbox,
    Model,
)
from icf_gym.models.recalling import PERSISTENCE
from icf_gym.packing import pack, unpack

LINEAR = [Empirical(), PMF(rank=5), PMF(rank=5, prior="zero"), GibbsPMF(rank=5, burn_in=1, samples=3)]
NOT_LINEAR = [
    Exposure(rank=4, sweeps=20),
    Matchbox(rank=4, iterations=8),
    Matchbox(rank=4, iterations=8, thresholds="per-user"),
]


@pytest.fixture(scope="module")
def ratings():
    return synthetic_ratings(200, 80)


@pytest.fixture(scope="module")
def past(ratings):
    """Four users, of whom the last is new."""
    four = ratings.of_users(np.arange(4))
    return four._where(np.arange(len(four)) < four.indptr[3])


@pytest.mark.parametrize("model", LINEAR)
def test_a_past_moves_the_mean_as_answers_to_every_item_would(model, ratings, past):
    fitted = model.fit(ratings)
    prior, recalled, told = (fitted.belief(4) for _ in range(3))
    recalled.recall(past)
    stars = past.matrix().toarray()
    told.update(np.tile(np.arange(past.n_items), (4, 1)), past.scale.feedback(stars, stars > 0))
    expected = prior.mean() + PERSISTENCE * (told.mean() - prior.mean())
    assert np.abs(expected - prior.mean())[:3].max() > 0.05
    np.testing.assert_allclose(recalled.mean()[:3], expected[:3], atol=1e-3)
    np.testing.assert_array_equal(recalled.variance(), prior.variance())


def test_matchbox_reads_the_listed_ratings_alone(ratings, past):
    fitted = Matchbox(rank=4, iterations=8).fit(ratings)
    prior, recalled = fitted.belief(1), fitted.belief(4)
    recalled.recall(past)
    for user in range(3):
        own = past.of_users(np.array([user]))
        told = GaussianBelief(prior.linear_channels(), prior.users.copies(0, 1))
        told.update(own.item_indices[None], own.scale.feedback(own.values[None], True))
        expected = prior.users.mean + PERSISTENCE * (told.users.mean - prior.users.mean)
        np.testing.assert_allclose(recalled.users.mean[user], expected[0], atol=1e-4)


@pytest.mark.parametrize("model", LINEAR + NOT_LINEAR)
def test_a_past_counts_for_its_own_user_alone(model, ratings, past):
    fitted = model.fit(ratings)
    together, prior = fitted.belief(4), fitted.belief(1)
    together.recall(past)
    for user in range(4):
        alone = unpack(*pack(fitted)).belief(1)
        alone.recall(past.of_users(np.array([user])))
        np.testing.assert_array_equal(alone.users.mean[0], together.users.mean[user])
        assert np.array_equal(alone.users.mean, prior.users.mean) == (user == 3)


@pytest.mark.parametrize("model", NOT_LINEAR)
def test_linear_channels_have_the_mean_and_slope_of_the_reward(model, ratings):
    belief = model.fit(ratings).belief(1)
    reward, before = belief.linear_channels()[-1], belief.mean()[0]
    np.testing.assert_allclose(reward.offsets + reward.features @ belief.users.mean[0], before, atol=1e-3)
    step = np.full(belief.users.mean.shape[1], 0.01, np.float32)
    belief.users.mean += step
    change = belief.mean()[0] - before
    assert np.linalg.norm(reward.features @ step - change) < 0.15 * np.linalg.norm(change)


class Totals(Belief):
    """Each item's reward is the sum of its ratings so far."""

    def __init__(self, n_users, n_items):
        self.totals = np.zeros((n_users, n_items))

    def mean(self):
        return self.totals.copy()

    def variance(self):
        return np.ones_like(self.totals)

    def sample(self, rng):
        return self.mean()

    def update(self, items, feedback):
        np.add.at(self.totals, (np.arange(len(items))[:, None], items), feedback.rating)


@dataclass(frozen=True, eq=False)
class FittedTotals(FittedModel):
    n_items: int

    def belief(self, n_users):
        return Totals(n_users, self.n_items)


@dataclass(frozen=True)
class TotalsModel(Model):
    def fit(self, ratings, seed=0):
        return FittedTotals(ratings.n_items)


def test_your_own_belief_gets_each_users_latest_ratings_and_nothing_else(past):
    agent = BeliefAgent(TotalsModel())
    agent.fitted, agent.slate_size = agent.model.fit(past), 1
    agent.reset(4, np.random.default_rng(0))
    agent.recall(past)
    latest = past.to_frame().sort_values("timestamp").groupby("user").tail(20)
    assert len(latest) < len(past)
    expected = np.zeros((4, past.n_items))
    expected[latest.user - 1, np.searchsorted(past.item_ids, latest.item)] = latest.rating
    np.testing.assert_array_equal(agent.belief.mean(), expected)

    agent.update(np.arange(4)[:, None], past.scale.feedback(np.full((4, 1), 5), np.ones((4, 1), bool)))
    np.testing.assert_array_equal(agent.belief.mean(), expected + 5 * np.eye(4, past.n_items))
    with pytest.raises(InputError, match="write its recall"):
        Totals(4, past.n_items).recall(past)
