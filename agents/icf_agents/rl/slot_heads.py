"""Action heads that also read the slots which a wrapper has appended. Their inputs begin with those."""

import numpy as np
import torch
from torch import nn

_HIDDEN = 64
_PAIR_SCALE = 0.1  # each pair's weight has little evidence to go on, so it moves slowly


class SlotHead(nn.Module):
    """Adds `genres(item) @ M @ slots` to another head's scores. M starts at zero.

    M is a free matrix plus a learned multiple of `effects`, which says how each genre moves each slot. So
    what is learned about adding to one full slot carries over to the others. The slots' squares get a
    multiple too, since the first few of something may do no harm.
    """

    genres: torch.Tensor
    effects: torch.Tensor

    def __init__(self, head: nn.Module, genres: np.ndarray, effects: np.ndarray, scale: float) -> None:
        super().__init__()
        self.head, self.n_slots = head, effects.shape[1]
        self.unit = float(np.abs(effects).max()) or 1.0
        self.register_buffer("genres", torch.from_numpy(genres.T * np.float32(scale)), persistent=False)
        self.register_buffer("effects", torch.from_numpy(effects.T / self.unit), persistent=False)
        self.pairs = nn.Parameter(torch.zeros(self.effects.shape))
        self.shared = nn.Parameter(torch.zeros(2))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.head(inputs[:, self.n_slots :]), self.genre_weights(inputs), self.genres)

    def genre_weights(self, inputs: torch.Tensor) -> torch.Tensor:
        slots = inputs[:, : self.n_slots] / self.unit
        shared = (self.shared[0] + _PAIR_SCALE * self.shared[1] * slots) * slots
        return shared @ self.effects + _PAIR_SCALE * slots @ self.pairs


class GatedSlotHead(SlotHead):
    """For Q-values: the other head's score, plus a value of the state times a gate that the slots' term sets.

    A sum would not do, since an episode can only be lost once, however many slots speak against an item.
    """

    def __init__(self, head: nn.Module, genres: np.ndarray, effects: np.ndarray, n_features: int) -> None:
        super().__init__(head, genres, effects, scale=10.0)
        self.width = self.n_slots + n_features
        self.value = nn.Sequential(
            nn.Linear(self.width, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1), nn.Softplus()
        )
        self.opening = nn.Parameter(torch.zeros(1))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        gate = torch.addmm(10 * self.opening, self.genre_weights(inputs), self.genres).sigmoid()
        return torch.addcmul(self.head(inputs[:, self.n_slots :]), self.value(inputs[:, : self.width]), gate)
