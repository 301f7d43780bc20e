"""Taste drift (ICF 4.5). The rules are in the `Drift` truth, laid over the one beneath."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from icf_gym.envs.base import METADATA, cores_of
from icf_gym.envs.single import RecommendationEnv
from icf_gym.envs.truth import Drift
from icf_gym.envs.vector import RecommendationVectorEnv
from icf_gym.wrappers.base import MaskedVectorWrapper, MaskedWrapper


class VectorTasteDrift(MaskedVectorWrapper):
    """`TasteDrift` for the native vector environment, `SyncVectorEnv` and `AsyncVectorEnv`."""

    def __init__(self, env: VectorEnv, switch_step: int | None = None) -> None:
        super().__init__(env)
        _add_drift(env, switch_step)


class TasteDrift(MaskedWrapper):
    """The earlier half of a user's ratings answers up to `switch_step`, and the later half after it.

    `switch_step` defaults to half the horizon. Given a vector environment, this makes a `VectorTasteDrift`.
    """

    vector_form = VectorTasteDrift

    def __init__(self, env: gym.Env, switch_step: int | None = None) -> None:
        super().__init__(env, switch_step=switch_step)
        _add_drift(env, switch_step)


def _add_drift(env: Any, switch_step: int | None) -> None:
    if hasattr(base := env.unwrapped, "call"):
        base.call("set_ground_truth", Drift.over(base.get_attr("truth")[0], switch_step))
    else:
        (core,) = cores_of(env, "TasteDrift")
        core.set_ground_truth(Drift.over(core.truth, switch_step))


def make_drifting(switch_step: int | None = None, **keywords: Any) -> gym.Env:
    return TasteDrift(RecommendationEnv(**keywords), switch_step)


def make_drifting_vec(switch_step: int | None = None, **keywords: Any) -> VectorEnv:
    return VectorTasteDrift(RecommendationVectorEnv(**keywords), switch_step)


make_drifting.metadata = METADATA  # type: ignore[attr-defined]  # gym.make reads the render modes here
