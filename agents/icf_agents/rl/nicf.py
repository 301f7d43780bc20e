"""Neural Interactive Collaborative Filtering (Zou et al., SIGIR 2020)."""

from typing import ClassVar

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import nn

from icf_agents.rl.inputs import LatestPast, Remembering, latest_of
from icf_agents.rl.learner import Learner
from icf_agents.rl.masked_dqn import MaskedDQN, read_history
from icf_gym import Feedback, Ratings, Task
from icf_gym.toolkit import answer_code, check_integer, check_number

_CHANNELS = 6  # unrated, and five grades of rating
_EPOCHS = 100


class NICF(Learner):
    """Q-learning on the raw history, with self-attention in a channel per rating and a rising discount."""

    search_space: ClassVar = {"learning_rate": [0.001, 0.003], "eta": [0.2, 0.5], "width": [16, 32]}

    def __init__(
        self,
        steps: int = 600_000,
        learning_rate: float = 0.003,
        eta: float = 0.5,
        width: int = 16,
        patience: int = 8,
    ) -> None:
        check_number("eta", eta)
        check_integer("width", width)
        super().__init__(steps, learning_rate, patience)
        self.eta, self.width = eta, width

    def network(self) -> nn.Module:
        return ChannelAttention(len(self.popularity), self.width)

    def algorithm(self, env: VectorEnv, task: Task) -> tuple[MaskedDQN, nn.Module]:
        observed = Remembering(env, task)
        if task.cut is not None:
            observed.append(LatestPast(env.num_envs))
        algorithm = MaskedDQN(observed, self.network, task, batch_size=128)
        return algorithm, algorithm.q_net.get_submodule("network")

    def before_round(self, algorithm: MaskedDQN, done: float) -> None:
        super().before_round(algorithm, done)
        algorithm.epsilon = max(algorithm.least_epsilon, 1 - 2 * done)
        algorithm.gamma = 1 / (1 + (_EPOCHS * (1 - done)) ** self.eta)  # the paper's curriculum

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._history = np.zeros((n_users, 0), np.float32)

    def recall(self, past: Ratings) -> None:
        self._history = latest_of(past)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        codes = answer_code(feedback.rated, feedback.signed)
        pairs = np.stack([(items + 1) / len(self.popularity), codes], -1)
        self._history = np.hstack([self._history, pairs.reshape(len(items), -1)], dtype=np.float32)

    def inputs(self) -> np.ndarray:
        return np.pad(self._history, ((0, 0), (0, 3)))  # an empty turn and the step, as the environment has


class ChannelAttention(nn.Module):
    """One attention block per channel, read at the channel's latest item, then the policy layers.

    With one block, only that item's query matters, so a pass is linear in the history's length. Attention
    averages, so the policy layers are also told how many answers each channel has.
    """

    def __init__(self, n_items: int, width: int) -> None:
        super().__init__()
        self.n_items = n_items
        self.embedding = nn.Embedding(n_items + 1, width, padding_idx=0)
        self.queries = nn.Parameter(torch.randn(_CHANNELS, width, width) / width)
        self.feed_forward = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.policy = nn.Sequential(
            nn.Linear(_CHANNELS * (width + 1), 64), nn.ReLU(), nn.Linear(64, width + 1)
        )
        self.item_bias = nn.Parameter(torch.zeros(n_items))
        nn.init.normal_(self.embedding.weight, std=0.02)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        items, codes = read_history(observations[:, :-1], self.n_items)
        channels = torch.where(codes == 0, -1, (5 * codes).round().clamp(min=0))
        member = channels[:, None, :] == torch.arange(_CHANNELS)[:, None]  # users x channels x turns
        counts = member.sum(dim=2, keepdim=True)
        latest = (member * torch.arange(items.shape[1])).amax(dim=2)
        keys = self.embedding(items)
        queries = torch.einsum("ucd,cde->uce", self.embedding(items.gather(1, latest)), self.queries)
        attention = (queries @ keys.mT).masked_fill(~member, -1e4).softmax(dim=2)
        attended = attention @ keys
        summary = (attended + self.feed_forward(attended)) * (counts > 0)
        output = self.policy(torch.cat([summary, counts.log1p() / 4], dim=2).flatten(1))
        # The output layer shares the items' embeddings, and the state's own value is kept apart from them.
        return torch.addmm(self.item_bias, output[:, 1:], self.embedding.weight[1:].T) + output[:, :1]
