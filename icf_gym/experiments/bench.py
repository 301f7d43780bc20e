"""What one run of an experiment works with: its data, its folder and its agents' settings."""

import tomllib
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.registry import make_agent
from icf_gym.data.load import READING_KEYWORDS, load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.scenario import Scenario
from icf_gym.evaluation.comparison import compare
from icf_gym.evaluation.tuning import tune
from icf_gym.experiments.folder import Folder
from icf_gym.identity import describe
from icf_gym.progress import announce
from icf_gym.results.results import Results
from icf_gym.storage import StrPath

COLD_START, DRIFT, SIMULATED = "ICF-MovieLens-v0", "ICF-MovieLens-Drift-v0", "ICF-MovieLens-Simulated-v0"
ICF_AGENTS = ("random", "pop", "greedy", "thompson", "epsilon-greedy", "linucb", "glm-linear", "glm-sigmoid")

_PMF: dict[str, list[Any]] = {"rank": [5, 10, 20], "ridge": [3.0, 10.0, 20.0, 40.0]}
_SEARCH: dict[str, dict[str, list[Any]]] = {
    "greedy": _PMF,
    "active-learning": _PMF,
    "interview": {"candidates": [10, 30], **_PMF},
    "thompson": {"noise": [0.05, 0.1, 0.2], "rank": [5, 10], "ridge": [3.0, 10.0, 20.0]},
    "epsilon-greedy": {"epsilon": [0.005, 0.02, 0.05], **_PMF},
    "linucb": {"alpha": [0.2, 0.4, 0.8, 1.6, 3.2], **_PMF},
    "glm-linear": {"c": [0.1, 0.2, 0.4, 0.8, 1.6], **_PMF},
    "glm-sigmoid": {"c": [0.05, 0.1, 0.2, 0.4, 0.8], **_PMF},
}
# ICF Table 1: users, items and ratings. It also counts users and items that have no rating.
_PAPERS_DATA = {
    "ml-100k": (943, 1_683, 100_000),
    "eachmovie": (72_916, 1_648, 2_811_983),
    "netflix": (480_189, 17_770, 100_480_507),
}


class Bench:
    def __init__(
        self, name: str, out: StrPath | None, tunes: bool, user: Any, n_jobs: int | None, /, **keywords: Any
    ) -> None:
        reading = {option: keywords.pop(option, None) for option in READING_KEYWORDS}
        is_default = "dataset" not in keywords and all(value is None for value in reading.values())
        self.ratings = load_ratings(keywords.pop("dataset", "ml-100k"), **reading)
        self.keywords = keywords if is_default else {"dataset": self.ratings, **keywords}
        self.tunes, self.user, self.n_jobs = tunes, user, n_jobs
        self.papers_data = _papers_name(self.ratings)
        """What the papers call this data, if they used it."""
        self._found: dict[str, list[str]] = {}
        purpose = {"experiment": name, "data": self.ratings.fingerprint, "tune": tunes, "user": user}
        self.folder = None if out is None else Folder(out, purpose | describe(keywords))

    def scenario(self, env: str, **keywords: Any) -> Scenario:
        return EnvMaker.of(env, **{"users": "test", **self.keywords, **keywords}).scenario

    def papers_agents(
        self, names: Iterable[str], case: str, env: str, metric: str = "hits", **keywords: Any
    ) -> dict[str, Agent]:
        """Agents on the paper's PMF, with the settings that did best in this case on validation users."""
        shipped = tomllib.loads(resources.files(__package__).joinpath("settings.toml").read_text("utf-8"))
        agents = {}
        for name in names:
            settings = {}
            if name in _SEARCH:
                found = self._tuned(name, case, env, metric, keywords) if self.tunes else shipped[case][name]
                settings = _papers_model(name) | found
            agents[name] = make_agent(name, **settings)
        return agents

    def compare(self, agents: Any, env: str, file: str = "results", **keywords: Any) -> Results:
        out = self.path(f"{file}.icf", env, **keywords)
        return compare(agents, env, n_jobs=self.n_jobs, out=out, **(self.keywords | keywords))

    def path(self, file: str, env: str, **keywords: Any) -> Path | None:
        """A place in the folder, which becomes this run's once its settings are known to work."""
        if self.folder is None:
            return None
        self.scenario(env, **keywords)
        return self.folder.claim() / file

    def _tuned(self, name: str, case: str, env: str, metric: str, keywords: dict[str, Any]) -> dict[str, Any]:
        self.path("settings.toml", env, **keywords)
        agent = make_agent(name, **_papers_model(name))
        keywords = {**self.keywords, **keywords}
        best = tune(agent, _SEARCH[name], env, metric=metric, n_jobs=self.n_jobs, **keywords).best_settings
        pairs = ", ".join(f"{setting} = {value}" for setting, value in best.items())
        line = f"{name} = {{ {pairs} }}"
        self._found.setdefault(case, []).append(line)
        announce(f"{case}: {line}")
        if self.folder is not None:
            sections = ["\n".join([f"[{case}]", *lines, ""]) for case, lines in self._found.items()]
            self.folder.write({"settings.toml": "\n".join(sections).encode()})
        return best


def _papers_model(agent: str) -> dict[str, Any]:
    return {"unrated_weight": 0.0, "prior": "zero"} | ({"start": "raw"} if agent == "thompson" else {})


def _papers_name(ratings: Ratings) -> str:
    sizes = ratings.n_users, ratings.n_items, len(ratings)
    for name, theirs in _PAPERS_DATA.items():
        if np.allclose(sizes, theirs, rtol=[0.2, 0.02, 0.001]):
            return name
    return ""
