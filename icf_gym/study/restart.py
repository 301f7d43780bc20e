"""What may not change once a study has begun."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xxhash

from icf_gym.data.catalogue import Catalogue
from icf_gym.errors import InputError, listing
from icf_gym.identity import check_same
from icf_gym.migrations import HASHED_SETTING, upgraded_description
from icf_gym.storage import StrPath, expanded
from icf_gym.study.database import Database
from icf_gym.study.design import ANSWERS

_FIXED = ("data", "rounds", "slate_size", "consent", "id_parameter")


@dataclass(frozen=True)
class Begun:
    """What a study's file holds already. For a new study, nothing."""

    path: Path
    settings: Mapping[str, Any] = field(default_factory=dict)
    shown_titles: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def at(cls, path: StrPath) -> Begun:
        path = expanded(path)
        if not path.is_file() or not path.stat().st_size:
            return cls(path)
        with Database(path) as database:
            return cls(path, database.settings, dict(database.rows("SELECT DISTINCT item, title FROM shown")))

    @property
    def agents(self) -> dict[str, Any]:
        return {label: upgraded_description(then) for label, then in self.settings.get("agents", {}).items()}

    def check_design(self, wanted: Mapping[str, Any]) -> None:
        if self.settings:
            stored = _design({**self.settings, "agents": self.agents})
            remedy = "Use the same ones to carry on, or another file to begin anew."
            check_same(stored, _design(wanted), f"{self.path} holds a study with", remedy)

    def changes(self, wanted: Mapping[str, Any], catalogue: Catalogue, accept: bool) -> list[dict[str, Any]]:
        """The log of changes to what people are shown. A new one is refused unless it is accepted."""
        found = list(self._changed_arms(wanted))
        if self._has_other_titles(catalogue):
            found.append("the items have other titles, as from another --items")
        if found and not accept:
            raise InputError(
                f"Since the study in {self.path} began, {listing(found)}. Put that back to carry on, or use "
                "another file to begin anew. If the change is harmless, as when another machine or release "
                "rounds differently, start once with --accept-changes; the report will mention it."
            )
        return [*self.settings.get("changes", []), *({"at": time.time(), "what": what} for what in found)]

    def _changed_arms(self, wanted: Mapping[str, Any]) -> Iterator[str]:
        for label, picks in self.settings.get("picks", {}).items():
            if picks is not None and picks != wanted["picks"][label]:
                yield f"the agent {label} picks other items"
            elif _versions(self.agents[label]) != _versions(wanted["agents"][label]):
                yield f"the agent {label} has another version or file"

    def _has_other_titles(self, catalogue: Catalogue) -> bool:
        if "titles" in self.settings:
            return self.settings["titles"] != titles_digest(catalogue)
        # Version 1 kept only the titles that it showed.
        return any(
            catalogue.titles[catalogue.index[item]] != then for item, then in self.shown_titles.items()
        )


def titles_digest(catalogue: Catalogue) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(catalogue.titles).encode())


def _design(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Flat, so that a refusal can name the very setting."""
    of_agents = {
        " ".join(key for key in keys if key != "settings"): value
        for keys, value in _leaves(settings["agents"])
        if keys[-1] != "version" and not HASHED_SETTING.fullmatch(str(value))
    }
    answers = {f"the wording of {answer}": settings["wording"][answer] for answer in ANSWERS}
    return {"agents": sorted(settings["agents"]), **of_agents, **answers} | {n: settings[n] for n in _FIXED}


def _versions(description: Mapping[str, Any]) -> dict[tuple[str, ...], Any]:
    return {keys: value for keys, value in _leaves(description) if keys[-1] == "version" and value}


def _leaves(tree: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(tree, dict | list):
        branches = tree.items() if isinstance(tree, dict) else enumerate(tree)
        for key, branch in branches:
            yield from _leaves(branch, (*keys, str(key)))
    else:
        yield keys, tree
