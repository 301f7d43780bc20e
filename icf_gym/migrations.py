"""Agents and models as the first format stored and described them, in today's form.

The names here are those in users' files. They never change when the code does.
"""

from collections.abc import Mapping
from typing import Any

_OUR_KINDS = {
    "Random": "random",
    "Pop": "pop",
    "MostLiked": "most-liked",
    "Greedy": "greedy",
    "EmpiricalBayes": "empirical-bayes",
    "EpsilonGreedy": "epsilon-greedy",
    "LinUCB": "linucb",
    "Thompson": "thompson",
    "ActiveLearning": "active-learning",
    "GLMLinear": "glm-linear",
    "GLMSigmoid": "glm-sigmoid",
    "Interview": "interview",
    "VOI": "voi",
    "PPO": "ppo",
    "DQN": "dqn",
    "NICF": "nicf",
    "PMF": "pmf",
    "GibbsPMF": "pmf-gibbs",
    "Matchbox": "matchbox",
    "Empirical": "empirical",
    "FittedPMF": "fitted pmf",
    "FittedGibbsPMF": "fitted pmf-gibbs",
    "FittedMatchbox": "fitted matchbox",
    "FittedEmpirical": "fitted empirical",
    "Levels": "levels",
}
_AGENT_STATE = (
    "horizon",
    "slate_size",
    "popularity",
    "fitted",
    "order",
    "tree",
    "curve",
    "weights",
    "n_unpaid_items",
    "repeats_pay",
)
# Fields added since, with the values that behave as version 1 did. A class is known by the fields it had
# then, since a file doesn't say what a user's class derives from.
_ADDED_FIELDS: dict[tuple[str, ...], dict[str, Any]] = {
    ("rank", "ridge", "unrated_weight", "noise", "iterations"): {"prior": "zero"},  # PMF
    ("rank", "ridge", "burn_in", "samples"): {"start": "raw"},  # Gibbs PMF
    ("factors", "ridge", "noise"): {"fitted_prior": None},  # a fitted PMF
    ("rank", "feedback", "trait_variance", "bias_variance", "iterations"): {
        "thresholds": "shared"
    },  # Matchbox
}


def upgraded_tree(tree: Any) -> Any:
    """A tree for `packing.unpack`. Version 1 held each object's attributes under its module's path."""
    if isinstance(tree, list):
        return [upgraded_tree(member) for member in tree]
    if not isinstance(tree, dict):
        return tree
    if "class" not in tree:
        return {kind: upgraded_tree(content) for kind, content in tree.items()}
    module, _, name = tree["class"].partition(":")
    attributes = {key: upgraded_tree(part) for key, part in tree["attributes"].items()}
    is_agent = "horizon" in attributes
    attributes = (_later_state(attributes) if is_agent else _added_fields(attributes)) | attributes
    if module.partition(".")[0] not in ("icf_gym", "icf_agents"):
        return {"class": name, "defined_in": module, "state": attributes}
    state = {key: attributes.pop(key) for key in _AGENT_STATE if key in attributes}
    if name in ("PPO", "DQN"):  # they read no appended slots
        state |= {"genres": None, "effects": None}
    return {
        "agent" if "horizon" in state else "kind": _OUR_KINDS[name],
        "settings": attributes,
        "state": state,
    }


def _added_fields(attributes: Mapping[str, Any]) -> dict[str, Any]:
    groups = (added for had, added in _ADDED_FIELDS.items() if attributes.keys() >= set(had))
    return {name: value for added in groups for name, value in added.items()}


def _later_state(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """What agents now learn of tasks that version 1 didn't have."""
    is_belief_agent = "fitted" in attributes and "weights" not in attributes
    return ({"n_unpaid_items": 0} if is_belief_agent else {}) | (
        {"repeats_pay": False} if "n_best" in attributes else {}
    )


def upgraded_description(description: Mapping[str, Any]) -> dict[str, Any]:
    """A player's description. Version 1 knew a user's code by a hash, which proves nothing."""
    kept = {
        name: _upgraded_part(part) for name, part in description.items() if name not in ("icf_gym", "hash")
    }
    added = _added_fields(description) if "name" in description else {}
    return added | kept | ({"version": None} if "hash" in description else {})


def _upgraded_part(part: Any) -> Any:
    if isinstance(part, list):
        return [_upgraded_part(member) for member in part]
    return upgraded_description(part) if isinstance(part, Mapping) else part
