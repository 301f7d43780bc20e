"""Agents, models and results as earlier releases stored and described them, in today's form.

The names here are those in users' files. They never change when the code does.
"""

import re
from ast import literal_eval
from collections.abc import Mapping
from typing import Any

import numpy as np

from icf_gym.keywords import EpisodeKeywords, SplitKeywords, keywords_of

HASHED_SETTING = re.compile(r"\w+ ([0-9a-f]{32})?")  # how version 1 described what JSON couldn't hold
_UNKNOWN_IN_VERSION_1 = ("reward", "observation")  # they could be chosen, but results didn't record them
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
    # Matchbox
    ("rank", "feedback", "trait_variance", "bias_variance", "iterations"): {"thresholds": "shared"},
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
    role = "agent" if is_agent else "kind"
    return {role: _kind_of(name), "settings": attributes, "state": state}


def _kind_of(name: str) -> str:
    """Version 1 named our classes: GLMLinear is now "glm-linear", and FittedPMF is "fitted pmf"."""
    if name.startswith("Fitted"):
        return "fitted " + _kind_of(name.removeprefix("Fitted"))
    if name == "GibbsPMF":
        return "pmf-gibbs"
    return re.sub(r"\B(?=[A-Z][a-z])", "-", name).lower()


def _added_fields(attributes: Mapping[str, Any]) -> dict[str, Any]:
    groups = (added for had, added in _ADDED_FIELDS.items() if attributes.keys() >= set(had))
    return {name: value for added in groups for name, value in added.items()}


def _later_state(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """What agents now learn of tasks that version 1 didn't have."""
    state: dict[str, Any] = {}
    if "fitted" in attributes and "weights" not in attributes:  # an agent with a belief
        state["n_unpaid_items"] = 0
    if "n_best" in attributes:
        state["repeats_pay"] = False
    return state


def upgraded_description(part: Any) -> Any:
    """A player's description or its part. Version 1 knew a user's code by a hash, which proves nothing."""
    if isinstance(part, list):
        return [upgraded_description(member) for member in part]
    if not isinstance(part, Mapping):
        return part
    kept = {name: upgraded_description(part[name]) for name in part if name not in ("icf_gym", "hash")}
    if "hash" in part:
        kept["version"] = None
    return _added_fields(part) | kept if "name" in part else kept


def unrecorded_model(today: Mapping[str, Any]) -> dict[str, Any]:
    """An agent's own model, which a version 1 study didn't record. It lacked the settings added since."""
    return upgraded_description({name: today[name] for name in today if name not in ("prior", "start")})


def with_later_keywords(setup: dict[str, Any]) -> dict[str, Any]:
    """The setup of stored results. A keyword that didn't exist yet had, in effect, its default."""
    recorded = keywords_of(SplitKeywords, EpisodeKeywords)
    later = [name for name in recorded if name not in setup and name not in _UNKNOWN_IN_VERSION_1]
    return setup | {name: recorded[name].default for name in later}


def upgrade_results(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """In place, from any earlier version."""
    if manifest["format_version"] < 2:
        _upgrade_first_results(manifest, arrays)
    if manifest["format_version"] < 3:  # there was no split by time
        for split in manifest["splits"].values():
            split["cut"] = None


def _upgrade_first_results(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Version 1 recorded no rewards or popularity."""
    manifest["setup"].update(truth=_upgraded_truth(manifest["setup"]["truth"]), variant={}, new_items=None)
    for split in manifest["splits"]:
        arrays[f"splits/{split}/popularity"] = np.full(len(manifest["catalogue"]["ids"]), np.nan)
    for run in manifest["runs"]:
        run["description"] = upgraded_description(run["description"]) | {"version": None}
    for folder in [name.removesuffix("/items") for name in arrays if name.endswith("/items")]:
        shape = arrays[f"{folder}/items"].shape[:2]
        arrays |= {f"{folder}/reward": np.full(shape, np.nan), f"{folder}/played": np.ones(shape, np.int16)}


def _upgraded_truth(text: str) -> dict[str, Any]:
    if re.fullmatch(r"TwoPeriods\(switch_step=(\d+|None)\)", text):
        return {"name": "Drift", "truth": {"name": "Replay"}, **_settings_in(text)}
    if match := re.fullmatch(r"Simulated\(model=Matchbox\((.*)\), (seed=\d+, rounded=\w+)\)", text):
        model = {"name": "Matchbox", **_settings_in(match[1]), "thresholds": "shared"}
        return {"name": "Simulated", "model": model, **_settings_in(match[2])}
    return {"name": "Replay"} if text == "Replay()" else {"name": text, "version": None}


def _settings_in(text: str) -> dict[str, Any]:
    return {name: literal_eval(value) for name, value in re.findall(r"(\w+)=([^,)]+)", text)}
