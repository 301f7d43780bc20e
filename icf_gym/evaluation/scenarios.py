"""From an environment's id and keywords to what will be played."""

from dataclasses import asdict, replace
from importlib import metadata
from typing import Any

import gymnasium as gym

from icf_gym import __version__
from icf_gym.envs.base import EnvBase
from icf_gym.envs.scenario import Scenario
from icf_gym.errors import InputError, check_integer, unknown
from icf_gym.evaluation.metrics import headline
from icf_gym.registration import DEFAULT_ENV
from icf_gym.wrappers.drift import VectorTasteDrift


def scenario_of(env: str, **keywords: Any) -> Scenario:
    """What `gym.make(env, **keywords)` would play."""
    ids = [name for name, spec in gym.registry.items() if "icf_gym" in str(spec.vector_entry_point)]
    if not isinstance(env, str):
        raise InputError(f"env must be an id such as {DEFAULT_ENV!r}. Pass its keywords along with it.")
    if env.removeprefix("icf_gym:") not in ids:
        raise unknown("environment", env, ids)
    made: Any = gym.make_vec(env, 1, "vector_entry_point", **keywords)
    assert isinstance(made, EnvBase | VectorTasteDrift)
    return made.unwrapped.scenario  # type: ignore[union-attr]


def scenarios_of(env: str, splits: int, keywords: dict[str, Any]) -> dict[int, Scenario]:
    """By split seed, counting up from the `split_seed` keyword."""
    check_integer("splits", splits)
    first = scenario_of(env, **{"users": "test", **keywords})
    if splits > 1 and (first.split_rule.split != "random" or first.group == "listed"):
        raise InputError(
            f"The test users are fixed here, so splits={splits} would run the same ones each time. "
            "Use splits=1, and repeats to refit with new seeds."
        )
    seed = first.split_rule.split_seed
    same = {"dataset": first.ratings, "users": first.group, **vars(first.rules)}
    others = (replace(first.split_rule, split_seed=seed + offset) for offset in range(1, splits))
    return {seed: first} | {rule.split_seed: Scenario.of(**same, **vars(rule)) for rule in others}


def setup_of(env: str, scenario: Scenario) -> dict[str, Any]:
    """The settings that results record."""
    ratings, rules = scenario.ratings, scenario.rules
    return {
        "env": env,
        "data": ratings.name,
        "data_hash": ratings.fingerprint,
        "n_users": ratings.n_users,
        "eligible_users": len(scenario.split_rule.eligible(ratings)),
        "scale": asdict(ratings.scale),
        "users": scenario.group,
        **asdict(scenario.split_rule),
        "horizon": rules.horizon,
        "slate_size": rules.slate_size,
        "truth": repr(rules.truth),
        "simulated": rules.truth.pools_users,
        "headline": headline(rules),
    }


def versions() -> dict[str, str]:
    return {"icf-gym": __version__} | {
        name: metadata.version(name) for name in ("gymnasium", "numpy", "scipy")
    }
