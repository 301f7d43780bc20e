"""Observations that summarise the user: a belief's features in place of the raw answers."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from icf_gym.data.scale import Feedback, Scale
from icf_gym.envs.base import EnvBase
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.models import FittedModel, GaussianBelief, Model, make_model
from icf_gym.packing import pack, unpack

_BOUND = 100.0


class UserFeatures:
    """Each user's posterior mean and deviations, in units of the prior's, then the share of steps."""

    def __init__(self, fitted: FittedModel, n_users: int, horizon: int) -> None:
        belief = fitted.belief(n_users)
        if not isinstance(belief, GaussianBelief):
            raise InputError(
                "Belief features need a model with a GaussianBelief, such as 'empirical' or 'pmf'."
            )
        self.belief, self._horizon = belief, horizon
        self._prior = belief.users.copies(0, 1)
        self.unit = np.sqrt(self._prior.variance[0])
        self._steps = np.zeros((n_users, 1), np.float32)

    def space(self) -> Box:
        return Box(-_BOUND, _BOUND, (2 * len(self.unit) + 1,), np.float32)

    def update(self, items: np.ndarray, feedback: Feedback, fresh: np.ndarray) -> None:
        """Take in users x slate answers. Those that aren't `fresh` reveal nothing."""
        users = self.belief.users
        for position in range(items.shape[1]):
            stale = np.flatnonzero(~fresh[:, position])
            kept = users.mean[stale], users.root[stale]
            column = slice(position, position + 1)
            self.belief.update(items[:, column], Feedback(*(part[:, column] for part in feedback)))
            users.mean[stale], users.root[stale] = kept
        self._steps += 1

    def restart(self, users: np.ndarray) -> None:
        self.belief.users.mean[users], self.belief.users.root[users] = self._prior.mean, self._prior.root
        self._steps[users] = 0

    def observations(self) -> np.ndarray:
        users = self.belief.users
        parts = [users.mean / self.unit, np.sqrt(users.variance) / self.unit, self._steps / self._horizon]
        return np.concatenate(parts, axis=1).clip(-_BOUND, _BOUND)


class BeliefFeatures(gym.Wrapper, RecordConstructorArgs):
    """Observe the mean and spread of the user's vector under `model`, fitted on training users only.

    Given the native vector environment, this makes a `VectorBeliefFeatures`.
    """

    def __new__(cls, env: Any = None, model: str | Model = "empirical") -> Any:
        return VectorBeliefFeatures(env, model) if isinstance(env, VectorEnv) else super().__new__(cls)

    def __init__(self, env: gym.Env, model: str | Model = "empirical") -> None:
        RecordConstructorArgs.__init__(self, model=model)
        gym.Wrapper.__init__(self, env)
        self._features, self.observation_space, self._scale = _set_up(_task_of(env), model, 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._features.restart(np.array([0]))
        return self._features.observations()[0], info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        _, reward, terminated, truncated, info = self.env.step(action)
        self._features.update(*_answers(action, info, self._scale, 1))
        return self._features.observations()[0], reward, terminated, truncated, info


class VectorBeliefFeatures(VectorWrapper):
    """`BeliefFeatures` for the native vector environment. `task` is what to fit on, if not its own."""

    def __init__(self, env: VectorEnv, model: str | Model = "empirical", task: Task | None = None) -> None:
        super().__init__(env)
        self._features, space, self._scale = _set_up(task or _task_of(env), model, env.num_envs)
        self.single_observation_space, self.observation_space = space, batch_space(space, env.num_envs)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._features.restart(info["_user"])
        self._ended &= ~info["_user"]
        return self._features.observations(), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        _, rewards, terminated, truncated, info = self.env.step(actions)
        answers = info
        if "final_info" in info:
            final = info["final_info"]
            answers = {key: final[key] + info.get(key, False) for key in ("rating", "rated", "repeated")}
        if "rating" in answers:
            self._features.update(*_answers(actions, answers, self._scale, self.num_envs))
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            self._ended = terminated
            for seat, last in zip(np.flatnonzero(terminated), self._last(terminated), strict=True):
                info["final_obs"][seat] = last
        self._features.restart(self._ended)
        self._ended = terminated.copy()
        return self._features.observations(), rewards, terminated, truncated, info

    def _last(self, terminated: np.ndarray) -> Any:
        return self._features.observations()[terminated] if terminated.any() else ()


def source_of(space: gym.Space[Any]) -> tuple[FittedModel | None, Provenance | None]:
    """The model behind a space of belief features, and whom it was fitted on."""
    if not hasattr(space, "icf_gym_belief"):
        return None, None
    stored = space.icf_gym_belief
    return unpack(stored["model"], stored["arrays"], (FittedModel,)), Provenance(**stored["trained_on"])


def _set_up(task: Task, model: str | Model, n_users: int) -> tuple[UserFeatures, Box, Scale]:
    fitted = task.fit(make_model(model))
    features = UserFeatures(fitted, n_users, task.horizon)
    space = features.space()
    # Learners save their observation space, so a model trained on these features carries what makes them.
    tree, arrays = pack(fitted, (FittedModel,))
    source = {"version": 1, "model": tree, "arrays": arrays, "trained_on": vars(Provenance.of(task.ratings))}
    space.icf_gym_belief = source  # type: ignore[attr-defined]
    return features, space, task.ratings.scale


def _task_of(env: Any) -> Task:
    if not isinstance(env.unwrapped, EnvBase):
        raise InputError(
            "BeliefFeatures needs an icf-gym environment, single or native vector. "
            "For SyncVectorEnv or AsyncVectorEnv, pass wrappers=[BeliefFeatures] to gym.make_vec."
        )
    return env.unwrapped.task


def _answers(
    actions: Any, info: dict[str, Any], scale: Scale, n: int
) -> tuple[np.ndarray, Feedback, np.ndarray]:
    items, rating, rated, repeated = (
        np.reshape(part, (n, -1)) for part in (actions, info["rating"], info["rated"], info["repeated"])
    )
    return items, scale.feedback(rating, rated), ~repeated
