"""The scorecard's columns: our tasks with their controls, and a user's own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from icf_gym.data.known import KNOWN_SETS
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.errors import InputError, check_choice
from icf_gym.evaluation.specification import makers_of
from icf_gym.registration import DEFAULT_ENV

_LARGEST_DOWNLOAD = 50  # megabytes, beyond which a data set is fetched only when asked for


@dataclass(frozen=True)
class Column:
    env: str
    tests: str | None = None
    """What it rewards."""
    control: Any = None
    """A good agent with that one skill taken away."""
    dataset: str | None = None
    """For a task that is about its data."""
    name: str = ""
    """Ours for it; empty for a user's own."""
    wrappers: Wrappers | None = None
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def settings(self, shared: Mapping[str, Any], was_asked_for: bool) -> dict[str, Any]:
        """The environment's keywords that make this task, given those for the whole scorecard."""
        if self.dataset:
            if not was_asked_for:
                _check_data(self.dataset, shared)
            return {}
        horizon = shared.get("horizon", 120)
        if self.name == "slates":
            return {**shared, "slate_size": 5, "horizon": max(1, horizon // 5), "reward": "ndcg"}
        if self.name == "onboarding":
            return {**shared, "horizon": min(20, horizon), "questions": min(20, horizon) // 2}
        return {**shared, **self.keywords}

    def makers(self, settings: dict[str, Any], splits: int) -> dict[int, EnvMaker]:
        """An environment for each split; or just one, where the test users are fixed."""
        only = makers_of(self.env, self.wrappers, 1, settings)
        scenario = next(iter(only.values())).scenario
        is_drawn = scenario.split_rule.split == "random" and scenario.group != "listed"
        if splits != 1 and (is_drawn or scenario.timeline):
            return makers_of(self.env, self.wrappers, splits, settings)
        return only


def _check_data(dataset: str, shared: Mapping[str, Any]) -> None:
    if "dataset" in shared:
        raise InputError("it has its own data.")
    known = KNOWN_SETS[dataset]
    if known.megabytes > _LARGEST_DOWNLOAD and not known.is_here():
        raise InputError(
            f"it takes a download of {known.megabytes:.0f} MB. Run: icf-gym data fetch {dataset}"
        )


def _ours(name: str, env: str, tests: str, without: str = "learning", data: str | None = None) -> Column:
    return Column(env, tests, f"auto:without={without}", data, name)


_OURS = (
    _ours("cold-start", DEFAULT_ENV, "learning a new user's taste"),
    _ours("drift", "ICF-MovieLens-Drift-v0", "knowing which items are rated early and which late", "periods"),
    _ours("handover", "ICF-MovieLens-Handover-v0", "noticing that the user has changed", "change"),
    _ours("slates", DEFAULT_ENV, "saving the best items for the first places", "slates"),
    _ours("onboarding", "ICF-MovieLens-Onboarding-v1", "asking well", "questions"),
    _ours("new-items", "ICF-MovieLens-NewItems-v1", "exploring across users", "new-items"),
    _ours(
        "boredom", "ICF-MovieLens-Boredom-v0", "keeping to a rule of variety, so the user stays", "boredom"
    ),
    _ours("retail", "ICF-Retail-v0", "later orders, from the past alone", data="online-retail"),
    _ours(
        "timeline", "ICF-MovieLens-Timeline-v0", "later ratings, from the past alone", data="ml-latest-small"
    ),
    _ours("jester", "ICF-Jester-v0", "taste alone, on complete ratings", data="jester"),
    _ours("kuairec", "ICF-KuaiRec-v0", "taste alone, on complete viewing", data="kuairec"),
)
COLUMNS = {column.name: column for column in _OURS}


def columns_of(tasks: Any) -> dict[str, Column]:
    """Labelled columns, from what `scorecard` takes as `tasks`."""
    if tasks is None:
        return dict(COLUMNS)
    if isinstance(tasks, Mapping):
        return {str(label): _column_of(task) for label, task in tasks.items()}
    names = [tasks] if isinstance(tasks, str) else list(tasks)
    if not all(isinstance(name, str) for name in names):
        raise InputError(
            "A list of tasks takes names and ids. To give settings, label every task in a dict, such as "
            "{'cold-start': 'cold-start', 'short': {'horizon': 20}}."
        )
    return {name: _column_of(name) for name in names}


def _column_of(task: Any) -> Column:
    if isinstance(task, Mapping):
        keywords = dict(task)
        own = {name: keywords.pop(name, None) for name in ("tests", "control", "wrappers")}
        return Column(keywords.pop("env", DEFAULT_ENV), keywords=keywords, **own)
    if not isinstance(task, str):
        raise InputError(f"A task is a name, an id or a dict of its env and keywords, not {task!r:.80}.")
    is_an_id = task in gym.registry or ":" in task or "-v" in task
    if is_an_id:
        return Column(task)
    check_choice("task", task, COLUMNS)
    return COLUMNS[task]
