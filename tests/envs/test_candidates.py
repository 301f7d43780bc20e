"""Shortlists, and offering only what a user has answered."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from scipy.stats import chisquare

import icf_gym
from helpers import RATINGS, SMALL, items_of, mean_of
from icf_gym import InputError
from icf_gym.packing import registered_agents

ID = "ICF-Synthetic-v0"
STARS = RATINGS.matrix().toarray()
TASKS = [
    (ID, {"slate_size": 2, "warm_start": 3}),
    (ID, {"allow_repeats": True, "horizon": 30}),
    (ID, {"split": "time", "min_ratings": 1}),
    ("ICF-MovieLens-Onboarding-v1", {"questions": 4}),
    ("ICF-MovieLens-Drift-v0", {"horizon": 40}),
    ("ICF-MovieLens-Handover-v0", {}),
    ("ICF-MovieLens-Boredom-v0", {"tolerance": 2}),
]


def offers(env, user, choose):
    """The items on offer at each step, and the steps' infos."""
    info, lists, infos = env.reset(options={"user": user})[1], [], []
    while True:
        lists.append(np.flatnonzero(info["action_mask"]).tolist())
        *_, is_over, _, info = env.step(choose(lists[-1]))
        infos.append(info)
        if is_over:
            return lists, infos


@pytest.mark.slow
@pytest.mark.parametrize("candidates", [7, "answered"])
@pytest.mark.parametrize(("name", "changes"), TASKS)
def test_it_works_on_every_task_and_the_vector_form_equals_sync(name, changes, candidates):
    keywords = SMALL | changes | {"candidates": candidates}
    check_env(gym.make(name, **keywords).unwrapped, skip_render_check=True)
    for mode in list(AutoresetMode)[:2]:
        native = gym.make_vec(name, 3, autoreset_mode=mode, **keywords)
        singles = gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **keywords)
        outcome = native.reset(seed=0)
        assert data_equivalence(outcome, singles.reset(seed=0))
        native.action_space.seed(0)
        for _ in range(60):
            actions = native.action_space.sample(outcome[-1]["action_mask"])
            outcome = native.step(actions)
            assert data_equivalence(outcome, singles.step(actions))
    results = icf_gym.compare(["random", "greedy"], name, **keywords)
    assert max(mean_of(results, agent) for agent in results.agents) <= mean_of(results, "oracle")


def test_every_agent_gets_the_same_shortlists_while_the_catalogue_lasts():
    env = gym.make(ID, candidates=10, **SMALL | {"users": "test", "horizon": 85})
    user = env.unwrapped.user_ids[0]
    (lowest, infos), (highest, _) = offers(env, user, min), offers(env, user, max)
    assert lowest[:9] == highest[:9]
    assert sorted(item for offered in lowest[:9] for item in offered) == list(range(90))
    assert [len(offered) for offered in lowest] == [10] * 81 + [9, 8, 7, 6]
    assert len({info["item"] for info in infos}) == 85 and not any(info["repeated"] for info in infos)
    shorter = SMALL | {"users": [user], "horizon": 3, "candidates": 10}
    assert offers(gym.make(ID, **shorter), user, min)[0] == lowest[:3]
    assert offers(gym.make(ID, split_seed=1, **shorter), user, min)[0] != lowest[:3]


def test_items_and_their_neighbours_are_offered_evenly():
    envs = gym.make_vec(ID, 800, candidates=20, horizon=2)
    masks = envs.reset(options={"users": envs.user_ids})[1]["action_mask"]
    assert chisquare(masks.sum(axis=0)).pvalue > 0.01
    assert (masks[:, 1:] & masks[:, :-1]).sum() == pytest.approx(800 * 20 * 19 / 600, rel=0.15)


def test_an_item_outside_the_shortlist_is_wasted():
    env = gym.make(ID, candidates=5, **SMALL)
    _, info = env.reset(seed=0)
    liked = np.argmax((STARS[info["user"] - 1] >= 4) & (info["action_mask"] == 0))
    observation, reward, _, _, info = env.step(liked)
    assert (reward, info["rated"], info["repeated"], observation[liked]) == (0, False, True, 0)


def test_answered_offers_what_the_user_rated_until_it_runs_out():
    keywords = SMALL | {"users": [1, 2], "candidates": "answered", "horizon": 80}
    lists, infos = offers(gym.make(ID, **keywords), 1, min)
    assert lists[0] == np.flatnonzero(STARS[0]).tolist() == [info["item"] for info in infos]
    results = icf_gym.compare(["random"], **keywords)
    for agent in ("random", "oracle"):
        assert mean_of(results, agent, "length") == np.count_nonzero(STARS[:2]) / 2
        assert mean_of(results, agent) == np.count_nonzero(STARS[:2] >= 4) / 2


@pytest.mark.slow
@pytest.mark.parametrize("candidates", [6, "answered"])
@pytest.mark.parametrize("name", sorted(set(registered_agents()) - {"exposure", "auto"}))
def test_every_agent_keeps_to_the_candidates(name, candidates):
    agent = f"{name}:steps=1" if name in ("ppo", "dqn", "nicf") else name
    trace = (
        icf_gym.compare([agent], candidates=candidates, slate_size=2, **SMALL | {"horizon": 4}).runs[0].trace
    )
    assert not trace.repeated.any() and trace.rated.any()


class Plain(icf_gym.BeliefAgent):
    def scores(self):
        return self.belief.upper_bound(0.4 if self.model.stored_as == "pmf" else 0)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["linucb", "empirical-bayes", "exposure:sweeps=8,rank=3"])
def test_scoring_just_the_shortlist_picks_the_same(agent):
    agent = icf_gym.make_agent(agent)
    results = icf_gym.compare(
        {"quick": agent, "plain": Plain(agent.model)}, candidates=7, slate_size=2, **SMALL
    )
    assert (items_of(results, "quick") == items_of(results, "plain")).all()


@pytest.mark.parametrize("candidates", [0, 1, "all", 2.5])
def test_candidates_must_fill_a_slate(candidates):
    with pytest.raises(InputError, match="unless it is 'answered'"):
        gym.make(ID, candidates=candidates, slate_size=2, **SMALL)
