"""From an environment's id, wrappers and keywords to what will be played, and how results record it."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from importlib import metadata
from typing import Any

from icf_gym.agent.player import Player
from icf_gym.data.cuts import successive_cuts
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, Remedy, check_integer
from icf_gym.identity import code_hash, describe, is_known, is_ours

MOST_FITS = 1000


def makers_of(
    env: str, wrappers: Wrappers | None, splits: int, keywords: dict[str, Any]
) -> dict[int, EnvMaker]:
    """The environments to evaluate in, by split seed, counting up from the `split_seed` keyword."""
    check_integer("splits", splits, 1, MOST_FITS)
    first = EnvMaker.of(env, wrappers, **{"users": "test", **keywords})
    first.scenario.ratings.check_threshold()
    rule = first.scenario.split_rule
    if first.scenario.timeline:
        return _by_time(first, splits)
    if splits > 1 and (rule.split != "random" or first.scenario.group == "listed"):
        raise InputError(
            f"The test users are fixed here, so splits={splits} would run the same ones each time. "
            "Use splits=1, and repeats to refit with new seeds."
        )
    seeds = range(rule.split_seed + 1, rule.split_seed + splits)
    makers = {rule.split_seed: first} | {seed: first.with_keywords(split_seed=seed) for seed in seeds}
    return {seed: _held_out(maker) for seed, maker in makers.items()}


def _by_time(first: EnvMaker, n_cuts: int) -> dict[int, EnvMaker]:
    """Successive cuts, each tested up to the next."""
    scenario, timeline = first.scenario, first.scenario.timeline
    assert timeline is not None
    if scenario.is_training:
        raise InputError(
            f"users={scenario.group!r} would score agents on the past that they learn from.",
            Remedy("To score them on what follows it", users="test"),
        )
    seed, offer_again = scenario.split_rule.split_seed, scenario.rules.offer_again
    if n_cuts == 1:
        return {seed: first}
    cuts = successive_cuts(scenario.ratings, timeline.cut, timeline.end, n_cuts)
    ends = [*cuts[1:-1], scenario.split_rule.until]
    return {
        seed + at: first.with_keywords(cut=cuts[at], until=end, offer_again=offer_again)
        for at, end in enumerate(ends)
    }


def _held_out(maker: EnvMaker) -> EnvMaker:
    """Whoever is evaluated is left out of training, as listed users are."""
    scenario = maker.scenario
    if not scenario.is_training:
        return maker
    if len(scenario.users) == len(scenario.split.train):
        raise InputError(
            f"users={scenario.group!r} would score agents on all the users they learn from. "
            "Use 'test', 'validation' with validation_users, or a list of ids."
        )
    return maker.with_keywords(users=scenario.user_ids)


def task_of(maker: EnvMaker, seed: int = 0) -> Task:
    return replace(Task.of(maker.scenario, maker), seed=seed)


def setup_of(maker: EnvMaker, group: Any) -> dict[str, Any]:
    """The settings that results record."""
    scenario, spec = maker.scenario, maker.spec
    ratings, rules = scenario.source, scenario.rules
    lists_new_items = isinstance(spec.kwargs.get("new_items"), Iterable) and scenario.new_items.any()
    variant = {
        "environment": None if is_ours(maker.entry_point) else maker.entry_point,
        "keywords": maker.without_scenario().spec.kwargs,
        "max_episode_steps": spec.max_episode_steps,
        "wrappers": [*spec.additional_wrappers, *maker.wrappers],
    }
    setup = {
        "env": spec.id,
        "data": ratings.name,
        "data_hash": ratings.fingerprint,
        "user_features": ratings.user_features.of(ratings.user_ids).fingerprint,
        "item_features": ratings.item_features.of(ratings.item_ids).fingerprint,
        "n_users": ratings.n_users,
        "eligible_users": scenario.n_eligible,
        "scale": asdict(ratings.scale),
        "users": group if isinstance(group, str) else scenario.group,
        **asdict(scenario.split_rule),
        **describe(vars(rules)),
        "new_items": int(scenario.new_items.sum()) or None,
        "listed_new_items": describe(scenario.new_items) if lists_new_items else None,
        "variant": describe({name: part for name, part in variant.items() if part}),
        "simulated": rules.truth.pools_users,
        "headline": maker.headline,
    }
    if scenario.timeline:  # which items have no past depends on the cut, so only what was asked for is a rule
        withheld = describe(spec.kwargs.get("new_items")) or None
        setup |= {"new_items": withheld, "listed_new_items": None, "events": ratings.events.fingerprint}
    return setup


def description_of(player: Player, seed: int) -> dict[str, Any]:
    """How results record a player."""
    description = player.description() | {"seed": int(seed)}
    if player.file is not None:
        description["file"] = player.file
    return description if is_known(description) else description | {"code": code_hash(*vars(player).values())}


def versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("icf-gym", "gymnasium", "numpy", "scipy")}
