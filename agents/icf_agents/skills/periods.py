"""Under the paper's drift, knowing which items are rated early and which late."""

from dataclasses import dataclass, replace

import numpy as np

from icf_agents.skill import Counting, Skill, belief_agent_in
from icf_gym import Feedback, InputError, Ratings, Task
from icf_gym.models import Belief, FittedModel, Model
from icf_gym.toolkit import Catalogue, Drift, in_second_period


class KnowingPeriods(Counting, Skill):
    """Fits the agent's model to (item, period) pairs, and turns to the later ones at the declared step."""

    learned = ("n_early_items",)

    def models_for(self, task: Task) -> list[Model]:
        base = belief_agent_in(self)
        if base is None or not isinstance(task.rules.truth, Drift):
            return self.agent.models_for(task)
        return [ByPeriod(base.model)]

    def fit(self, task: Task) -> None:
        base = belief_agent_in(self)
        if base is not None and isinstance(task.rules.truth, Drift):
            fitted = task.fit(ByPeriod(base.model))
            task = replace(task)  # other agents must still get the plain fit
            task.remember(base.model, fitted)
        super().fit(task)

    def read_rules(self, task: Task) -> None:
        super().read_rules(task)
        self.n_early_items = 0
        if isinstance(task.rules.truth, Drift):
            periods = task.rules.truth.periods(task.ratings, task.horizon)
            self.n_early_items = int(np.count_nonzero(periods == 0)) * task.slate_size

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        belief = getattr(belief_agent_in(self), "belief", None)
        self._belief = belief if isinstance(belief, PeriodBelief) else None
        if self._belief is not None and not self.n_early_items:
            raise InputError("This agent was fitted for drift, but this task has none. Fit it to this task.")

    def _note_shown(self, items: np.ndarray) -> None:
        super()._note_shown(items)
        if self._belief is not None and self._n_shown >= self.n_early_items:
            self._belief.period = 1


@dataclass(frozen=True)
class ByPeriod(Model):
    """Any model, over a catalogue that has each item twice."""

    stored_as = "by period"

    model: Model

    def suited_to(self, min_ratings: int) -> ByPeriod:
        return ByPeriod(self.model.suited_to(min_ratings))

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedByPeriod:
        return FittedByPeriod(self.model.fit(_as_pairs(ratings), seed))


@dataclass(frozen=True, eq=False)
class FittedByPeriod(FittedModel):
    stored_as = "fitted by period"

    pairs: FittedModel

    def belief(self, n_users: int) -> PeriodBelief:
        return PeriodBelief(self.pairs.belief(n_users))


class PeriodBelief(Belief):
    """A belief about pairs, seen as one about the items in the present `period`."""

    def __init__(self, pairs: Belief) -> None:
        self.pairs, self.period = pairs, 0

    def mean(self) -> np.ndarray:
        return self._present(self.pairs.mean())

    def variance(self) -> np.ndarray:
        return self._present(self.pairs.variance())

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self._present(self.pairs.sample(rng))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        self.pairs.update(2 * items + self.period, feedback)

    def read_user_features(self, features: dict[str, np.ndarray]) -> None:
        self.pairs.read_user_features(features)

    def recall(self, past: Ratings) -> None:
        self.pairs.recall(_as_pairs(past))

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Belief:
        return self.pairs.branch(user, 2 * items + self.period, n_copies)

    def copies_to_preview(self, samples: int) -> int:
        return self.pairs.copies_to_preview(samples)

    def _present(self, values: np.ndarray) -> np.ndarray:
        return values[:, self.period :: 2].copy()


def _as_pairs(ratings: Ratings) -> Ratings:
    """Item `i` becomes `2 * i` in the earlier half of a user's ratings, and `2 * i + 1` in the later."""
    items = ratings.catalogue
    catalogue = Catalogue(
        np.arange(2 * len(items)),
        tuple(title for title in items.titles for _ in range(2)),
        tuple(genres for genres in items.genres for _ in range(2)),
    )
    pairs = 2 * ratings.item_indices + in_second_period(ratings, np.arange(ratings.n_users))
    features = ratings.item_features.of(items.ids.repeat(2)).renamed(catalogue.ids)
    return replace(ratings, catalogue=catalogue, item_features=features, item_indices=pairs, repeats=None)
