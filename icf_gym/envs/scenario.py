"""An environment's keywords, resolved: the data, the split, which users it serves and by which rules."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ids import positions
from icf_gym.data.load import load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.data.splits import Split, SplitRule
from icf_gym.envs.boredom import BoredomRule
from icf_gym.envs.disguise import Disguise
from icf_gym.envs.rules import Rules
from icf_gym.envs.timeline import DEFAULTS, Timeline, offers_again
from icf_gym.errors import InputError, Remedy, check_choice, check_number, listing, unexpected_keyword
from icf_gym.keywords import (
    ENV_GROUPS,
    AudienceKeywords,
    DataKeywords,
    EpisodeKeywords,
    ReadingKeywords,
    SplitKeywords,
    among,
    keywords_of,
)

TRAINING_GROUPS = ("train", "train-eligible")
USER_GROUPS = (*TRAINING_GROUPS, "validation", "test")
ENV_KEYWORDS = keywords_of(*ENV_GROUPS)


@dataclass(frozen=True, eq=False)
class Scenario(Immutable):
    ratings: Ratings
    split_rule: SplitRule
    split: Split
    group: str
    """One of `USER_GROUPS`, or "listed"."""
    users: np.ndarray
    """The rows of `ratings` that episodes draw from."""
    rules: Rules
    new_items: np.ndarray
    """A mask of the items whose training ratings are withheld."""
    boredom: BoredomRule | None = None
    """The rule of a `Boredom` wrapper round the environment."""
    timeline: Timeline | None = None
    """The two sides of the cut, in a split by time."""
    played: Timeline | None = None
    """The one in which episodes take place: for training users, that of the past alone."""
    disguise: Disguise | None = None
    """Under `hide_ids`, how `ratings` came from the data."""

    @classmethod
    def of(cls, **keywords: Any) -> Scenario:
        for keyword in keywords:
            if keyword not in ENV_KEYWORDS:
                raise unexpected_keyword(keyword, [*ENV_KEYWORDS, "render_mode"])
        keywords = _with_time_defaults(keywords)
        rules = Rules.of(**among(keywords, EpisodeKeywords))
        split_rule = SplitRule(**among(keywords, SplitKeywords))
        data = DataKeywords(**among(keywords, DataKeywords))
        ratings = load_ratings(data.dataset, **among(keywords, ReadingKeywords))
        ratings = ratings.with_hit_threshold(data.hit_threshold)
        audience = AudienceKeywords(**among(keywords, AudienceKeywords))
        is_new = _new_items(audience.new_items, ratings, split_rule.split_seed)

        check_choice("value of hide_ids", audience.hide_ids, (True, False))
        disguise = Disguise(ratings, split_rule.split_seed) if audience.hide_ids else None
        if disguise:
            ratings, is_new = disguise.ratings(), is_new[disguise.order]
        if isinstance(audience.users, str):
            check_choice("group of users", audience.users, USER_GROUPS)
            ratings.check_threshold()
        elif split_rule.split != "time" and "test_users" not in keywords and not split_rule.fits(ratings):
            split_rule = replace(split_rule, test_users=0)  # the listed users are the test
        split = cls._by_time if split_rule.split == "time" else cls._by_user
        return replace(split(ratings, split_rule, rules, audience.users, is_new), disguise=disguise)

    @classmethod
    def _by_user(
        cls, ratings: Ratings, rule: SplitRule, rules: Rules, users: Any, is_new: np.ndarray
    ) -> Scenario:
        if isinstance(users, str):
            group, split = users, rule.apply(ratings, rules.slate_size)
            is_eligible = ratings.without_items(is_new).user_counts >= _fewest_ratings(rule, is_new)
            rows = _group_rows(group, split, is_eligible, rule)
        else:
            group, rows = "listed", _listed_rows(users, ratings)
            split = rule.apply(ratings, rules.slate_size)
            split = split._replace(train=np.setdiff1d(split.train, rows))
        rules.check_catalogue(ratings.n_items)
        if rules.n_revealed and group in TRAINING_GROUPS:  # one with nothing left to find can teach nothing
            has_more = ratings.without_items(is_new).user_counts[rows] > rules.n_revealed
            rows = rows[has_more] if has_more.any() else rows
        return cls(ratings, rule, split, group, rows, rules, is_new)

    @classmethod
    def _by_time(
        cls, ratings: Ratings, rule: SplitRule, rules: Rules, users: Any, withheld: np.ndarray
    ) -> Scenario:
        timeline = Timeline.of(ratings, rule)
        timeline = played = replace(timeline, past=timeline.past.without_items(withheld))
        split = timeline.split(rule)
        group = users if isinstance(users, str) else "listed"
        if group == "listed":
            rows = _listed_rows(users, ratings)
        elif group in TRAINING_GROUPS:
            played = Timeline.within(timeline.past)
            rows = played.eligible(max(rules.n_revealed + 1, 1 if group == "train" else rule.min_ratings))
        else:
            rows = getattr(split, group)
        if not len(rows):
            raise InputError(
                f"There are no {group} users. Lower min_ratings, or hold out other numbers of users."
            )
        if rules.offer_again is None:
            rules = replace(rules, offer_again=offers_again(timeline.past))
        rules.check_catalogue(ratings.n_items)
        is_new = timeline.past.item_counts == 0
        return cls(ratings, rule, split, group, rows, rules, is_new, timeline=timeline, played=played)

    @property
    def source(self) -> Ratings:
        """The ratings with the data's own items, as results have them."""
        return self.disguise.source if self.disguise else self.ratings

    def as_in_source(self, actions: np.ndarray) -> np.ndarray:
        """Actions as places in the source's catalogue. -1 stays."""
        if self.disguise is None:
            return actions
        return np.where(actions < 0, -1, self.disguise.order[actions]).astype(actions.dtype)

    @property
    def user_ids(self) -> np.ndarray:
        return self.ratings.user_ids[self.users]

    @property
    def is_training(self) -> bool:
        """Whether its users are ones that agents may learn from."""
        return self.group in TRAINING_GROUPS

    @property
    def fewest_ratings(self) -> int:
        rule = self.split_rule
        return rule.min_ratings if self.timeline else _fewest_ratings(rule, self.new_items)

    @property
    def n_eligible(self) -> int:
        rule = self.split_rule
        return len(self.timeline.eligible(rule.min_ratings) if self.timeline else rule.eligible(self.ratings))

    def training(self) -> Ratings:
        """All the ratings that agents may learn from."""
        if self.timeline:
            return self.timeline.past.of_users(self.split.train)
        ratings = self.ratings.of_users(self.split.train).without_items(self.new_items)
        return ratings if ratings.user_counts.all() else ratings.of_users(np.flatnonzero(ratings.user_counts))

    def answering(self) -> tuple[Ratings, np.ndarray]:
        """The ratings that the ground truth may use, and the rows of `users` in them."""
        if self.played:
            return self.played.later, self.users
        ratings = self.ratings.without_items(self.new_items) if self.is_training else self.ratings
        if not self.rules.truth.pools_users or self.group in ("test", "listed"):
            return ratings, self.users
        visible = np.union1d(self.split.train, self.users)
        return ratings.of_users(visible), np.searchsorted(visible, self.users)


