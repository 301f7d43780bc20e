"""The baselines that shops use."""

import numpy as np
import pytest

import icf_gym
from helpers import RATINGS, mean_of, ratings_of
from icf_agents import BuyAgain, MostLiked, Trending
from icf_agents.trending import ages_of

# Item 0 has the most hits, long ago. Item 3 is rated last of all, but is never a hit.
OLD = [(user, 0, 5, user) for user in range(1, 6)]
SHOP = ratings_of(
    [*OLD, (1, 1, 5, 10), (2, 2, 5, 11), (3, 3, 1, 12), (1, 1, 5, 8), (4, 4, 1, 1), (5, 4, 1, 1)]
)


def test_an_age_is_the_share_of_times_that_are_later():
    assert ages_of(np.array([3.0, 1, 3, 7])).tolist() == [0.25, 0.75, 0.25, 0]


def test_trending_puts_recent_hits_first_and_then_the_popular():
    assert icf_gym.fit(Trending(), SHOP).agent.order.tolist() == [2, 1, 0, 4, 3]


def test_without_times_trending_is_most_liked():
    frame = RATINGS.to_frame().drop(columns="timestamp")
    trending, most_liked = (icf_gym.fit(agent, frame).agent for agent in (Trending(), MostLiked()))
    assert (trending.order == most_liked.order).all()


def test_buy_again_starts_with_own_hits_the_most_taken_first():
    agent = icf_gym.fit(BuyAgain(), SHOP, slate_size=5).agent
    agent.reset(SHOP.n_users, np.random.default_rng(0))
    agent.recall(SHOP)
    slates = agent.act(np.ones((SHOP.n_users, 5), bool))
    assert slates[:3].tolist() == [[1, 0, 2, 4, 3], [2, 0, 1, 4, 3], [0, 2, 1, 4, 3]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "hits"),
    [
        pytest.param(
            "ICF-Retail-v0", [1.555, 1.555, 1.986, 4.551], marks=pytest.mark.realdata("online-retail")
        ),
        pytest.param(
            "ICF-MovieLens-Timeline-v0",
            [4.2090, 5.1582, 6.5989, 6.5989],
            marks=pytest.mark.realdata("ml-latest-small"),
        ),
    ],
)
def test_check_values(env, hits):
    agents = ["pop", "most-liked", "trending", "buy-again"]
    results = icf_gym.compare(agents, env=env)
    assert [mean_of(results, agent) for agent in agents] == pytest.approx(hits, abs=5e-5)
