"""Each test user's final score for our agents, which ships so that nobody has to run them again."""

import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from icf_gym.envs.maker import EnvMaker
from icf_gym.errors import InputError
from icf_gym.evaluation.oracle import evaluated_users
from icf_gym.evaluation.specification import setup_of, versions
from icf_gym.experiments.columns import COLUMNS
from icf_gym.experiments.scorecard_table import Scorecard
from icf_gym.identity import describe, differences
from icf_gym.migrations import with_later_keywords
from icf_gym.results.records import ORACLE
from icf_gym.results.results import Results

VERSION = 1
FILE = Path(__file__).with_name("published-scores.json.gz")


@dataclass(frozen=True)
class PublishedColumn:
    specification: dict[str, Any]
    control: str
    episodes: list[list[Any]]
    """The split, repeat and user of each score."""
    scores: dict[str, list[float]]

    def differences(self, specification: Mapping[str, Any]) -> list[str]:
        return differences(with_later_keywords(self.specification), specification)

    def rows(self, step: int) -> dict[str, pd.DataFrame]:
        """Each agent's scores, as `Results.final_scores` gives them."""
        index = pd.MultiIndex.from_tuples(map(tuple, self.episodes), names=["split", "repeat", "user"])
        return {agent: pd.DataFrame({step: scores}, index) for agent, scores in self.scores.items()}


def _specification_of(results: Results) -> dict[str, Any]:
    """What makes a column the same task. Our agents read the items' genres, but not their titles."""
    specification = results.specification()
    del specification["titles of the items"]
    genres = results.catalogue.genre_flags()
    return describe(specification | {"genres": genres, "metric": results.setup["headline"]})


def planned_specification(makers: Mapping[int, EnvMaker]) -> dict[str, Any]:
    """The same, before any agent is run."""
    first = next(iter(makers.values()))
    evaluated = {split: evaluated_users(maker) for split, maker in makers.items()}
    catalogue = first.scenario.source.catalogue
    return _specification_of(Results(setup_of(first, None), versions(), catalogue, evaluated, []))


def as_bytes(card: Scorecard) -> bytes:
    """From a scorecard of our own tasks, with one run of each agent on each split."""
    columns = {}
    for task, found in card.scored.items():
        episodes = found.scores[ORACLE].index
        scores = {agent: rows.loc[episodes].iloc[:, 0].tolist() for agent, rows in found.scores.items()}
        specification, control = _specification_of(found.results), COLUMNS[task].control
        columns[task] = PublishedColumn(specification, control, describe(episodes.tolist()), scores)
    stored = {
        "format": "icf-gym published scores",
        "format_version": VERSION,
        "versions": versions(),
        "columns": {name: vars(column) for name, column in columns.items()},
    }
    return gzip.compress(json.dumps(stored).encode(), mtime=0)


def load() -> dict[str, PublishedColumn]:
    """The columns that ship with the package; none if it has no such file."""
    if not FILE.exists():
        return {}
    stored = json.loads(gzip.decompress(FILE.read_bytes()))
    if stored["format_version"] != VERSION:
        raise InputError(f"{FILE} is from another release. Install icf-gym again.")
    return {name: PublishedColumn(**column) for name, column in stored["columns"].items()}
