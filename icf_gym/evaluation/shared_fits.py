"""Lets comparisons that follow one another fit a model once, where its data and seed are the same."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from icf_gym.envs.task import Task
from icf_gym.models import Model

_kept: ContextVar[dict[Hashable, Any]] = ContextVar("fits")


@contextmanager
def sharing_fits() -> Iterator[None]:
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def kept_fits() -> dict[Hashable, Any] | None:
    """The fits of the present `sharing_fits` block, by `fit_key`; or None outside one."""
    return _kept.get(None)


def fit_key(task: Task, model: Model) -> Hashable:
    """All that the fit of one of our models depends on. The ratings' fingerprint alone is too little."""
    ratings = task.ratings
    return (
        model.suited_to(task.min_ratings).key(),
        task.seed,
        ratings.fingerprint,
        ratings.events.fingerprint,
        ratings.catalogue.titles,
        ratings.user_features.fingerprint,
        ratings.item_features.fingerprint,
    )
