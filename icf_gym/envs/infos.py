"""What `info` holds, and its batched form, where `_key` marks the environments that have `key`."""

from typing import Any

import numpy as np

NO_ANSWER = {"item": -1, "rating": 0.0, "rated": False, "repeated": False}
"""What a reset has in place of a step's answer, since some libraries need the same keys from both."""


def no_answers(shape: tuple[int, ...]) -> dict[str, Any]:
    return {key: np.full(shape, blank) for key, blank in NO_ANSWER.items()} if shape else dict(NO_ANSWER)


def marked(info: dict[str, np.ndarray], present: np.ndarray) -> dict[str, Any]:
    return info | {"_" + key: present.copy() for key in info}


def only(info: dict[str, Any], envs: np.ndarray) -> dict[str, Any]:
    """A batched info with the other environments' entries blank and unmarked."""
    kept: dict[str, Any] = {}
    for key, values in info.items():
        if isinstance(values, dict):
            kept[key] = only(values, envs)
        else:
            kept[key] = values.copy()
            kept[key][~envs] = None if values.dtype == object else 0
    return kept


def overlaid(info: dict[str, Any], other: dict[str, Any], envs: np.ndarray) -> dict[str, Any]:
    """A batched info with these environments' entries taken from `other`."""
    combined = only(info, ~envs)
    for key, values in only(other, envs).items():
        if key not in combined:
            combined[key] = values
        elif isinstance(values, dict):
            combined[key] = overlaid(combined[key], values, envs)
        else:
            combined[key][envs] = values[envs]
    return combined


def final_entries(observations: np.ndarray, info: dict[str, Any], ended: np.ndarray) -> dict[str, Any]:
    """Where `AutoresetMode.SAME_STEP` keeps the last step of the episodes that have ended."""
    final_observations = np.full(len(ended), None, object)
    for env in np.flatnonzero(ended):
        final_observations[env] = observations[env].copy()
    return marked({"final_obs": final_observations, "final_info": only(info, ended)}, ended)  # type: ignore[dict-item]
