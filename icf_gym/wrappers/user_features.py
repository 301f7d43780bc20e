"""The present user's features, as part of the observation."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from icf_gym.data.features import columns_of
from icf_gym.envs.base import cores_of
from icf_gym.errors import InputError
from icf_gym.models.feature_code import FeatureCode
from icf_gym.wrappers.base import MaskedWrapper, PerUserWrapper, with_slots


class VectorUserFeatures(PerUserWrapper):
    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        self._code = _code_for(env)
        self._coded = self._code({}, self.num_envs)
        self.single_observation_space = with_slots(env.single_observation_space, *self._code.bounds())  # type: ignore[arg-type]
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def restart(self, envs: np.ndarray, info: dict[str, Any]) -> None:
        columns = {name: column[envs] for name, column in info["user_features"].items()}
        self._coded[envs] = self._code(columns, int(envs.sum()))

    def take(self, info: dict[str, Any]) -> None:
        """No answer changes a feature."""

    def observe(self, observations: Any) -> np.ndarray:
        return np.hstack([observations, self._coded])


class UserFeatures(MaskedWrapper):
    """Adds the user's features to the end of the observation, coded by what the training users' are like.

    A category becomes centred flags, a number its standard score, and an embedding up to 32 principal
    components. Text is left out.
    """

    vector_form = VectorUserFeatures

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._code = _code_for(env)
        self.observation_space = with_slots(env.observation_space, *self._code.bounds())  # type: ignore[arg-type]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self._coded = self._code(columns_of([info["user_features"]]), 1)[0]
        return np.append(observation, self._coded), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return np.append(observation, self._coded), *rest


def _code_for(env: Any) -> FeatureCode:
    training = cores_of(env, "UserFeatures")[0].task.ratings
    if not training.user_features.columns:
        raise InputError(f"{training.name} has no features of its users. Give a table as user_features.")
    return FeatureCode.of(training.user_features.of(training.user_ids).columns)
