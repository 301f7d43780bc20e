"""Whether a Stable-Baselines3 model was trained on the observations that it is about to be given.

A saved model keeps its observation space and its last observations, but not its wrappers or `VecNormalize`.
So those observations are held against what the environment made. Where that settles nothing, we ask.
"""

from typing import Any

import numpy as np

from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.observations import OBSERVATIONS, UNRATED
from icf_gym.envs.origin import origin_of
from icf_gym.errors import InputError
from icf_gym.wrappers.base import alters_nothing, layers_of

_PROBED_STEPS = 8


class TrainingInputs:
    def __init__(self, model: Any) -> None:
        self.origin: dict[str, Any] = dict(origin_of(model.observation_space) or {})
        self.shape = model.observation_space.shape
        self.width = self.origin.get("width") or int(np.prod(self.shape or 1))
        self.made = self.origin.get("latest", np.zeros(self.width)).flatten()[: self.width]
        """The first environment's observation, as it stood when the model was saved or given to us."""
        normaliser, env = model.get_vec_normalize_env(), model.get_env()
        self.last = model._last_obs
        """What the model saw last, before any `VecNormalize` that it still has. None if that is unknown."""
        if normaliser and self.last is not None:
            self.last = normaliser.get_original_obs()
        self.lost_original = None if normaliser else model._last_original_obs
        """For a model without a `VecNormalize`, the observations that it kept as if it had one."""
        self.is_on_policy = hasattr(model, "rollout_buffer")
        inner = getattr(env and env.unwrapped, "envs", ())
        is_plain = bool(inner) and all(alters_nothing(layer) for one in inner for layer in layers_of(one))
        self.is_unaltered = not model.num_timesteps or is_plain or self.origin.get("unaltered", False)
        """Whether nothing beneath any `VecNormalize` can have changed what it learned from."""

    def kind(self, maker: EnvMaker) -> str | None:
        """The environment's `observation` keyword that it needs, if that is another."""
        rules, n_items = maker.scenario.rules, maker.scenario.ratings.n_items
        kind = self.origin.get("observation")
        if kind is None:
            shapes = {(rules.encoding(n_items, k).width,): k for k in (*OBSERVATIONS, rules.observation)}
            kind = shapes.get(self.shape)
        return kind if kind in OBSERVATIONS and kind != rules.observation else None

    def check(self, maker: EnvMaker, declared: bool) -> None:
        """Refuse a model that would be played on other inputs, unless its wrappers are `declared`."""
        if self._lost_its_normaliser(maker):
            raise InputError(
                "It was trained under VecNormalize, which isn't saved with a model. Load that too: "
                "model = PPO.load(path, env=VecNormalize.load(statistics_path, envs))."
            )
        if declared or self._saw_what_was_made(maker) or _alters_observations(maker):
            return
        raise InputError(
            "It may have been trained under a wrapper that changes observations, and a model doesn't keep "
            "its wrappers. Pass icf_gym.Policy(model, wrappers=[...]) with those, or wrappers=[] for none."
        )

    def _lost_its_normaliser(self, maker: EnvMaker) -> bool:
        if self.lost_original is None:
            return False
        if self.last is None or self.is_on_policy:
            return self.is_on_policy and not self._could_be_made(self.last, maker)  # else only rewards were
        # An off-policy model keeps its previous observations there even without a VecNormalize.
        return self._could_be_made(self.lost_original, maker) and not self._could_be_made(self.last, maker)

    def _saw_what_was_made(self, maker: EnvMaker) -> bool:
        if self.last is None:
            return self.is_unaltered
        if not self._could_be_made(self.last, maker):
            return False
        if self.is_unaltered:
            return True
        # If the environment has since been reset, as evaluating does, only their form can be judged.
        # Many wrappers keep the zeros that an episode starts with, so those prove nothing.
        seen = self.last[:, : self.width]
        return np.array_equal(self.made, seen[0]) if self.made[-1] else bool(seen.any())

    def _could_be_made(self, observations: Any, maker: EnvMaker) -> bool:
        width = self.width
        if getattr(observations, "ndim", None) != 2 or observations.shape[1] < width:
            return False
        done = observations[:, width - 1]
        if not 0 <= done.min() <= done.max() <= 1:
            return False
        if "model" in self.origin:
            deviations = observations[:, width // 2 : width - 1]
            return bool(((deviations > 0) & (deviations < 1.001)).all())
        encoding = maker.example.unwrapped.episodes.encoding
        if encoding.width != width:
            return True  # the check of the shapes will say more
        codes = encoding.codes(observations)
        are_codes = (codes == 0) | (codes == UNRATED) | ((codes > 0.199) & (codes < 1.001))
        has_answers = (done > 0) | (maker.scenario.rules.warm_start > 0)
        is_as_expected = codes.any(axis=1) == has_answers
        if maker.scenario.timeline:  # a returning user starts with answers, and a new one doesn't
            is_as_expected |= done == 0
        return bool(are_codes.all() and is_as_expected.all())


def _alters_observations(maker: EnvMaker) -> bool:
    """Whether the run's own wrappers do. They are then taken to be those that the model was trained under."""
    env = maker.make()
    core: Any = env.unwrapped
    if all(map(alters_nothing, layers_of(env))):
        return False
    observation, _ = env.reset(seed=0)
    for step in range(_PROBED_STEPS):
        if not np.array_equal(observation, core.episodes.observations[0]):
            return True
        observation, _, *ended, _ = env.step(np.full(env.action_space.shape or (), step)[()])
        if any(ended):
            break
    return not np.array_equal(observation, core.episodes.observations[0])
