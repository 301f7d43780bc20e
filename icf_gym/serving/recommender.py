"""Live recommendations: a fitted agent, asked about new and known users."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.agent.base import Agent, provenance_of
from icf_gym.agent.file import SavedAgent, Terms
from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.data.scale import Scale
from icf_gym.envs.past import Past
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.task import Task
from icf_gym.envs.timeline import offers_again
from icf_gym.errors import InputError, check_integer
from icf_gym.serving.histories import NO_PAST, HistoryReader, Log
from icf_gym.serving.recommendation import Recommendation
from icf_gym.serving.replaying import Replaying
from icf_gym.serving.requests import Choice, Person, is_collection
from icf_gym.serving.slates import mixes_lengths, slates_of, told
from icf_gym.storage import StrPath, refuse_to_replace

_MOST_PEOPLE = 256
_MOST_CELLS = 1 << 22  # of people x items in one batch


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """A fitted agent with its catalogue. It keeps nothing between calls, so threads can share it."""

    agent: Agent
    catalogue: Catalogue
    scale: Scale
    terms: Terms
    log: Log | None = None
    """Where `user=` is looked up."""

    @property
    def trained_on(self) -> Provenance:
        provenance = provenance_of(self.agent)
        assert provenance is not None
        return provenance

    def recommend(
        self,
        answers: Mapping[Any, Any] | Iterable[Any] | None = None,
        k: int = 5,
        exclude: Iterable[Any] | None = None,
        seed: int | None = None,
        among: Iterable[Any] | None = None,
        *,
        user: Any = None,
        history: Any = None,
        user_features: Mapping[str, Any] | None = None,
    ) -> list[Recommendation]:
        """The next `k` items for one person, or as many as are left. Unknown ids are skipped.

        Args:
            answers: Each item shown in this visit, in order, with its rating or its word from `values`, or
                None if it went unrated. On data without ratings, True or False; or just the items taken.
            k: How many items to return.
            exclude: Items not to recommend. They say nothing about the user.
            seed: For agents that draw random numbers. Left out, each call draws afresh.
            among: The only items to choose from, such as those in stock.
            user: A customer's id, whose past is looked up. An unknown one is a new customer.
            history: A past of your own: the items taken, oldest first; ratings by item; or rows of the log.
            user_features: What is known of them, by name. It goes over what is looked up for `user`.
        """
        if user is not None and history is not None:
            raise InputError("Give user or history, and not both.")
        who = {"histories": [history]} if user is None else {"users": [user]}
        served = self.recommend_many([answers], k, exclude, seed, among, user_features=[user_features], **who)
        return served[0]

    def recommend_many(
        self,
        people: Any = None,
        k: int = 5,
        exclude: Any = None,
        seed: int | None = None,
        among: Any = None,
        *,
        users: Iterable[Any] | None = None,
        histories: Any = None,
        user_features: Any = None,
    ) -> Any:
        """`recommend` for many people, much faster. Lists give a list, and dicts give a dict.

        Args:
            people: Each person's answers.
            k: How many items to return for each.
            exclude: Items that nobody gets; or a list of them for each person, in a dict or a list.
            seed: For agents that draw random numbers.
            among: The only items to choose from, for all or for each, as with `exclude`.
            users: Customers' ids.
            histories: Each person's past; or many people's rows of the log, which gives a dict by user.
            user_features: Each person's features, in a list.
        """
        check_integer("k", k)
        if seed is not None:
            check_integer("seed", seed, 0)
        n_kinds_of_past = (users is not None) + (histories is not None)
        if n_kinds_of_past > 1 or (people is None and not n_kinds_of_past):
            raise InputError("Say whom to serve, with answers in people, and with users or else histories.")
        for name, given in {"people": people, "users": users, "histories": histories}.items():
            if given is not None and not is_collection(given):
                raise InputError(f"{name} must list an entry for each person, not just {given!r:.80}.")
        names, pasts = self._pasts(users, histories)
        gives_dict = isinstance(people, Mapping) or (users is None and names is not None)
        names, answers = _answers_by_person(people, names, pasts)
        choice = Choice(self.catalogue, names, len(answers), among=among, exclude=exclude)
        given = [None] * len(answers) if user_features is None else user_features
        if not isinstance(given, list | tuple) or len(given) != len(answers):
            raise InputError(f"user_features must list a dict for each of the {len(answers)} people.")
        looked_up = [None] * len(answers) if users is None else names or []
        features = list(map(self._features, looked_up, given, strict=True))
        persons = self._reader.people(answers, pasts or [NO_PAST] * len(answers), features)
        served = self._served(persons, choice, k, np.random.default_rng(seed))
        return dict(zip(names or (), served, strict=True)) if gives_dict else served

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write one file, which `compare` can also load as an agent. It holds nobody's history."""
        if not overwrite:
            refuse_to_replace(path)
        if isinstance(self.agent, Replaying):
            raise InputError(
                "This agent reads its environment's observations, so it can't recommend from a file, which "
                "holds no environment. Call icf_gym.fit in the program that serves it. For a file that "
                "compare can play, use icf_gym.train(agent, env, out=path)."
            )
        SavedAgent(self.agent, self.catalogue, self.scale, self.terms).write(path)

    @classmethod
    def load(cls, path: StrPath, history: Any = None, **reading: Any) -> Recommender:
        """From a file that `save` or `icf-gym train` wrote.

        Args:
            path: The file.
            history: A log in which to look up `user=`: whatever `load_ratings` takes.
            **reading: For `load_ratings`, where the log isn't read as the training data was.
        """
        recommender = cls(*SavedAgent.read(path))
        if history is None:
            return recommender
        return replace(recommender, log=recommender._reader.log(history, **reading))

    @classmethod
    def of(cls, agent: Agent, task: Task) -> Recommender:
        """From an agent that was fitted to `task`."""
        saved = SavedAgent.of(agent, task)
        return cls(*saved, log=Log(task.ratings, saved.catalogue, saved.terms.now))

    def __repr__(self) -> str:
        return f"<Recommender: {type(self.agent).__name__} on {self.trained_on.data}>"

    @cached_property
    def _reader(self) -> HistoryReader:
        return HistoryReader(self.catalogue, self.scale, self.terms)

    @cached_property
    def _offers_again(self) -> bool:
        """As its task did; or where that had no pasts, as a split by time of the log would."""
        if self.terms.offer_again is not None:
            return self.terms.offer_again
        return self.log is not None and offers_again(self.log.ratings)

    @cached_property
    def _no_ratings(self) -> Ratings:
        """Pasts are put together like these."""
        nothing, reading = np.zeros(0), Reading(keep=self.terms.keep)
        return Ratings(
            "pasts", nothing, self.catalogue, self.scale, np.zeros(1), nothing, nothing, None, reading
        )

    @cached_property
    def _mixes_lengths(self) -> bool:
        return mixes_lengths(self.agent)

    def _features(self, user: Any, given: Any) -> dict[str, Any]:
        known = {} if user is None or self.log is None else self.log.ratings.user_features.of([user]).row(0)
        return self._reader.features(given, known)

    def _pasts(self, users: Any, histories: Any) -> tuple[list[Any] | None, list[Past] | None]:
        """The people's names and their pasts, where these are given."""
        if users is not None:
            if self.log is None:
                raise InputError(
                    "A saved agent holds nobody's history, so it can't look users up. "
                    "Attach a log, with Recommender.load(path, history='orders.csv')."
                )
            users = list(users)
            return users, self.log.pasts(users)
        if isinstance(histories, pd.DataFrame):
            by_user = self._reader.by_user(histories)
            return list(by_user), list(by_user.values())
        if isinstance(histories, Mapping):
            return list(histories), list(map(self._reader.past, histories.values()))
        return None, None if histories is None else list(map(self._reader.past, histories))

    def _served(
        self, people: list[Person], choice: Choice, k: int, rng: np.random.Generator
    ) -> list[list[Recommendation]]:
        served: list[list[Recommendation]] = [[] for _ in people]
        ids, titles = self.catalogue.ids, self.catalogue.titles
        for batch, allowed, n_wanted in self._batches(people, choice, k):
            agent = told(self.agent, [people[at] for at in batch], self._no_ratings, rng)
            items, scores = slates_of(agent, allowed, n_wanted)
            for at, *own in zip(batch, items.tolist(), ids[items].tolist(), scores.tolist(), strict=True):
                served[at] = [
                    Recommendation(name, titles[item], score) for item, name, score in zip(*own, strict=True)
                ]
        return served

    def _batches(
        self, people: list[Person], choice: Choice, k: int
    ) -> Iterator[tuple[list[int], np.ndarray, int]]:
        """People whom the agent can serve at once, what is left for each, and how many items to find."""
        size = max(1, min(_MOST_PEOPLE, _MOST_CELLS // len(self.catalogue)))
        if self.agent.env_needs.one_at_a_time:
            size = 1
        by_length = sorted(range(len(people)), key=lambda at: len(people[at].items))
        for start in range(0, len(people), size):
            chunk = by_length[start : start + size]
            allowed = choice.masks(chunk)
            groups = defaultdict(list)
            for row, at in enumerate(chunk):
                if not self.terms.allow_repeats:
                    allowed[row, people[at].items] = False
                if not self._offers_again:
                    allowed[row, people[at].past.items] = False
                length = None if self._mixes_lengths else len(people[at].items)
                groups[min(k, int(np.count_nonzero(allowed[row]))), length].append(row)
            for (n_wanted, _), rows in groups.items():
                if n_wanted:
                    yield [chunk[row] for row in rows], allowed[rows], n_wanted


def _answers_by_person(
    people: Any, names: list[Any] | None, pasts: list[Past] | None
) -> tuple[list[Any] | None, list[Any]]:
    """The people's names, if they have any, and their answers in the order of the pasts."""
    if isinstance(people, Mapping):
        names = list(people) if names is None else names
        if strangers := people.keys() - set(names):
            raise InputError(
                f"people has answers of {strangers.pop()!r}, who isn't among those to serve. Add them."
            )
        answers = [people.get(name) for name in names]
    else:
        answers = [None] * len(pasts or ()) if people is None else list(people)
    if pasts is not None and len(answers) != len(pasts):
        raise InputError(
            f"There are answers of {len(answers)} people, and {len(pasts)} pasts. Give as many of each."
        )
    return names, answers
