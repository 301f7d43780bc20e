"""The features that come with a request, checked against those that the agent was fitted on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.data.ids import as_label
from icf_gym.errors import InputError, check_choice


def complete_features(given: Any, shapes: Mapping[str, list[int] | None]) -> dict[str, Any]:
    """One person's, as `info["user_features"]` would have them. `shapes` is `Terms.user_features`."""
    if not isinstance(given, Mapping):
        raise InputError(f"user_features must be a dict like {{'age': 30}}, not {given!r:.80}.")
    if given and not shapes:
        raise InputError("This agent was fitted without features of users. Give fit user_features too.")
    for name in given:
        check_choice("user feature", name, shapes)
    return {name: _checked(name, given.get(name), shape) for name, shape in shapes.items()}


def _checked(name: str, value: Any, shape: list[int] | None) -> Any:
    is_missing = pd.isna(value) is True
    if shape is None:
        return "" if is_missing else as_label(value).strip()
    if is_missing:
        return np.full(shape, np.nan)
    try:
        return np.array(value, float).reshape(shape)
    except TypeError, ValueError:
        wanted = f"a list of {shape[0]} numbers" if shape else "a number"
        raise InputError(f"The user feature {name!r} must be {wanted}, not {value!r:.80}.") from None
