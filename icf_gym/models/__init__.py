"""Models of taste. Each is fitted to training users, and then gives batched beliefs about new ones."""

from copy import copy
from dataclasses import fields
from typing import Any

from icf_gym.errors import check_choice
from icf_gym.models.base import FittedModel as FittedModel
from icf_gym.models.base import Model as Model
from icf_gym.models.belief import Belief as Belief
from icf_gym.models.belief import GaussianBelief as GaussianBelief
from icf_gym.models.bound_search import BoundSearch as BoundSearch
from icf_gym.models.empirical import Empirical as Empirical
from icf_gym.models.exposure import Exposure as Exposure
from icf_gym.models.exposure import ExposureBelief as ExposureBelief
from icf_gym.models.exposure import ExposureWithFeatures as ExposureWithFeatures
from icf_gym.models.gaussians import Gaussians as Gaussians
from icf_gym.models.gaussians import times as times
from icf_gym.models.gibbs import GibbsPMF as GibbsPMF
from icf_gym.models.gibbs import UncertainItemsBelief as UncertainItemsBelief
from icf_gym.models.matchbox import Matchbox as Matchbox
from icf_gym.models.pmf import PMF as PMF
from icf_gym.models.pmf import FittedPMF as FittedPMF
from icf_gym.models.ranking import random_items as random_items
from icf_gym.models.ranking import random_slates as random_slates
from icf_gym.models.ranking import top_items as top_items
from icf_gym.models.sigmoid import solve_sigmoid as solve_sigmoid

MODELS: dict[str, type[Model]] = {
    model.stored_as: model for model in (PMF, GibbsPMF, Matchbox, Empirical, Exposure, ExposureWithFeatures)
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
        if hasattr(model, "__post_init__"):
            model.__post_init__()
    return model
