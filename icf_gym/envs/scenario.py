"""An environment's keywords, resolved: the data, the split, which users it serves and by which rules."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Immutable
from icf_gym.data.ids import positions
from icf_gym.data.load import READING_KEYWORDS, load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.data.splits import Split, SplitRule
from icf_gym.envs.rules import Rules
from icf_gym.errors import InputError, check_choice, listing

USER_GROUPS = ("train", "train-eligible", "validation", "test")
_SPLIT_KEYWORDS = [field.name for field in fields(SplitRule)]
_RULE_KEYWORDS = [field.name for field in fields(Rules)]
KEYWORDS = ["dataset", "users", "hit_threshold", *READING_KEYWORDS, *_SPLIT_KEYWORDS, *_RULE_KEYWORDS]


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

    @classmethod
    def of(
        cls,
        dataset: Any = "ml-100k",
        users: str | Iterable[Any] = "train",
        hit_threshold: float | None = None,
        **keywords: Any,
    ) -> "Scenario":
        for keyword in keywords:
            check_choice("keyword", keyword, [*KEYWORDS, "render_mode"])
        rules = Rules.of(**{name: keywords[name] for name in _RULE_KEYWORDS if name in keywords})
        split_rule = SplitRule(**{name: keywords[name] for name in _SPLIT_KEYWORDS if name in keywords})
        ratings = load_ratings(dataset, **{name: keywords.get(name) for name in READING_KEYWORDS})
        ratings = ratings.with_hit_threshold(hit_threshold)

        if isinstance(users, str):
            check_choice("group of users", users, USER_GROUPS)
            group, split = users, split_rule.apply(ratings, rules.slate_size)
            rows = _group_rows(group, split, split_rule, ratings)
        else:
            group, rows = "listed", _listed_rows(users, ratings)
            if "test_users" not in keywords and not split_rule.fits(ratings):
                split_rule = replace(split_rule, test_users=0)  # the listed users are the test
            split = split_rule.apply(ratings, rules.slate_size)
            split = split._replace(train=np.setdiff1d(split.train, rows))
        rules.check_catalogue(ratings.n_items)
        return cls(ratings, split_rule, split, group, rows, rules)

    @property
    def user_ids(self) -> np.ndarray:
        return self.ratings.user_ids[self.users]

    def answering(self) -> tuple[Ratings, np.ndarray]:
        """The ratings that the ground truth may use, and the rows of `users` in them."""
        if not self.rules.truth.pools_users or self.group in ("test", "listed"):
            return self.ratings, self.users
        visible = np.union1d(self.split.train, self.users)
        return self.ratings.of_users(visible), np.searchsorted(visible, self.users)


def _group_rows(group: str, split: Split, rule: SplitRule, ratings: Ratings) -> np.ndarray:
    spare = split.train[ratings.user_counts[split.train] >= rule.min_ratings]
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
