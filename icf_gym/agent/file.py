"""The file that holds a fitted agent. docs/formats.md describes it."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import xxhash

from icf_gym.agent.base import Agent, provenance_of, set_provenance
from icf_gym.agent.player import describe_agent
from icf_gym.agent.policy import Policy
from icf_gym.data.catalogue import Catalogue
from icf_gym.data.scale import Scale
from icf_gym.envs.provenance import Provenance
from icf_gym.identity import is_known, version_of
from icf_gym.migrations import upgraded_tree
from icf_gym.packing import pack, unpack
from icf_gym.storage import StrPath, opened, save_file

VERSION = 3


class SavedAgent(NamedTuple):
    agent: Agent
    catalogue: Catalogue
    scale: Scale

    def write(self, path: StrPath) -> None:
        tree, arrays = pack(self.agent)
        trained_on = provenance_of(self.agent)
        assert trained_on is not None
        manifest = {
            "agent": tree,
            "trained_on": trained_on.to_json(),
            "catalogue": self.catalogue.to_json(),
            "scale": asdict(self.scale),
        }
        save_file(path, "agent", VERSION, manifest, arrays)

    @classmethod
    def read(cls, path: StrPath) -> "SavedAgent":
        with opened(path, "agent", VERSION) as (manifest, arrays):
            tree = manifest["agent"]
            agent = unpack(upgraded_tree(tree) if manifest["format_version"] == 1 else tree, arrays)
            set_provenance(agent, Provenance.from_json(manifest["trained_on"]))
            return cls(agent, Catalogue.from_json(manifest["catalogue"]), Scale(**manifest["scale"]))


def load_agent(path: StrPath) -> Policy:
    """A saved agent, ready for `compare`. It is known by its bytes, and the version of your own code."""
    agent = SavedAgent.read(path).agent
    digest = xxhash.xxh3_128_hexdigest(Path(path).expanduser().read_bytes())
    version = " ".join([digest, *version_of(agent).values()]) if is_known(describe_agent(agent)) else None
    return Policy(agent, provenance_of(agent), version=version)
