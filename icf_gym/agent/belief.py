"""The base of agents that are a policy over a model's belief."""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.turn import Turn
from icf_gym.data.features import FeatureColumns
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.envs.task import Task
from icf_gym.errors import check_choice
from icf_gym.identity import is_ours
from icf_gym.models import PMF, Belief, Model, make_model
from icf_gym.models.ranking import shortlists_in, top_among
from icf_gym.models.separate import SeparateBeliefs
from icf_gym.overriding import inherits
from icf_gym.packing import constructor_of, parameters_of


class BeliefAgent(Agent):
    """A policy over any model's belief: write `scores`, from `self.belief`.

    Args:
        model: A name or an instance.
        **model_settings: Changes to its settings.
    """

    default_model: ClassVar[Model] = PMF()
    learned: ClassVar[tuple[str, ...]] = ("fitted", "n_unpaid_items")
    _gets_shortlists = False

    def __init__(self, model: str | Model | None = None, **model_settings: Any) -> None:
        self.model = make_model(self.default_model if model is None else model)
        known = [*parameters_of(type(self)), *(field.name for field in fields(self.model))]
        for name in model_settings:
            check_choice("setting", name, known)
        self.model = make_model(self.model, **model_settings)

    def scores(self) -> np.ndarray:
        """Give a new users x items array, which `act` overwrites. The highest are recommended."""
        return self.belief.upper_bound(self.optimism())

    def optimism(self) -> float:
        """Say how many standard deviations the default `scores` adds to the mean."""
        return 0.0

    def is_asking(self) -> bool:
        """Whether this step is one of the task's questions, which pay nothing."""
        return self.items_played() < self.n_unpaid_items

    def items_played(self) -> int:
        """How many items the episode has shown: the answers, less those that `warm_start` revealed."""
        return self.n_answers - self._n_revealed

    def steps_answered(self) -> int:
        """How many whole slates have been answered."""
        return self.n_answers // self._fitted_slate_size

    def fit(self, task: Task) -> None:
        super().fit(task)
        self.fitted = task.fit(self.model)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.n_unpaid_items = task.questions * task.slate_size
        if self._gets_shortlists or task.rules.candidates:
            self._gets_shortlists = bool(task.rules.candidates)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        self.belief = self.fitted.belief(n_users)
        self.n_answers = self._n_revealed = 0
        self._fitted_slate_size = self.slate_size  # `recommend` changes slate_size to its k

    def read_user_features(self, features: FeatureColumns) -> None:
        self.belief.read_user_features(features)

    def recall(self, past: Ratings) -> None:
        if not len(past):
            return
        if past.n_users > 1 and inherits(self.belief, Belief, "recall"):
            self.belief = SeparateBeliefs([self.fitted.belief(1) for _ in range(past.n_users)])
        self.belief.recall(past)

    def on_start(self, turn: Turn) -> None:
        super().on_start(turn)
        self._n_revealed = getattr(self, "n_answers", 0)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        if not inherits(self, BeliefAgent, "scores"):
            return self._top(self.scores(), allowed)
        # The belief can skip most items.
        items = shortlists_in(allowed) if self._gets_shortlists and is_ours(type(self.belief).top) else None
        if items is None or items.shape[1] < self.slate_size:
            return self.belief.top(self.optimism(), allowed, self.slate_size, self.popularity)
        scores = self.belief.upper_bound_among(self.optimism(), items)
        return top_among(scores, items, self.slate_size, self.popularity)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self.belief.update(items, feedback)
        self.n_answers += items.shape[1]

    def scores_behind(self) -> np.ndarray:
        kept = super().scores_behind()
        return self.scores() if kept is None else kept

    def needs_only_belief(self) -> bool:
        """Whether it uses nothing else of a user, not even a count. `recommend_many` is then quicker."""
        return self.plays_as(BeliefAgent)

    def plays_as(self, parent: type) -> bool:
        """Whether it overrides none of the methods by which `parent` chooses items."""
        return inherits(self, parent, "reset", "update", "act", "scores", "optimism", "scores_behind")

    def models(self) -> list[Model]:
        return [self.model]

    def settings(self) -> dict[str, Any]:
        return with_model(self, super().settings())


def with_model(agent: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """An agent's settings, with its model in place of the keywords that went to the model."""
    parameters = constructor_of(type(agent)).parameters
    if "model" not in parameters and all(p.kind != p.VAR_KEYWORD for p in parameters.values()):
        return settings
    theirs = agent.model.settings().keys() - parameters.keys()
    return {name: value for name, value in settings.items() if name not in theirs} | {"model": agent.model}
