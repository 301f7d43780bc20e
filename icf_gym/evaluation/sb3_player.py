"""Plays a trained Stable-Baselines3 model, with the masks applied for it."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete, MultiDiscrete

from icf_gym.data.scale import Feedback
from icf_gym.envs.observations import OBSERVATIONS
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.scenario import Scenario
from icf_gym.errors import InputError
from icf_gym.evaluation.policy import Observer
from icf_gym.evaluation.ranking import top_items
from icf_gym.wrappers.belief_features import UserFeatures, source_of


class SB3Player(Observer):
    """Takes the best unshown item by the model's logits or Q-values, one slate position after another."""

    def __init__(self, model: Any, scenario: Scenario) -> None:
        rules, n_items = scenario.rules, scenario.ratings.n_items
        actions = Discrete(n_items) if rules.slate_size == 1 else MultiDiscrete([n_items] * rules.slate_size)
        if model.action_space != actions:
            raise InputError(
                f"Its actions are {model.action_space}, but this environment's are {actions}. "
                "Use the data set and slate_size it was trained with."
            )
        if not (hasattr(model.policy, "q_net") or hasattr(model.policy, "action_dist")) or _is_recurrent(
            model
        ):
            raise InputError(
                "It has no plain logits or Q-values. Wrap it in a function (observation, info) -> action."
            )
        self._network, self._horizon = model.policy, rules.horizon
        self._normaliser = deepcopy(model.get_vec_normalize_env())
        self._fitted, self.features_trained_on = source_of(model.observation_space)
        self.observation = "history" if self._fitted else _observation_of(model, scenario)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        self._features = UserFeatures(self._fitted, n_users, self._horizon) if self._fitted else None
        self._network.set_training_mode(False)

    def act(self, allowed: np.ndarray) -> np.ndarray:
        allowed, slate = allowed.copy(), []
        for scores in self._scores():
            slate.append(top_items(scores.cpu().numpy().copy(), allowed, 1, np.zeros(allowed.shape[1])))
            np.put_along_axis(allowed, slate[-1], False, axis=1)
        return np.hstack(slate)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._features:
            self._features.update(items, feedback, np.ones(items.shape, bool))

    @torch.no_grad()
    def _scores(self) -> list[torch.Tensor]:
        observations = self._features.observations() if self._features else self.observations
        if self._normaliser:
            observations = self._normaliser.normalize_obs(observations)
        inputs = self._network.obs_to_tensor(observations)[0]
        if hasattr(self._network, "q_net"):
            return [self._network.q_net(inputs)]
        choice = self._network.get_distribution(inputs)
        positions = getattr(choice, "distributions", None) or choice.distribution
        return [position.logits for position in (positions if isinstance(positions, list) else [positions])]


def played_with(model: Any) -> Provenance | None:
    """The users of the environment that a model has learned in, if it still has that."""
    env = model.get_env()
    if not (model.num_timesteps and env and env.has_attr("scenario")):
        return None
    scenario = env.get_attr("scenario", 0)[0]
    whom = f"the {scenario.group} users of its own environment"
    return Provenance(whom, "", scenario.ratings.catalogue.fingerprint, scenario.user_ids.tolist())


def _is_recurrent(model: Any) -> bool:
    return hasattr(model.policy, "lstm_actor")


def _observation_of(model: Any, scenario: Scenario) -> str:
    rules = scenario.rules
    n_items, n_shown = scenario.ratings.n_items, rules.horizon * rules.slate_size
    shapes = {name: layout(n_items, n_shown).space().shape for name, layout in OBSERVATIONS.items()}
    for name in (rules.observation, *shapes):
        if shapes[name] == model.observation_space.shape:
            return name
    raise InputError(
        f"Its observations have shape {model.observation_space.shape}, but this environment's have {shapes}. "
        "Use the keywords it was trained with. If it was trained under another wrapper, "
        "pass a function (observation, info) -> action that applies it."
    )
