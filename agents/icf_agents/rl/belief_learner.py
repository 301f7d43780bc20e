"""Learning on belief features, with an action head built on the items' factors."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import nn

from icf_agents.rl.inputs import Remembering
from icf_agents.rl.learner import Learner
from icf_agents.rl.probe import slot_effects
from icf_gym import EnvNeeds, Feedback, InputError, Ratings, Task, Turn
from icf_gym.models import Empirical, Model, make_model
from icf_gym.toolkit import BeliefSummary, PerStep, check_number, with_model

_HIDDEN = 64


class FactorHead(nn.Module):
    """Scores items as `factors @ query`, so what is learned about one item carries over to those like it.

    A small network reads the features. It gives the weights of the user's posterior mean, of the items' prior
    means and of a constant, and a free correction to the query. All start near zero.
    """

    factors: torch.Tensor

    def __init__(self, features: BeliefSummary, scale: float) -> None:
        super().__init__()
        reward = features.belief.channels[0]
        columns = [reward.features * features.unit, reward.offsets, np.ones_like(reward.offsets)]
        factors = torch.from_numpy(np.column_stack(columns).T * scale)
        self.register_buffer("factors", factors, persistent=False)
        self.rank = len(features.unit)
        self.width = features.space().shape[0]
        self.body = nn.Sequential(nn.Linear(self.width, _HIDDEN), nn.Tanh())
        self.output = nn.Linear(_HIDDEN, self.rank + 3, bias=False)
        nn.init.normal_(self.output.weight, std=0.01)
        self.shared = nn.Parameter(torch.zeros(3))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        output = 0.1 * self.output(self.body(inputs[:, : self.width]))
        weights = self.shared + output[:, :3]
        query = weights[:, :1] * inputs[:, : self.rank] + 0.1 * output[:, 3:]
        return torch.cat([query, weights[:, 1:]], dim=1) @ self.factors


class BeliefLearner(Learner):
    """`model` gives the features and the factors. It is fitted without the held-out users.

    `gamma=None` is 0.3, or 0.95 if random play ends some training episodes before the horizon. Slots that a
    wrapper appends to the observation are read too, if the items have genres.
    """

    score_scale = 1.0
    learned = ("fitted", "genres", "effects")
    _slots: np.ndarray | None = None
    _n_revealed = 0
    _meets_boredom = False

    def __init__(
        self,
        steps: int,
        learning_rate: float,
        gamma: float | None,
        patience: int,
        model: str | Model | None = None,
        **model_settings: Any,
    ) -> None:
        if gamma is not None:
            check_number("gamma", gamma, 0, 1)
        super().__init__(steps, learning_rate, patience)
        self.gamma = gamma
        self.model = make_model(Empirical(max_rank=32) if model is None else model, **model_settings)

    def settings(self) -> dict[str, Any]:
        return with_model(self, super().settings())

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self._meets_boredom = task.boredom is not None  # judged in on_start, as a fit may yet follow

    @abstractmethod
    def with_slots(self, head: FactorHead, genres: np.ndarray, effects: np.ndarray) -> nn.Module:
        """`head`, extended to read the appended slots."""

    @property
    def n_slots(self) -> int:
        effects = getattr(self, "effects", None)
        return 0 if effects is None else effects.shape[1]

    @cached_property  # so it may be set, and is not saved
    def env_needs(self) -> EnvNeeds:  # type: ignore[override]
        return EnvNeeds(observations=True, observation="history") if self.n_slots else EnvNeeds()

    def discount(self, pays_later: bool) -> float:
        if self.gamma is not None:
            return self.gamma
        return 0.95 if pays_later else 0.3

    def observed(self, env: VectorEnv, task: Task) -> Remembering:
        """Fit what the inputs need. Returns `env`, observing the slots and then the features."""
        self.fitted = task.fit(self.model)
        genres = task.ratings.catalogue.genre_flags()
        self.effects = slot_effects(env, genres, task.seed)
        self.genres = None if self.effects is None else genres
        vars(self).pop("env_needs", None)  # those of an earlier fit
        observed = Remembering(env, task, self.n_slots)
        observed.append(BeliefSummary(self.fitted, env.num_envs, task.rules.n_shown))
        return observed

    def network(self) -> nn.Module:
        head = FactorHead(BeliefSummary(self.fitted, 1, self.horizon), self.score_scale)
        if self.genres is None or self.effects is None:
            return head
        return self.with_slots(head, self.genres, self.effects)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self._features = BeliefSummary(self.fitted, n_users, self.horizon)
        self._slots = None

    def recall(self, past: Ratings) -> None:
        self._features.restart(np.ones(past.n_users, bool), past)

    def on_start(self, turn: Turn) -> None:
        super().on_start(turn)
        if self._meets_boredom and not self.n_slots:
            raise InputError(
                f"This {type(self).__name__} can't see what would bore a user, as it was trained without "
                "Boredom's slots in its observations. Train it on this task."
            )
        revealed = turn.revealed()
        self._n_revealed = revealed[0].shape[1] if revealed else 0

    def on_turn(self, turn: Turn) -> Any:
        if self.n_slots:
            observations = turn.observations
            width = PerStep(len(self.popularity), self._n_revealed + self.horizon * self.slate_size).width
            if np.shape(observations)[1:] != (width + self.n_slots,):
                raise self._lacks_slots("this task's observations are of another shape")
            self._slots = observations[:, width:]
        return super().on_turn(turn)

    def on_answers(self, turn: Turn) -> None:
        super().on_answers(turn)
        if not turn.is_answered():  # the step still counts, as it does in training
            items, feedback = turn.answers()
            self._features.update(items, feedback, np.zeros(items.shape, bool))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self._features.update(items, feedback, np.ones(items.shape, bool))

    def inputs(self) -> np.ndarray:
        if not self.n_slots:
            return self._features.observations()
        if self._slots is None:
            raise self._lacks_slots("here it is given no observations")
        return np.hstack([self._slots, self._features.observations()], dtype=np.float32)

    def _lacks_slots(self, cause: str) -> InputError:
        return InputError(
            f"This {type(self).__name__} reads {self.n_slots} slots that a wrapper, such as Boredom, "
            f"appends to the observation, but {cause}. Use compare with the wrappers that it "
            "was trained under, or train it without those wrappers."
        )
