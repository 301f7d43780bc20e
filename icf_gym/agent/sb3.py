"""A trained Stable-Baselines3 model as an agent, with the masks applied for it."""

from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from icf_gym.agent.base import Agent
from icf_gym.agent.player import ObservingAgent, Player
from icf_gym.agent.sb3_inputs import TrainingInputs
from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.data.ids import id_array
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import METADATA_KEY, Provenance
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.models.ranking import top_items
from icf_gym.packing import unpack
from icf_gym.wrappers.base import layers_of
from icf_gym.wrappers.belief_features import BeliefFeatures


class SB3Model(Player):
    """It keeps the model's network, and none of the training environment."""

    def __init__(self, model: Any, wrappers: Any) -> None:
        if not (hasattr(model.policy, "q_net") or hasattr(model.policy, "action_dist")):
            raise InputError(
                "It has no plain logits or Q-values. Wrap it in a function (observation, info) -> action."
            )
        self.name, self._wrappers = type(model).__name__, wrappers
        self._network, self._actions = model.policy, model.action_space
        self._inputs = TrainingInputs(model)
        self._normaliser = deepcopy(model.get_vec_normalize_env())
        noted = [*self._inputs.origin.get("trained_on", ()), *getattr(model, METADATA_KEY, ())]
        self._provenances = list(map(Provenance.from_json, noted))
        latest = [episode["user"] for episode in model.ep_info_buffer or () if "user" in episode]
        if noted and latest and not hasattr(model, METADATA_KEY):  # saved by a release that noted less
            self._provenances.append(
                replace(self._provenances[0], data="its latest episodes", users=id_array(latest))
            )
        env = model.get_env()
        if model.num_timesteps and env and env.has_attr("scenario"):
            self._provenances += map(Provenance.served_by, env.get_attr("scenario"))

    def provenances(self) -> list[Provenance]:
        return self._provenances

    def check(self, maker: EnvMaker) -> None:
        if self._actions != (actions := maker.make().action_space):
            raise InputError(
                f"Its actions are {self._actions}, but this environment's are {actions}. "
                "Use the data set and slate_size it was trained with."
            )
        self._needs(maker)

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        return SB3Agent(self._network, self._normaliser, self._needs(maker))

    def _needs(self, maker: EnvMaker) -> EnvNeeds:
        """What gives it the observations that it was trained on."""
        inputs, wrappers = self._inputs, self._wrappers
        kind = inputs.kind(maker)
        maker = maker.with_keywords(observation=kind) if kind else maker
        inputs.check(maker, declared=wrappers is not None)
        wrappers = wrappers or ()
        layers = layers_of(maker.under(wrappers).make())
        if "model" in inputs.origin and not any(isinstance(layer, BeliefFeatures) for layer in layers):
            fitted = unpack(inputs.origin["model"], inputs.origin["arrays"])
            wrappers = (partial(BeliefFeatures, model=fitted), *wrappers)
        env = maker.under(wrappers).make()
        if env.observation_space.shape != inputs.shape:
            raise InputError(
                f"Its observations have shape {inputs.shape}, but this environment's "
                f"have {env.observation_space.shape}. Use the keywords it was trained with, and pass "
                "icf_gym.Policy(model, wrappers=[...]) with any wrappers it was trained under."
            )
        return EnvNeeds(observations=True, wrappers=wrappers, observation=kind)


class SB3Agent(ObservingAgent):
    """Takes the best allowed item by the network's logits or Q-values, one slate position after another."""

    def __init__(self, network: Any, normaliser: Any, needs: EnvNeeds) -> None:
        self._network, self._normaliser, self.env_needs = network, normaliser, needs

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        self._network.set_training_mode(False)
        self._memory: Any = None

    def __deepcopy__(self, memo: dict[int, Any]) -> SB3Agent:
        return copy(self)  # playing never changes the network

    def on_turn(self, turn: Turn) -> np.ndarray:
        allowed, slate = turn.allowed.copy(), []
        for scores in self._scores(turn.observations, len(allowed)):
            slate.append(top_items(scores.cpu().numpy().copy(), allowed, 1, np.zeros(allowed.shape[1])))
            np.put_along_axis(allowed, slate[-1], False, axis=1)
        return np.hstack(slate)

    @torch.no_grad()
    def _scores(self, observations: Any, n_users: int) -> list[torch.Tensor]:
        network = self._network
        if self._normaliser:
            observations = self._normaliser.normalize_obs(observations)
        inputs = network.obs_to_tensor(observations)[0]
        if hasattr(network, "q_net"):
            return [network.q_net(inputs)]
        if hasattr(network, "lstm_actor"):
            layers, _, width = network.lstm_hidden_state_shape
            memory = self._memory or (torch.zeros(layers, n_users, width, device=network.device),) * 2
            starts = torch.zeros(n_users, device=network.device)
            choice, self._memory = network.get_distribution(inputs, memory, starts)
        else:
            choice = network.get_distribution(inputs)
        positions = getattr(choice, "distributions", None) or choice.distribution
        return [position.logits for position in (positions if isinstance(positions, list) else [positions])]
