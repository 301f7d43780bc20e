"""Live recommendations: a fitted agent, asked about new users."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import Agent, keep_scores, provenance_of, set_provenance, tell
from icf_gym.agent.belief import BeliefAgent
from icf_gym.agent.file import SavedAgent
from icf_gym.agent.player import Untrained
from icf_gym.data.catalogue import Catalogue
from icf_gym.data.load import load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Scale
from icf_gym.data.splits import fitting_settings
from icf_gym.envs.base import checked_actions
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.rules import DEFAULT_ITEMS_SHOWN, Rules
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_integer, check_seed
from icf_gym.evaluation.tuning import Tuning
from icf_gym.isolation import one_thread, seeded
from icf_gym.models import GaussianBelief
from icf_gym.registration import DEFAULT_ENV
from icf_gym.serving.replaying import Replaying
from icf_gym.serving.requests import Person, candidates, read_people
from icf_gym.storage import StrPath, refuse_to_replace

_MOST_PEOPLE = 256
_MOST_CELLS = 1 << 22  # of people x items in one batch


class _ItemAndTitle(NamedTuple):
    item: int | str
    """The data's own id."""
    title: str


class Recommendation(_ItemAndTitle):
    """A pair of item and title, which also has the `score` that the agent ranked it by."""

    score: float = math.nan

    def __new__(cls, item: int | str, title: str, score: float = math.nan) -> Self:
        recommendation = super().__new__(cls, item, title)
        recommendation.score = score
        return recommendation

    def __repr__(self) -> str:
        return f"Recommendation(item={self.item!r}, title={self.title!r}, score={self.score:.3g})"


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
        answers: Mapping[Any, float | None] | Iterable[Any] | None = None,
        k: int = 5,
        exclude: Iterable[Any] | None = None,
        seed: int | None = None,
        among: Iterable[Any] | None = None,
    ) -> list[Recommendation]:
        """The next `k` items for a new user, or as many as are left. Unknown ids are skipped.

        Args:
            answers: Each item shown so far, in order, with its rating, or None if it went unrated. On data
                without ratings, True or False; or just a list of the items they took.
            k: How many items to return.
            exclude: Items not to recommend. They say nothing about the user.
            seed: For agents that draw random numbers. Left out, each call draws afresh.
            among: The only items to choose from, such as those in stock.
        """
        return self._served([answers], k, exclude, seed, among)[0]

    def recommend_many(
        self,
        people: Mapping[Any, Any] | Iterable[Any],
        k: int = 5,
        exclude: Iterable[Any] | None = None,
        seed: int | None = None,
        among: Iterable[Any] | None = None,
    ) -> Any:
        """`recommend` for a list of people's answers, much faster. For a dict of them, it gives a dict."""
        if not isinstance(people, Mapping):
            return self._served(list(people), k, exclude, seed, among)
        return dict(zip(people, self._served(list(people.values()), k, exclude, seed, among), strict=True))

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write one file, which `compare` can also load as an agent."""
        if not overwrite:
            refuse_to_replace(path)
        if isinstance(self.agent, Replaying):
            raise InputError(
                "This agent reads its environment's observations, so it can't recommend from a file, which "
                "holds no environment. Call icf_gym.fit in the program that serves it. For a file that "
                "compare can play, use icf_gym.train(agent, env, out=path)."
            )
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

    def _served(
        self, answers: list[Any], k: int, exclude: Any, seed: int | None, among: Any
    ) -> list[list[Recommendation]]:
        check_integer("k", k)
        if seed is not None:
            check_integer("seed", seed, 0)
        people, rng = read_people(answers, self.catalogue, self.scale), np.random.default_rng(seed)
        allowed = candidates(among, exclude, self.catalogue)
        served: list[list[Recommendation]] = [[] for _ in people]
        ids, titles = self.catalogue.ids, self.catalogue.titles
        for n_wanted, batch in self._batches(people, allowed, k):
            agent, mask = self._told([people[at] for at in batch], allowed, rng)
            items, scores = _slates(agent, mask, n_wanted)
            for at, *own in zip(batch, items.tolist(), ids[items].tolist(), scores.tolist(), strict=True):
                served[at] = [
                    Recommendation(name, titles[item], score) for item, name, score in zip(*own, strict=True)
                ]
        return served

    @cached_property
    def _mixes_lengths(self) -> bool:
        """Whether people with different numbers of answers can share a batch."""
        if not (isinstance(self.agent, BeliefAgent) and self.agent.needs_only_belief()):
            return False
        belief = self.agent.fitted.belief(1)
        return isinstance(belief, GaussianBelief) and belief.only_narrows()

    def _batches(self, people: list[Person], allowed: np.ndarray, k: int) -> Iterator[tuple[int, list[int]]]:
        """How many items to find, and for which people."""
        groups, n_allowed = defaultdict(list), int(np.count_nonzero(allowed))
        for at in sorted(range(len(people)), key=lambda at: len(people[at].items)):
            items = people[at].items
            n_wanted = k if k + len(items) <= n_allowed else min(k, n_allowed - int(allowed[items].sum()))
            length = None if self._mixes_lengths else len(items)
            if n_wanted:
                groups[n_wanted, length].append(at)
        size = max(1, min(_MOST_PEOPLE, _MOST_CELLS // len(allowed)))
        if self.agent.env_needs.one_at_a_time:
            size = 1
        for (n_wanted, _), group in groups.items():
            for start in range(0, len(group), size):
                yield n_wanted, group[start : start + size]

    def _told(
        self, people: list[Person], allowed: np.ndarray, rng: np.random.Generator
    ) -> tuple[Agent, np.ndarray]:
        """A copy of the agent that has had these people's answers, and a mask of what is left for each."""
        counts = np.array([len(person.items) for person in people])
        is_given = np.arange(counts.max()) < counts[:, None]
        shown, ratings = np.zeros(is_given.shape, np.intp), np.full(is_given.shape, np.nan)
        shown[is_given], ratings[is_given] = map(np.concatenate, zip(*people, strict=True))
        agent: Any = deepcopy(self.agent)
        agent.reset(len(people), rng)
        feedback = self.scale.feedback(np.nan_to_num(ratings), ~np.isnan(ratings))
        if is_given.all():
            tell(agent, shown, feedback)
        else:
            agent.belief.update_unevenly(shown, feedback, counts)
        mask = np.tile(allowed, (len(people), 1))
        mask[np.nonzero(is_given)[0], shown[is_given]] = False
        return agent, mask


