"""Live recommendations: a fitted agent, asked about one new user at a time."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import Agent, provenance_of
from icf_gym.agent.file import SavedAgent
from icf_gym.agent.player import Untrained
from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import as_label, positions
from icf_gym.data.load import load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback, Scale
from icf_gym.data.splits import fitting_settings
from icf_gym.envs.base import checked_actions
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.rules import DEFAULT_ITEMS_SHOWN, Rules
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_integer, check_number, check_seed, listing
from icf_gym.evaluation.tuning import Tuning
from icf_gym.isolation import one_thread, seeded
from icf_gym.registration import DEFAULT_ENV
from icf_gym.storage import StrPath, refuse_to_replace


class Recommendation(NamedTuple):
    item: int | str
    """The data's own id."""
    title: str


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """A fitted agent with its catalogue. It keeps nothing between calls, so threads can share it."""

    agent: Agent
    catalogue: Catalogue
    scale: Scale

    @property
    def trained_on(self) -> Provenance:
        provenance = provenance_of(self.agent)
        assert provenance is not None
        return provenance

    def recommend(
        self,
        answers: Mapping[Any, float | None] | None = None,
        k: int = 5,
        exclude: Iterable[Any] | None = None,
        seed: int | None = None,
    ) -> list[Recommendation]:
        """The next `k` items for a new user, or as many as are left.

        Args:
            answers: Each item shown so far, in order, with its rating, or None if it went unrated.
            k: How many items to return.
            exclude: Items not to recommend. They say nothing about the user.
            seed: For agents that draw random numbers. Left out, each call draws afresh.
        """
        check_integer("k", k)
        shown, feedback = self._read(answers)
        allowed = np.ones((1, len(self.catalogue)), bool)
        allowed[0, shown] = False
        allowed[0, self._indices(() if exclude is None else exclude)] = False

        agent = deepcopy(self.agent)
        agent.reset(1, np.random.default_rng(seed))
        size = agent.slate_size
        for start in range(0, len(shown), size):
            step = np.s_[None, start : start + size]
            agent.update(shown[step], Feedback(*(part[step] for part in feedback)))
        chosen = self._slate(agent, allowed, min(k, int(allowed.sum())))
        return [Recommendation(self.catalogue.ids.item(item), self.catalogue.titles[item]) for item in chosen]

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write one file, which `compare` can also load as an agent."""
        if not overwrite:
            refuse_to_replace(path, "pass overwrite=True")
        SavedAgent(self.agent, self.catalogue, self.scale).write(path)

    @classmethod
    def load(cls, path: StrPath) -> "Recommender":
        """From a file that `save` or `icf-gym train` wrote."""
        return cls(*SavedAgent.read(path))

    @classmethod
    def of(cls, agent: Agent, task: Task) -> "Recommender":
        """From an agent that was fitted to `task`."""
        return cls(agent, task.ratings.catalogue, task.ratings.scale)

    def __repr__(self) -> str:
        return f"<Recommender: {type(self.agent).__name__} on {self.trained_on.data}>"

    def _read(self, answers: Any) -> tuple[np.ndarray, Feedback]:
        if answers is not None and not hasattr(answers, "items"):
            raise InputError(
                f"answers must map items to ratings, like {{'sku1': 5, 'sku2': None}}, not {answers!r:.80}."
            )
        pairs = [] if answers is None else list(answers.items())
        shown = self._indices([item for item, _ in pairs])
        if len(np.unique(shown)) < len(shown):
            raise InputError(
                f"answers has the item {self.catalogue.ids[np.bincount(shown).argmax()]} twice. Keep one."
            )
        for item, rating in pairs:
            if rating is not None:
                check_number(f"The rating of {item!r}, unless None,", rating, self.scale.low, self.scale.high)
        # By way of text, so that a 32-bit 0.8 is 0.8.
        ratings = np.array([0.0 if rating is None else float(str(rating)) for _, rating in pairs])
        return shown, self.scale.feedback(
            ratings, np.array([rating is not None for _, rating in pairs], bool)
        )

    def _indices(self, items: Any) -> np.ndarray:
        items = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
        found = positions(self.catalogue.index, items)
        if (found < 0).any():
            raise InputError(
                f"Unknown item {as_label(items[int(found.argmin())])!r}. Use ids that were rated in "
                f"{self.trained_on.data}, such as {listing(self.catalogue.ids, 3)}."
            )
        return found

    def _slate(self, agent: Agent, allowed: np.ndarray, k: int) -> list[int]:
        chosen: list[int] = []
        n_planned = agent.horizon * agent.slate_size
        while len(chosen) < k:  # an agent with a slate size of its own is asked until there are enough
            agent.slate_size = k - len(chosen)
            agent.horizon = max(1, n_planned // agent.slate_size)
            slate = np.ravel(agent.act(allowed.copy()))[: k - len(chosen)]
            for item in checked_actions(slate, (max(1, len(slate)),), allowed.size).tolist():
                if not allowed[0, item]:
                    raise InputError(
                        f"{type(agent).__name__} chose an item that isn't allowed. Keep to the mask."
                    )
                allowed[0, item] = False
                chosen.append(item)
        return chosen


def fit(
    agent: Any,
    dataset: Any = "ml-100k",
    *,
    horizon: int | None = None,
    slate_size: int = 1,
    hit_threshold: float | None = None,
    seed: int = 0,
    **reading: Any,
) -> Recommender:
    """Fit an agent on all users, to recommend to new ones.

    Args:
        agent: A name, an `Agent`, its class or a `Tuning`.
        dataset: Whatever `load_ratings` takes, or a `Task`, which brings its own settings.
        horizon: How many slates a user is expected to see, for agents that plan ahead.
        slate_size: How many items those slates have. `recommend` takes any `k` regardless.
        hit_threshold: The lowest rating that counts as a like.
        seed: For whatever is random in fitting.
        **reading: `columns`, `rating_scale` and `items`, for `load_ratings`.
    """
    check_seed("seed", seed)
    task = dataset
    if not isinstance(task, Task):
        ratings = load_ratings(dataset, **reading).with_hit_threshold(hit_threshold)
        task = whole_task(ratings, horizon, slate_size, seed)
    player = Untrained(agent.agent) if isinstance(agent, Tuning) else player_of(agent)  # no user is held out
    with one_thread(), seeded(seed):
        fitted = player.unfitted(task)
        fitted.fit(task)
    return Recommender.of(fitted, task)


def whole_task(ratings: Ratings, horizon: int | None, slate_size: int, seed: int = 0) -> Task:
    """The task in which every user is a training user."""
    check_integer("slate_size", slate_size)
    usual = max(1, min(DEFAULT_ITEMS_SHOWN, ratings.n_items) // slate_size)
    rules = Rules.of(usual if horizon is None else horizon, slate_size)
    return Task(
        ratings, rules, fitting_settings(ratings)["min_ratings"], seed, EnvMaker(gym.spec(DEFAULT_ENV))
    )
