"""Taste drift (ICF 4.5). The rules are in the ground truth; these wrappers only swap it in."""

from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from icf_gym.envs.base import METADATA, EnvBase
from icf_gym.envs.single import RecommendationEnv
from icf_gym.envs.truth import TwoPeriods
from icf_gym.envs.vector import RecommendationVectorEnv
from icf_gym.errors import InputError


class TasteDrift(gym.Wrapper, RecordConstructorArgs):
    """The earlier half of a user's ratings answers up to `switch_step`, and the later half after it.

    `switch_step` defaults to half the horizon. Given a vector environment, this makes a `VectorTasteDrift`.
    """

    def __new__(cls, env: Any = None, switch_step: int | None = None) -> Any:
        return VectorTasteDrift(env, switch_step) if isinstance(env, VectorEnv) else super().__new__(cls)

    def __init__(self, env: gym.Env, switch_step: int | None = None) -> None:
        RecordConstructorArgs.__init__(self, switch_step=switch_step)
        gym.Wrapper.__init__(self, env)
        _swap_truth(env, switch_step)


class VectorTasteDrift(VectorWrapper):
    """`TasteDrift` for the native vector environment, `SyncVectorEnv` and `AsyncVectorEnv`."""

    def __init__(self, env: VectorEnv, switch_step: int | None = None) -> None:
        super().__init__(env)
        _swap_truth(env, switch_step)

    def action_masks(self) -> Any:
        return self.unwrapped.action_masks()  # type: ignore[attr-defined]


def _swap_truth(env: Any, switch_step: int | None) -> None:
    base, truth = env.unwrapped, TwoPeriods(switch_step)
    if isinstance(base, EnvBase):
        base.set_ground_truth(truth)
    elif hasattr(base, "call"):
        base.call("set_ground_truth", truth)
    else:
        raise InputError(f"TasteDrift needs an icf-gym environment such as ICF-MovieLens-v0, not {base}.")


def make_drifting(switch_step: int | None = None, **keywords: Any) -> gym.Env:
    return TasteDrift(RecommendationEnv(**keywords), switch_step)


def make_drifting_vec(switch_step: int | None = None, **keywords: Any) -> VectorEnv:
    return VectorTasteDrift(RecommendationVectorEnv(**keywords), switch_step)


make_drifting.metadata = METADATA  # type: ignore[attr-defined]  # gym.make reads the render modes here