def _slates(agent: Agent, allowed: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """People x k items, and their scores: NaN from an agent that has none."""
    rows = np.arange(len(allowed))
    items, scores = np.empty((len(rows), k), np.intp), np.full((len(rows), k), np.nan)
    n_planned, n_chosen = agent.horizon * agent.slate_size, 0
    keep_scores(agent)
    while n_chosen < k:  # an agent with a slate size of its own is asked until there are enough
        agent.slate_size = k - n_chosen
        agent.horizon = max(1, n_planned // agent.slate_size)
        slates = np.reshape(agent.act(allowed.copy()), (len(allowed), -1))[:, : k - n_chosen]
        slates = checked_actions(slates, (len(allowed), max(1, slates.shape[1])), allowed.shape[1])
        for column in slates.T:
            if not allowed[rows, column].all():
                raise InputError(
                    "The agent chose an item that isn't allowed. It must keep to the mask, from which each "
                    "item already in the slate is taken out."
                )
            allowed[rows, column] = False
        places = np.s_[:, n_chosen : n_chosen + slates.shape[1]]
        items[places] = slates
        behind = agent.scores_behind()
        if behind is not None:
            scores[places] = np.broadcast_to(behind, allowed.shape)[rows[:, None], slates]
        n_chosen += slates.shape[1]
    return items, scores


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
        agent: Whatever `compare` takes. One that is trained already is served as it is; give it its own task.
        dataset: Whatever `load_ratings` takes, or a `Task`, which brings its own settings.
        horizon: How many slates a user is expected to see, for agents that plan ahead.
        slate_size: How many items those slates have. `recommend` takes any `k` regardless.
        hit_threshold: The lowest rating that counts as a like.
        seed: For whatever is random in fitting.
        **reading: For `load_ratings`.
    """
    check_seed("seed", seed)
    task = dataset
    if not isinstance(task, Task):
        ratings = load_ratings(dataset, **reading).with_hit_threshold(hit_threshold)
        task = whole_task(ratings, horizon, slate_size, seed)
    # A tuning needn't search again, as no user is held out.
    player = Untrained(agent.agent) if isinstance(agent, Tuning) else player_of(agent, refits=True)
    for provenance in player.provenances():
        provenance.check_items(task.ratings)
    # Only a policy that reads observations ever makes this environment.
    maker = task.maker_for("train").with_keywords(truth="replay", warm_start=0)
    with one_thread(), seeded(seed):
        fitted = player.ready(task, maker)
    if provenance_of(fitted) is None:
        set_provenance(fitted, Provenance.of(task.ratings))
    if fitted.env_needs.observations:
        observation = fitted.env_needs.observation or task.rules.observation
        fitted = Replaying(fitted, maker.with_keywords(observation=observation))
    return Recommender.of(fitted, task)


def whole_task(ratings: Ratings, horizon: int | None, slate_size: int, seed: int = 0) -> Task:
    """The task in which every user is a training user."""
    check_integer("slate_size", slate_size)
    usual = max(1, min(DEFAULT_ITEMS_SHOWN, ratings.n_items) // slate_size)
    rules = Rules.of(usual if horizon is None else horizon, slate_size)
    min_ratings = fitting_settings(ratings)["min_ratings"]
    return Task(ratings, rules, min_ratings, seed, EnvMaker(gym.spec(DEFAULT_ENV)))
