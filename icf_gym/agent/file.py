"""The file that holds a fitted agent. docs/formats.md describes it."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import xxhash

from icf_gym.agent.base import Agent, provenance_of, set_provenance
from icf_gym.agent.player import describe_agent
from icf_gym.agent.policy import Policy
from icf_gym.data.catalogue import Catalogue
from icf_gym.data.declared import Declared
from icf_gym.data.scale import Scale
from icf_gym.envs.provenance import Provenance
from icf_gym.envs.task import Task
from icf_gym.identity import is_known, version_of
from icf_gym.keywords import ReadingKeywords
from icf_gym.migrations import upgraded_tree
from icf_gym.packing import pack, unpack
from icf_gym.storage import StrPath, expanded, opened, save_file

VERSION = 3


@dataclass(frozen=True)
class Terms:
    """What serving needs to know of the task that an agent was fitted to. Older files have the defaults."""

    offer_again: bool | None = None
    allow_repeats: bool = False
    now: float = 0.0
    """When its data ends."""
    keep: str = "latest"
    reading: dict[str, Any] = field(default_factory=dict)
    """The keywords that read more rows of its log."""
    user_features: dict[str, list[int] | None] = field(default_factory=dict)
    """Each one's name and shape, or None for words. Nobody's values are kept."""

    @cached_property
    def words(self) -> dict[str, float | None]:
        """The rating for each word of `values`. One that is no rating counts as unrated."""
        declared = Declared.of(ReadingKeywords(values=self.reading.get("values")))
        return dict.fromkeys(declared.unrated) | dict(declared.values or {})


class SavedAgent(NamedTuple):
    agent: Agent
    catalogue: Catalogue
    scale: Scale
    terms: Terms

    @classmethod
    def of(cls, agent: Agent, task: Task) -> SavedAgent:
        rules, ratings, reading = task.rules, task.ratings, task.ratings.reading
        shapes = {
            name: None if column.dtype == object else list(column.shape[1:])
            for name, column in ratings.user_features.columns.items()
        }
        now = ratings.last_time or 0.0
        terms = Terms(rules.offer_again, rules.allow_repeats, now, reading.keep, reading.keywords, shapes)
        return cls(agent, ratings.catalogue, ratings.scale, terms)

    def write(self, path: StrPath) -> None:
        tree, arrays = pack(self.agent)
        trained_on = provenance_of(self.agent)
        assert trained_on is not None
        manifest = {
            "agent": tree,
            "trained_on": trained_on.to_json(),
            "catalogue": self.catalogue.to_json(),
            "scale": asdict(self.scale),
            "terms": asdict(self.terms),
        }
        save_file(path, "agent", VERSION, manifest, arrays)

    @classmethod
    def read(cls, path: StrPath) -> SavedAgent:
        with opened(path, "agent", VERSION) as (manifest, arrays):
            tree = manifest["agent"]
            agent = unpack(upgraded_tree(tree) if manifest["format_version"] == 1 else tree, arrays)
            set_provenance(agent, Provenance.from_json(manifest["trained_on"]))
            catalogue, terms = Catalogue.from_json(manifest["catalogue"]), Terms(**manifest.get("terms", {}))
            return cls(agent, catalogue, Scale(**manifest["scale"]), terms)


def load_agent(path: StrPath) -> Policy:
    """A saved agent, ready for `compare`. It is known by its bytes, and the version of your own code."""
    agent = SavedAgent.read(path).agent
    digest = xxhash.xxh3_128_hexdigest(expanded(path).read_bytes())
    version = " ".join([digest, *version_of(agent).values()]) if is_known(describe_agent(agent)) else None
    return Policy(agent, provenance_of(agent), version=version)
