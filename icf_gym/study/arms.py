"""The agents that a study compares."""

import inspect
import json
import re
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import xxhash

from icf_gym.agent.adapting import players_of
from icf_gym.agent.base import Agent, provenance_of
from icf_gym.agent.belief import BeliefAgent
from icf_gym.agent.player import Player, Untrained
from icf_gym.agent.policy import Policy
from icf_gym.agent.registry import make_agent
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.identity import describe
from icf_gym.isolation import one_thread, seeded
from icf_gym.migrations import unrecorded_model
from icf_gym.models import MODELS, Model, make_model
from icf_gym.serving.fitting import fit
from icf_gym.serving.recommendation import Recommendation
from icf_gym.serving.recommender import Recommender

_PAPERS_ARMS = {name: f"{name}:model=matchbox,feedback=binary" for name in ("greedy", "voi")}
# Scripted people, who answer yes and no in these cycles. Stored studies depend on them, so they never change.
_PROBES = ((True,), (False,), (True, False, False, True, True, False, True))
_MOST_PROBED_ROUNDS = 20


def players_for(agents: Any, begun: Mapping[str, Any]) -> dict[str, Player]:
    """The arms. One given by name keeps the settings it has in `begun`, but for those it spells out."""
    agents = list(agents) if inspect.isgenerator(agents) else agents or _PAPERS_ARMS
    players = players_of(agents)
    if len(players) < 2:
        raise InputError("A study compares two or more agents. Name another.")
    for label, given in zip(players, agents.values() if isinstance(agents, Mapping) else agents, strict=True):
        player = players[label]
        is_named = isinstance(given, str) and isinstance(player, Untrained)
        if is_named and label in begun and begun[label]["name"] == player.description()["name"]:
            players[label] = Untrained(_as_begun(given, player.template(), begun[label]))
    return players


def describe_arm(player: Player) -> dict[str, Any]:
    model = _own_model(player.agent) if isinstance(player, Untrained) else None
    return player.description() | ({"model": describe(model)} if model else {})


def fitted_arm(player: Player, task: Task) -> Recommender:
    if not isinstance(player, Policy):
        return fit(player, task)
    if not isinstance(player.policy, Agent) or not (trained_on := provenance_of(player.policy)):
        raise InputError("A study takes names, icf_gym.Agents and saved agents.")
    trained_on.check_items(task.ratings)
    return Recommender.of(player.policy, task)


def next_picks(arm: Recommender, opinions: Mapping[str, bool], k: int, seed: int) -> list[Recommendation]:
    """What an arm shows to someone who was positive, or not, about each item so far."""
    low, high = arm.scale.low, arm.scale.high
    negative = None if arm.scale.is_hit(low) else low  # where every rating is a hit, a miss has none
    ratings = {item: high if is_positive else negative for item, is_positive in opinions.items()}
    return arm.recommend(ratings, k, seed=seed + len(ratings))


def picks_digest(arm: Recommender, rounds: int, slate_size: int) -> str | None:
    """A hash of what the arm shows to the scripted people. None if that differs from one try to the next."""

    def digest() -> str:
        people: list[dict[str, bool]] = [{} for _ in _PROBES]
        with one_thread(), seeded(0):
            for opinions, answers in zip(people, map(cycle, _PROBES), strict=True):
                for _ in range(min(rounds, _MOST_PROBED_ROUNDS)):
                    picks = next_picks(arm, opinions, slate_size, seed=0)
                    opinions |= {str(item): next(answers) for item, _ in picks}
        return xxhash.xxh3_64_hexdigest(json.dumps(people).encode())

    first, second = digest(), digest()
    return first if first == second else None


def _as_begun(name: str, today: Agent, begun: Mapping[str, Any]) -> Agent:
    with seeded(0):  # a constructor may draw a network's weights
        agent = make_agent(name, **_restoring(today, begun, spelt=re.findall(r"(\w+)\s*=", name)))
    if isinstance(agent, BeliefAgent) and (model := _own_model(agent)):
        agent.model = _model_as_begun(model, begun.get("model", unrecorded_model(describe(model))), False)
    return agent


def _own_model(agent: Agent) -> Model | None:
    """A model that the agent's constructor doesn't take, and so its settings don't tell."""
    return agent.model if isinstance(agent, BeliefAgent) and "model" not in agent.settings() else None


def _restoring(agent: Agent, begun: Mapping[str, Any], spelt: list[str]) -> dict[str, Any]:
    """The keywords that put back each default that has changed."""
    keywords: dict[str, Any] = {}
    for name, today in agent.settings().items():
        then = begun["settings"].get(name, describe(today))
        if isinstance(today, Agent) and isinstance(then, dict):  # it is passed the keywords left over
            keywords |= _restoring(today, then, spelt)
        elif then == describe(today):
            continue
        elif isinstance(today, Model) and isinstance(then, dict):
            keywords[name] = _model_as_begun(today, then, is_chosen=name in spelt)
        elif name not in spelt and _is_plain(today) and _is_plain(then):
            keywords[name] = then
    return keywords


def _model_as_begun(model: Model, begun: Mapping[str, Any], is_chosen: bool) -> Model:
    """The agent lays the settings that were spelt out over this one."""
    if type(model).__name__ != begun["name"]:
        ours = {kind.__name__: name for name, kind in MODELS.items()}
        if is_chosen or begun["name"] not in ours:
            return model
        model = make_model(ours[begun["name"]])
    kept = {
        name: begun[name] for name, today in model.settings().items() if name in begun and _is_plain(today)
    }
    return make_model(model, **kept)


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, bool | int | float | str)
