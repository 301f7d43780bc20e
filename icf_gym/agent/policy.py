"""Functions, Stable-Baselines3 models and fitted agents, which come already trained."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from icf_gym.agent.base import Agent, provenance_of
from icf_gym.agent.copying import own_class_state
from icf_gym.agent.function import FunctionAgent
from icf_gym.agent.player import Player, describe_agent
from icf_gym.envs.maker import EnvMaker, Wrappers, checked_wrappers
from icf_gym.envs.provenance import METADATA_KEY, Provenance
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.identity import declared, describe, plain_attributes

_UNDECLARED: Any = "the default split"
_REMEDY = (
    "Train it on this split and pass icf_gym.Policy(model, trained_on=task), with the task of the "
    "environment it was trained in. For a rule that learned nothing, pass trained_on=None."
)


class Policy(Player):
    """Something trained elsewhere, with what `compare` can't find out about it.

    Args:
        policy: A function `(observation, info) -> action`, a Stable-Baselines3 model or a fitted `Agent`.
        trained_on: The `Task` it learned from, a data set from `collect`, or None if it learned nothing.
            Agents and models know this themselves, and it can't overrule them. Otherwise, left out, it is
            the default cold-start split.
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
        self._adapter = _adapter_for(policy, reset)
        self.name = self._adapter.name
        self.version = version if version is not None else self._adapter.version

    def description(self) -> dict[str, Any]:
        version = None if self.version is None else str(self.version)
        wrappers = {"wrappers": describe(self._wrappers)} if self._wrappers else {}
        described = self._adapter.description()
        if version is None and "settings" in described and not isinstance(self.policy, Agent):
            del described["settings"]  # it is run again whatever they are
        return described | wrappers | {"trained": True, "version": version}

    def provenances(self) -> list[Provenance]:
        return [*self._adapter.provenances(), *(self._declared or ())]

    def learned_from(self, task: Task) -> None:
        self._declared = [*(self._declared or ()), Provenance.of(task.ratings)]

    def check(self, maker: EnvMaker) -> None:
        self._adapter.check(maker)
        known = self.provenances()
        for provenance in known:
            provenance.check(maker.scenario, "Train it on this task's training users.")
        if not known and self._declared is None:
            Provenance.assumed(maker.scenario).check(maker.scenario, _REMEDY)
        self._adapter.agent_for(maker, self._wrappers)

    def unfitted(self, task: Task) -> Agent:
        raise InputError(f"{self.name} is trained already. This takes an agent's name or an icf_gym.Agent.")

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        return self._adapter.agent_for(maker, self._wrappers)


class _Fitted:
    """A fitted `Agent`."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self.version = agent, None  # a class's version says nothing of what an instance learned
        self.name = getattr(agent, "label", None) or self.description()["name"]

    def description(self) -> dict[str, Any]:
        return describe_agent(self._agent)

    def provenances(self) -> list[Provenance]:
        return list(filter(None, [provenance_of(self._agent)]))

    def check(self, maker: EnvMaker) -> None:
        size = maker.scenario.rules.slate_size
        if getattr(self._agent, "slate_size", size) != size:
            raise InputError(
                f"It was trained with slate_size={self._agent.slate_size}. Run it so, or train it again."
            )

    def agent_for(self, maker: EnvMaker, wrappers: Any) -> Agent:
        own_class_state(agent := deepcopy(self._agent))
        if wrappers:
            agent.env_needs = agent.env_needs._replace(wrappers=wrappers)
        return agent


class _Function:
    def __init__(self, function: Callable[..., Any], reset: Callable[[], Any] | None) -> None:
        self._function, self._reset, self.version = function, reset, declared(function, "version")
        self.name = getattr(function, "__name__", type(function).__name__)

    def description(self) -> dict[str, Any]:
        return {"name": self.name, "settings": plain_attributes(self._function)}

    def provenances(self) -> list[Provenance]:
        return []

    def check(self, maker: EnvMaker) -> None:
        pass

    def agent_for(self, maker: EnvMaker, wrappers: Any) -> Agent:
        return FunctionAgent(self._function, self._reset, wrappers or ())


def _provenances_in(trained_on: Any) -> list[Provenance]:
    if trained_on is None:
        return []
    if isinstance(trained_on, Task | Provenance):
        return [Provenance.of(trained_on.ratings) if isinstance(trained_on, Task) else trained_on]
    if logged := getattr(getattr(trained_on, "storage", None), "metadata", {}).get(METADATA_KEY):
        return list(map(Provenance.from_json, logged))
    raise InputError(
        "trained_on must be a task, as in env.unwrapped.task, a data set from icf_gym.collect, or None; "
        f"not {trained_on!r:.80}."
    )


def _adapter_for(policy: Any, reset: Callable[[], Any] | None) -> Any:
    """The one place that asks what kind of trained thing this is."""
    is_model = any(kind.__name__ == "BaseAlgorithm" for kind in type(policy).__mro__)
    if reset is not None and (is_model or isinstance(policy, Agent) or not callable(reset)):
        raise InputError("reset must be a function, and is only for a policy that is a function too.")
    if isinstance(policy, Agent):
        return _Fitted(policy)
    if is_model:
        from icf_gym.agent.sb3 import SB3Model

        return SB3Model(policy)
    if callable(policy):
        return _Function(policy, reset)
    raise InputError(
        f"{policy!r:.80} is not an agent. Give a name, an icf_gym.Agent, a Stable-Baselines3 model "
        "or a function (observation, info) -> action."
    )