def _with_time_defaults(keywords: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in keywords.items() if value is not None}
    if keywords.get("split") == "time":
        return keywords | DEFAULTS | given
    if timed := given.keys() & {"cut", "until", "offer_again"}:
        raise InputError(
            f"Only a split by time takes {listing(sorted(timed))}.", Remedy("To use one", split="time")
        )
    return keywords


def _new_items(new_items: Any, ratings: Ratings, seed: int) -> np.ndarray:
    is_new = np.zeros(ratings.n_items, bool)
    if isinstance(new_items, Iterable) and not isinstance(new_items, str):
        found = positions(ratings.catalogue.index, ids := list(new_items))
        if (found < 0).any():
            raise InputError(f"new_items lists {ids[int(found.argmin())]!r}, which is not in {ratings.name}.")
        is_new[found] = True
    elif new_items != 0:
        check_number("new_items, unless it lists ids,", new_items, 0, 1)
        is_new[np.random.RandomState(seed).permutation(len(is_new))[: int(new_items * len(is_new))]] = True
    if is_new.all():
        raise InputError("new_items leaves no item with ratings to learn from. Lower it.")
    return is_new


def _fewest_ratings(rule: SplitRule, is_new: np.ndarray) -> int:
    """What makes a training user eligible, counting old items only, so that the withheld play no part."""
    return round(rule.min_ratings * (1 - is_new.mean()))


def _group_rows(group: str, split: Split, is_eligible: np.ndarray, rule: SplitRule) -> np.ndarray:
    spare = split.train[is_eligible[split.train]]
    rows = spare if group == "train-eligible" else getattr(split, group)
    if len(rows):
        return rows
    if group == "test":
        raise InputError("There are no test users. Set test_users above 0.")
    if len(spare):
        raise InputError(f"There are no validation users. Set validation_users, to {len(spare)} at most.")
    raise InputError(
        f"There are no {group} users: all with {rule.min_ratings} ratings or more are held out. "
        "Lower min_ratings or test_users."
    )


def _listed_rows(users: Any, ratings: Ratings) -> np.ndarray:
    ids = list(users) if isinstance(users, Iterable) else []
    if not ids:
        raise InputError(f"users must be a list of ids or one of {listing(USER_GROUPS)}, not {users!r}.")
    rows = positions(ratings.user_index, ids)
    if (rows < 0).any():
        raise InputError(
            f"Unknown user {ids[int(np.argmin(rows))]!r}. "
            f"{ratings.name} has users {listing(ratings.user_ids, 5)}."
        )
    if len(set(rows.tolist())) < len(rows):
        raise InputError("users lists the same user twice. List each once.")
    return rows
