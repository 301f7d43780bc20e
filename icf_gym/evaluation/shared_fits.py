"""Lets comparisons that follow one another fit a model once, where its data and seed are the same."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from icf_gym.envs.task import Task
from icf_gym.models import Model

kept_fits: ContextVar[dict[Hashable, bytes] | None] = ContextVar("kept_fits", default=None)
"""The pickled fits of the present `sharing_fits` block, by `fit_key`; or None outside one."""


@contextmanager
def sharing_fits() -> Iterator[None]:
    with kept_fits.set({}):
        yield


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
