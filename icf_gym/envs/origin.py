"""Where observations come from, noted on their space. Stable-Baselines3 saves a model's spaces with it.

A note holds only plain values and arrays, so a saved model names none of our modules.
"""

from typing import Any, NotRequired, TypedDict

import numpy as np
from gymnasium import Space

from icf_gym.errors import InputError
from icf_gym.migrations import upgraded_tree

VERSION = 2


class Origin(TypedDict):
    version: int
    observation: str
    """"feedback", "history" or "belief"."""
    trained_on: list[dict[str, Any]]
    """The `Provenance` of the users served, and of any model behind the observations."""
    width: NotRequired[int]
    """How many slots are of that kind. A wrapper such as `Boredom` adds its own after them."""
    latest: NotRequired[np.ndarray]
    """The environments' present observations, end to end. Being live, it is saved as it stands."""
    unaltered: NotRequired[bool]
    """Whether the learner is known to have got the observations as they were made."""
    model: NotRequired[Any]
    arrays: NotRequired[dict[str, np.ndarray]]
    """With `model`, the packed model behind belief features."""


def note_origin(space: Any, origin: Origin) -> None:
    space.icf_gym_origin = origin


def origin_of(space: Space[Any]) -> Origin | None:
    if (first := getattr(space, "icf_gym_belief", None)) is not None:  # as version 1 noted belief features
        model, trained_on = upgraded_tree(first["model"]), [first["trained_on"]]
        return Origin(
            version=VERSION, observation="belief", trained_on=trained_on, model=model, arrays=first["arrays"]
        )
    origin = getattr(space, "icf_gym_origin", None)
    if origin is not None and origin["version"] > VERSION:
        raise InputError("This model was trained with a later release. Upgrade icf-gym.")
    return origin
