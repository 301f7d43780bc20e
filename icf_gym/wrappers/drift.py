"""Taste drift (ICF 4.5). The rules are in the `Drift` truth, laid over the one beneath."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from icf_gym.envs.base import METADATA, cores_of
from icf_gym.envs.handover import Handover
from icf_gym.envs.single import RecommendationEnv
from icf_gym.envs.truth import Drift
from icf_gym.envs.vector import RecommendationVectorEnv
from icf_gym.errors import check_choice
from icf_gym.keywords import WrapperKeywords
from icf_gym.wrappers.base import MaskedVectorWrapper, MaskedWrapper

_TRUTHS = {"later-taste": Drift.over, "another-user": Handover.over}


class VectorTasteDrift(MaskedVectorWrapper):
    """`TasteDrift` for the native vector environment, `SyncVectorEnv` and `AsyncVectorEnv`."""

    def __init__(self, env: VectorEnv, switch_step: int | None = None, to: str = WrapperKeywords.to) -> None:
        super().__init__(env)
        _add_drift(env, switch_step, to)


class TasteDrift(MaskedWrapper):
    """The earlier half of a user's ratings answers up to `switch_step`, and the later half after it.

    `switch_step` defaults to half the horizon. With `to="another-user"`, someone unlike the user takes over
    instead, by default at a step that is drawn for each user.
    Given a vector environment, this makes a `VectorTasteDrift`.
    """

    vector_form = VectorTasteDrift

    def __init__(self, env: gym.Env, switch_step: int | None = None, to: str = WrapperKeywords.to) -> None:
        super().__init__(env, switch_step=switch_step, to=to)
        _add_drift(env, switch_step, to)


def _add_drift(env: Any, switch_step: int | None, to: str) -> None:
    check_choice("thing to drift to", to, _TRUTHS)
    if hasattr(base := env.unwrapped, "call"):
        base.call("set_ground_truth", _TRUTHS[to](base.get_attr("truth")[0], switch_step))
    else:
        (core,) = cores_of(env, "TasteDrift")
        core.set_ground_truth(_TRUTHS[to](core.truth, switch_step))


def make_drifting(switch_step: int | None = None, to: str = WrapperKeywords.to, **keywords: Any) -> gym.Env:
    return TasteDrift(RecommendationEnv(**keywords), switch_step, to)


def make_drifting_vec(
    switch_step: int | None = None, to: str = WrapperKeywords.to, **keywords: Any
) -> VectorEnv:
    return VectorTasteDrift(RecommendationVectorEnv(**keywords), switch_step, to)


make_drifting.metadata = METADATA  # type: ignore[attr-defined]  # gym.make reads the render modes here
