"""Functions, Stable-Baselines3 models and fitted agents, which come already trained."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import xxhash

from icf_gym.agent.base import Agent, provenance_of, rules_of, set_provenance
from icf_gym.agent.player import AgentPlayer, ObservingAgent, Player
from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.agent.wrapper import AgentWrapper
from icf_gym.envs.maker import EnvMaker, Wrappers, checked_wrappers
from icf_gym.envs.provenance import METADATA_KEY, Provenance
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.identity import declared, describe, differences, is_ours, plain_attributes
from icf_gym.pickling import copy_of

_UNDECLARED: Any = "the default split"
_REMEDY = (
    "Train it on this split and pass icf_gym.Policy(model, trained_on=task), with the task of the "
    "environment it was trained in. For a rule that learned nothing, pass trained_on=None."
)


class Policy(Player):
    """Something trained elsewhere, with what `compare` can't find out about it.

    Args:
        policy: A function `(observation, info) -> action`, a Stable-Baselines3 model or a fitted `Agent`.
        trained_on: The `Task` it learned from, a data set from `collect`, a list of those, or None if it
            learned nothing. Agents and models know this themselves, and it can't overrule them. Otherwise,
            left out, it is the default cold-start split.
        wrappers: The observation wrappers that it was trained under, beyond those of the task.
        reset: Called with no arguments before each new user, for a function that keeps state.
        version: Lets `compare(out=...)` reuse its runs. Change it whenever the policy changes.
    """

    def __init__(
        self,
        policy: Any,
        trained_on: Any = _UNDECLARED,
        *,
        wrappers: Wrappers | None = None,
        reset: Callable[[], Any] | None = None,
        version: Any = None,
    ) -> None:
        self.policy = policy
        self._declared = None if trained_on is _UNDECLARED else _provenances_in(trained_on)
        self._wrappers = None if wrappers is None else checked_wrappers(wrappers)
        self._player = _player_for(policy, reset, self._wrappers)
        self.name, self.version = self._player.name, version
        if version is None and isinstance(self._player, _Function):
            self.version = declared(policy, "version")  # an Agent's says nothing of what an instance learned

    def description(self) -> dict[str, Any]:
        described: dict[str, Any] = self._player.description() | {"trained": True, "version": None}
        if self._wrappers:
            described["wrappers"] = describe(self._wrappers)
        if self.version is not None:
            described["version"] = str(self.version)
            if isinstance(self.policy, partial):  # other arguments make another version
                described["version"] += " " + xxhash.xxh3_64_hexdigest(repr(describe(self.policy)).encode())
        elif isinstance(self._player, _Function):
            del described["settings"]  # it is run again whatever they are
        return described

    def code(self) -> Any:
        return [self.policy, self._wrappers]

    def provenances(self) -> list[Provenance]:
        return [*self._player.provenances(), *(self._declared or ())]

    def declare(self, provenance: Provenance) -> None:
        self._declared = [*(self._declared or ()), provenance]

    def check(self, maker: EnvMaker) -> None:
        known = self.provenances()
        for provenance in known:
            provenance.check(maker.scenario, "Train it on this task's training users.")
        self._player.check(maker)
        if not known and self._declared is None:
            Provenance.assumed(maker.scenario).check(maker.scenario, _REMEDY)

    def unfitted(self, task: Task) -> Agent:
        agent = self._player.unfitted(task)
        for earlier in self.provenances():
            set_provenance(agent, (provenance_of(agent) or earlier).including(earlier))
        return agent

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        return self._player.ready(task, maker)


class _Fitted(AgentPlayer):
    def __init__(self, agent: Agent, wrappers: Any) -> None:
        super().__init__(agent)
        self._wrappers = wrappers

    def provenances(self) -> list[Provenance]:
        return list(filter(None, [provenance_of(self.agent)]))

    def check(self, maker: EnvMaker) -> None:
        size = maker.scenario.rules.slate_size
        if getattr(self.agent, "slate_size", size) != size:
            raise InputError(
                f"It was trained with slate_size={self.agent.slate_size}. Run it so, or train it again."
            )
        provenance = provenance_of(self.agent)
        if provenance is None or provenance.rules is None or _follows_rules(self.agent):
            return
        if changed := differences(provenance.rules, rules_of(Task.of(maker.scenario, maker))):
            raise InputError(
                f"It was trained under other rules ({', '.join(changed)}). Train it on this task, or give "
                "its class a method read_rules(self, task), which is called with each task that it plays."
            )

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        agent = deepcopy(self.agent)
        if self._wrappers:
            agent.env_needs = agent.env_needs._replace(wrappers=self._wrappers)
        return agent


def _follows_rules(agent: Agent) -> bool:
    """Not if its author wrote a `fit`, which may have read the rules, and no `read_rules`."""
    if isinstance(agent, AgentWrapper) and not _follows_rules(agent.agent):
        return False
    written = {name for kind in type(agent).__mro__ if not is_ours(kind) for name in vars(kind)}
    return "read_rules" in written or not written & {"fit", "fit_in_rounds"}


class _Function(Player):
    def __init__(self, function: Callable[..., Any], reset: Callable[[], Any] | None, wrappers: Any) -> None:
        self._function, self._reset, self._wrappers = function, reset, wrappers or ()
        self.name = getattr(function, "__name__", type(function).__name__)

    def description(self) -> dict[str, Any]:
        return {"name": self.name, "settings": plain_attributes(self._function)}

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        return _FunctionAgent(self._function, self._reset, self._wrappers)


class _FunctionAgent(ObservingAgent):
    """Plays one user after another, on its own copy of the function and whatever state that keeps."""

    def __init__(self, function: Callable[..., Any], reset: Callable[[], Any] | None, wrappers: Any) -> None:
        self.function, self.new_user = copy_of((function, reset))
        self.env_needs = EnvNeeds(observations=True, one_at_a_time=True, wrappers=wrappers)

    def __deepcopy__(self, memo: dict[int, Any]) -> _FunctionAgent:
        return _FunctionAgent(self.function, self.new_user, self.env_needs.wrappers)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        if self.new_user is not None:
            self.new_user()

    def on_turn(self, turn: Turn) -> Any:
        return (self.function(*turn.alone()),)


def _provenances_in(trained_on: Any) -> list[Provenance]:
    if trained_on is None:
        return []
    if isinstance(trained_on, Provenance):
        return [trained_on]
    if isinstance(trained_on, Task):
        return [Provenance.of(trained_on.ratings)]
    if isinstance(trained_on, list | tuple):
        return [provenance for part in trained_on for provenance in _provenances_in(part)]
    metadata = getattr(getattr(trained_on, "storage", None), "metadata", {})
    if METADATA_KEY in metadata:
        return list(map(Provenance.from_json, metadata[METADATA_KEY]))
    if "combined_datasets" in metadata:
        import minari

        with suppress(FileNotFoundError):  # a part has been deleted since
            return _provenances_in([minari.load_dataset(name) for name in metadata["combined_datasets"]])
    raise InputError(
        "trained_on must be a task, as in env.unwrapped.task, a data set from icf_gym.collect, a list of "
        f"those, or None; not {trained_on!r:.80}. A combined data set needs its parts to be still on disk."
    )


def _player_for(policy: Any, reset: Callable[[], Any] | None, wrappers: Any) -> Player:
    """The one place that asks what kind of trained thing this is."""
    is_model = any(kind.__name__ == "BaseAlgorithm" for kind in type(policy).__mro__)
    if reset is not None and (is_model or isinstance(policy, Agent) or not callable(reset)):
        raise InputError("reset must be a function, and is only for a policy that is a function too.")
    if isinstance(policy, Agent):
        return _Fitted(policy, wrappers)
    if is_model:
        from icf_gym.agent.sb3 import SB3Model

        return SB3Model(policy, wrappers)
    if callable(policy):
        return _Function(policy, reset, wrappers)
    raise InputError(
        f"{policy!r:.80} is not an agent. Give a name, an icf_gym.Agent, a Stable-Baselines3 model "
        "or a function (observation, info) -> action."
    )
