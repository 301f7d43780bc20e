"""Observations that summarise the user: a belief's features in place of the raw answers."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback, Scale
from icf_gym.envs import origin
from icf_gym.envs.base import cores_of
from icf_gym.envs.past import past_ratings
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.variants.warm_start import WARM_KEYS
from icf_gym.errors import InputError
from icf_gym.models import FittedModel, GaussianBelief, Model, make_model
from icf_gym.packing import pack
from icf_gym.wrappers.base import MaskedWrapper, PerUserWrapper, alters_nothing, layers_of, with_slots

_BOUND = 100.0


class BeliefSummary:
    """Each user's posterior mean and deviations, in units of the prior's, then the share of steps."""

    def __init__(self, fitted: FittedModel, n_users: int, horizon: int) -> None:
        belief = fitted.belief(n_users)
        if not isinstance(belief, GaussianBelief):
            raise InputError(
                "Belief features need a model with a GaussianBelief, such as 'empirical' or 'pmf'."
            )
        self.belief, self._fitted, self._horizon = belief, fitted, horizon
        self._prior = belief.users.copies(0, 1)
        self.unit = np.sqrt(self._prior.variance[0])
        self._steps = np.zeros((n_users, 1), np.float32)

    def space(self) -> Box:
        return Box(-_BOUND, _BOUND, (2 * len(self.unit) + 1,), np.float32)

    def update(self, items: np.ndarray, feedback: Feedback, fresh: np.ndarray) -> None:
        """Take in a step's users x slate answers. Those that aren't `fresh` reveal nothing."""
        self.learn(items, feedback, fresh)
        self._steps += 1

    def learn(self, items: np.ndarray, feedback: Feedback, fresh: np.ndarray) -> None:
        users = self.belief.users
        for position in range(items.shape[1]):
            stale = np.flatnonzero(~fresh[:, position])
            kept = users.mean[stale], users.root[stale]
            column = slice(position, position + 1)
            self.belief.update(items[:, column], Feedback(*(part[:, column] for part in feedback)))
            users.mean[stale], users.root[stale] = kept

    def restart(self, users: np.ndarray, past: Ratings | None = None) -> None:
        """Meet the users in this mask. Any `past` has a row for each of them."""
        start = self._prior
        if past is not None:
            recalled: Any = self._fitted.belief(past.n_users)
            recalled.recall(past)
            start = recalled.users
        self.belief.users.mean[users], self.belief.users.root[users] = start.mean, start.root
        self._steps[users] = 0

    def observations(self) -> np.ndarray:
        users = self.belief.users
        parts = [users.mean / self.unit, np.sqrt(users.variance) / self.unit, self._steps / self._horizon]
        return np.concatenate(parts, axis=1).clip(-_BOUND, _BOUND)


class VectorBeliefFeatures(PerUserWrapper):
    """`BeliefFeatures` for the native vector environment and `SyncVectorEnv`."""

    def __init__(self, env: VectorEnv, model: str | Model | FittedModel = "empirical") -> None:
        super().__init__(env)
        self._observer = _Observer(env, env.single_observation_space, model, env.num_envs)
        self.single_observation_space = self._observer.space
        self.observation_space = batch_space(self._observer.space, env.num_envs)

    def restart(self, envs: np.ndarray, info: dict[str, Any]) -> None:
        self._observer.restart(envs, info)

    def take(self, info: dict[str, Any]) -> None:
        self._observer.take(info)

    def observe(self, observations: np.ndarray) -> np.ndarray:
        if self.metadata["autoreset_mode"] is not gym.vector.AutoresetMode.SAME_STEP:
            self._observer.check(observations)
        return self._observer.observe(observations)

    def _step_and_reset(self, observations: Any, *others: Any) -> Any:
        self._observer.check(observations)
        return super()._step_and_reset(observations, *others)


class BeliefFeatures(MaskedWrapper):
    """Observe the mean and spread of the user's vector under `model`, fitted on training users only.

    A returning user's features start from their past. Slots that a wrapper beneath has appended are kept.
    Given a vector environment, this makes a `VectorBeliefFeatures`.
    """

    vector_form = VectorBeliefFeatures

    def __init__(self, env: gym.Env, model: str | Model | FittedModel = "empirical") -> None:
        super().__init__(env, model=model)
        self._observer = _Observer(env, env.observation_space, model, 1)
        self.observation_space = self._observer.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._observer.restart(np.ones(1, bool), info)
        return self._observer.observe(observation[None])[0], info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._observer.check(observation[None])
        self._observer.take(info)
        return self._observer.observe(observation[None])[0], reward, terminated, truncated, info


class _Observer:
    """What the single and the vector wrapper share."""

    def __init__(self, env: Any, beneath: gym.Space[Any], model: Any, n_users: int) -> None:
        self._cores = cores_of(env, "BeliefFeatures")
        core, self._n_users = self._cores[0], n_users
        self._scale, self._width = core.scenario.ratings.scale, core.episodes.encoding.width
        self._may_be_altered = not all(map(alters_nothing, layers_of(env)))
        if not isinstance(beneath, Box) or len(beneath.shape) != 1 or beneath.shape[0] < self._width:
            raise _altered()
        trained_on = [Provenance.served_by(core.scenario)]
        if not isinstance(model, FittedModel):
            model = core.task.fit(make_model(model))
            trained_on.append(Provenance.of(core.task.ratings))
        self.features = BeliefSummary(model, n_users, core.scenario.rules.horizon)
        self.space = with_slots(
            self.features.space(), beneath.low[self._width :], beneath.high[self._width :]
        )
        self._latest = self.features.observations()[0]
        # Learners save their observation space, so a model trained on these features carries what makes them.
        tree, arrays = pack(model)
        note = origin.Origin(
            version=origin.VERSION,
            observation="belief",
            trained_on=[vars(some) for some in trained_on],
            width=len(self._latest),
            latest=self._latest,
            model=tree,
            arrays=arrays,
        )
        origin.note_origin(self.space, note)

    def check(self, observations: np.ndarray) -> None:
        """The features come from the answers, so they would undo a wrapper that delays or hides those."""
        if self._may_be_altered:
            made = np.concatenate([core.episodes.observations for core in self._cores])
            if not np.array_equal(observations[:, : self._width], made):
                raise _altered()

    def restart(self, users: np.ndarray, info: dict[str, Any]) -> None:
        self.features.restart(users, past_in(info, users, self._cores[0].scenario.ratings))
        if WARM_KEYS[0] in info:
            items, rating, rated = (np.reshape(info[key], (self._n_users, -1)) for key in WARM_KEYS)
            self.features.learn(
                items, self._scale.feedback(rating, rated), np.broadcast_to(users[:, None], items.shape)
            )

    def take(self, info: dict[str, Any]) -> None:
        self.features.update(*answers_in(info, self._scale, self._n_users))

    def observe(self, observations: np.ndarray) -> np.ndarray:
        features = self.features.observations()
        self._latest[:] = features[0]
        return np.concatenate([features, observations[:, self._width :]], axis=1, dtype=np.float32)


def answers_in(info: dict[str, Any], scale: Scale, n_users: int) -> tuple[np.ndarray, Feedback, np.ndarray]:
    """A step's items, their answers and which reveal something, each users x slate."""
    items, rating, rated, repeated = (
        np.reshape(info[key], (n_users, -1)) for key in ("item", "rating", "rated", "repeated")
    )
    is_held_back = np.reshape(info.get("held_back", False), (-1, 1))
    return items, scale.feedback(rating, rated), ~(repeated | is_held_back)


def past_in(info: dict[str, Any], users: np.ndarray, like: Ratings) -> Ratings | None:
    """The pasts of the users in this mask, on the catalogue of `like`. None but in a split by time."""
    if "past" not in info or not users.any():
        return None
    pasts = info["past"]
    return past_ratings(list(pasts[users]) if isinstance(pasts, np.ndarray) else [pasts], like)


def _altered() -> InputError:
    return InputError(
        "A wrapper beneath BeliefFeatures changes the observations, which the features would ignore. "
        "Put that wrapper outside BeliefFeatures."
    )
