"""Models of taste. Each is fitted to training users, and then gives batched beliefs about new ones."""

from copy import copy
from dataclasses import fields
from typing import Any

from icf_gym.errors import check_choice
from icf_gym.models.base import FittedModel, Model
from icf_gym.models.belief import Belief, GaussianBelief
from icf_gym.models.bound_search import BoundSearch
from icf_gym.models.empirical import Empirical
from icf_gym.models.exposure import Exposure
from icf_gym.models.gaussians import Gaussians, times
from icf_gym.models.gibbs import GibbsPMF, UncertainItemsBelief
from icf_gym.models.matchbox import Matchbox
from icf_gym.models.pmf import PMF, FittedPMF
from icf_gym.models.ranking import random_items, random_slates, top_items

__all__ = [
    "PMF",
    "Belief",
    "BoundSearch",
    "Empirical",
    "Exposure",
    "FittedModel",
    "FittedPMF",
    "GaussianBelief",
    "Gaussians",
    "GibbsPMF",
    "Matchbox",
    "Model",
    "UncertainItemsBelief",
    "make_model",
    "random_items",
    "random_slates",
    "times",
    "top_items",
]

MODELS: dict[str, type[Model]] = {
    model.stored_as: model for model in (PMF, GibbsPMF, Matchbox, Empirical, Exposure)
}


def make_model(model: str | Model, **settings: Any) -> Model:
    """A model by name, or a given one, with some settings changed."""
    if not isinstance(model, Model):
        check_choice("model", model, MODELS)
        model = MODELS[model]()
    for name in settings:
        check_choice(f"{type(model).__name__} setting", name, [field.name for field in fields(model)])
    if settings:
        model = copy(model)  # dataclasses.replace would drop any attribute that isn't a field
        vars(model).update(settings)
        getattr(model, "__post_init__", lambda: None)()
    return model
