"""The exposure model: having seen an item and rating it are two things, driven by one vector per user."""

from icf_gym.models.exposure.belief import ExposureBelief, FittedExposure
from icf_gym.models.exposure.features import ExposureWithFeatures
from icf_gym.models.exposure.model import Exposure

__all__ = ["Exposure", "ExposureBelief", "ExposureWithFeatures", "FittedExposure"]
