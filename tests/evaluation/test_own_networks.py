"""Users' own networks: saving them, retraining them for each run, and serving them."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from torch import nn

import icf_gym
from helpers import SMALL, InOrder, by_hand, first_allowed, items_of, scores_of
from icf_gym import BeliefFeatures, InputError, Policy, Recipe, SB3VecEnv

ID = "ICF-Synthetic-v0"


class Net(nn.Module):
    def __init__(self, n_items):
        super().__init__()
        self.embedding, self.gru = nn.Embedding(n_items, 4), nn.GRU(4, 4, batch_first=True)
        self.attention = nn.TransformerEncoderLayer(4, 1, 8, batch_first=True)
        self.head = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, n_items))
        self.head[1].weight = self.embedding.weight

    def forward(self, items):
        return self.head(self.gru(self.attention(self.embedding(items)))[0][:, -1])


class Recurrent(icf_gym.Agent):
    def fit(self, task):
        super().fit(task)
        self.net, self.noise = Net(task.n_items), np.random.default_rng(1)
        self.optimiser = torch.optim.Adam(self.net.parameters())
        self.learn()

    def learn(self):
        self.optimiser.zero_grad()
        self.net(torch.tensor([[1, 2], [3, 4]])).square().sum().backward()
        self.optimiser.step()
        self.net.eval()

    def reset(self, n_users, rng):
        self.shown = torch.tensor(self.noise.integers(9, size=(n_users, 1)))

    def act(self, allowed):
        return self.best(self.net(self.shown).detach().numpy(), allowed)

    def update(self, items, feedback):
        self.shown = torch.hstack([self.shown, torch.tensor(items)])


def test_networks_are_saved_whole_without_pickle(tmp_path):
    trained = icf_gym.train(Recurrent, out=tmp_path / "net", **SMALL)
    results = icf_gym.compare({"live": trained, "saved": tmp_path / "net"}, **SMALL)
    assert (items_of(results, "live") == items_of(results, "saved")).all()
    loaded = icf_gym.load_agent(tmp_path / "net").policy
    assert loaded.net.head[1].weight is loaded.net.embedding.weight
    for agent in (loaded, trained.policy):
        agent.learn()
    assert torch.equal(loaded.net.gru.weight_ih_l0, trained.policy.net.gru.weight_ih_l0)


class Unsaveable(InOrder):
    def fit(self, task):
        super().fit(task)
        self.schedule = lambda step: 1 / step
        raise AssertionError("hours of training")


def test_what_cannot_be_saved_fails_before_the_training(tmp_path):
    with pytest.raises(InputError, match=r"Can't save Unsaveable\.schedule, a function"):
        icf_gym.train(Unsaveable, out=tmp_path / "no", **SMALL)
    assert not list(tmp_path.iterdir())


def ppo(task):
    envs = SB3VecEnv(BeliefFeatures(task.make_vec(2)))
    return MaskablePPO("MlpPolicy", envs, n_steps=32, seed=task.seed).learn(64)


@pytest.mark.slow
def test_a_recipe_is_trained_for_each_split_and_repeat():
    results = icf_gym.compare([Recipe(ppo)], splits=2, repeats=2, **SMALL)
    assert results.agents == ["ppo"] and len({run.trace.items.tobytes() for run in results.runs}) == 4
    by_itself = ppo(gym.make(ID, split_seed=1, **SMALL).unwrapped.task)
    assert (
        items_of(icf_gym.compare([by_itself], split_seed=1, **SMALL)) == results.runs[2].trace.items
    ).all()
    assert len(icf_gym.compare([Recipe(lambda task: first_allowed)], splits=2, **SMALL).runs) == 2


def test_a_recipe_that_ignores_its_task_is_refused():
    elsewhere = gym.make(ID, split_seed=1, **SMALL).unwrapped.task
    with pytest.raises(InputError, match="among the users it was trained on"):
        icf_gym.compare([Recipe(lambda task: ppo(elsewhere))], **SMALL)


def recurrent_ppo():
    keywords = {"n_steps": 32, "seed": 0, "policy_kwargs": {"lstm_hidden_size": 8}}
    return RecurrentPPO("MlpLstmPolicy", SB3VecEnv(gym.make_vec(ID, 2, **SMALL)), **keywords).learn(64)


@pytest.mark.slow
def test_recurrent_ppo_plays_with_its_state_and_the_masks():
    model, memory = recurrent_ppo(), []

    @torch.no_grad()
    def choose(observation, info):
        choice, memory[:] = model.policy.get_distribution(
            torch.tensor(observation)[None], memory, torch.zeros(1)
        )
        return np.where(info["action_mask"], choice.distribution.logits[0], -np.inf).argmax()

    def forget():
        memory[:] = torch.zeros(2, 1, 1, 8)

    expected = by_hand(gym.make(ID, users="test", **SMALL), choose, forget)
    assert scores_of(icf_gym.compare([model], **SMALL)) == pytest.approx(expected)


def stateful():
    total = np.zeros(1)

    def function(observation, info):
        total[:] += 1 + 9 * abs(observation[0])
        return np.flatnonzero(info["action_mask"])[int(total[0]) % 50]

    return Policy(function, wrappers=[BeliefFeatures], reset=lambda: total.fill(0))


@pytest.mark.slow
@pytest.mark.parametrize("make", [stateful, recurrent_ppo, lambda: Recipe(ppo)])
def test_fit_serves_what_compare_played(make, task):
    policy = make()
    recommender, steps = icf_gym.fit(policy, task), icf_gym.compare([policy], **SMALL).steps()
    episodes = [list(episode.itertuples()) for _, episode in steps.groupby("user")][:3]
    for n in (0, 1, 7):
        people = [
            {row.item: None if np.isnan(row.rating) else row.rating for row in rows[:n]} for rows in episodes
        ]
        slates = recommender.recommend_many(people, k=3)
        assert [slate[0].item for slate in slates] == [rows[n].item for rows in episodes]
        assert all(len(set(slate)) == 3 for slate in slates)
    with pytest.raises(InputError, match="fewer than 12"):
        recommender.recommend(dict.fromkeys(range(1, 20), 3))
