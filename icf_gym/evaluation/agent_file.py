"""The file that holds a fitted agent. docs/formats.md describes it."""

from typing import Any

from icf_gym.envs.provenance import Provenance
from icf_gym.evaluation.agent import Agent
from icf_gym.evaluation.policy import Policy
from icf_gym.models import FittedModel, Model
from icf_gym.packing import pack, unpack
from icf_gym.storage import StrPath, load_file, save_file

VERSION = 1
STORABLE = (Agent, Model, FittedModel)


def save_agent(path: StrPath, agent: Agent, trained_on: Provenance, **extras: Any) -> None:
    """Store what `fit` left in the agent's attributes, and whom it learned from."""
    tree, arrays = pack(agent, STORABLE)
    save_file(path, "agent", VERSION, {"agent": tree, "trained_on": vars(trained_on), **extras}, arrays)


def read_agent(path: StrPath) -> tuple[Agent, Provenance, dict[str, Any]]:
    manifest, arrays = load_file(path, "agent", VERSION)
    return unpack(manifest["agent"], arrays, STORABLE), Provenance(**manifest["trained_on"]), manifest


def load_agent(path: StrPath) -> Policy:
    """A saved agent, ready for `compare`."""
    return Policy(*read_agent(path)[:2])
