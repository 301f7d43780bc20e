"""VOI Table 1b. One person's answers are correlated, so intervals and tests resample people."""

import re
import textwrap
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from icf_gym.errors import InputError, listing
from icf_gym.progress import announce
from icf_gym.results import tables
from icf_gym.results.statistics import holm
from icf_gym.storage import StrPath, atomic_write, expanded
from icf_gym.study.database import Database
from icf_gym.study.design import ANSWERS
from icf_gym.study.wording import NEUTRAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {"liked_share": ["liked", "disliked"], "wanted_share": ["wanted", "unwanted"]}
_IDLE_MINUTES = 30
_NO_ANSWERS = "no answers yet"
_TOO_FEW = "too few answers"
_PLOT_FORMATS = ("png", "pdf", "svg", "eps", "jpg", "jpeg", "tif", "tiff", "webp")
_RESAMPLES = 9_999
_NOTE = (
    "Shares are Laplace-smoothed, over complete rounds. The 95% intervals resample participants, and "
    "p-values come from permuting participants between arms, with Holm's correction across pairs of arms. "
    f"Someone who is unfinished has dropped out after {_IDLE_MINUTES} minutes without an answer."
)


@dataclass(frozen=True, repr=False)
class StudyReport:
    participation: pd.DataFrame
    """arm, joined, finished, still_answering, dropped_out, withdrew, rounds."""
    shares: pd.DataFrame
    """measure, arm, positive, answers, share, ci_low, ci_high. The share of no answers is NaN."""
    tests: pd.DataFrame
    """measure, arm, against, difference, ci_low, ci_high, p_value, p_holm. NaN if an arm has no answers."""
    changes: tuple[str, ...] = ()
    """What changed while the study ran, and was accepted."""

    @classmethod
    def load(cls, path: StrPath) -> StudyReport:
        with Database(path) as database:
            return cls.of(*database.frames(), database.settings)

    @classmethod
    def of(cls, participants: pd.DataFrame, shown: pd.DataFrame, settings: Mapping[str, Any]) -> StudyReport:
        people = tallied(participants, shown, settings["rounds"])
        by_arm = {arm: people[people["arm"] == arm] for arm in settings["agents"]}
        answering = {arm: group[group["rounds"] > 0] for arm, group in by_arm.items()}
        rng = np.random.default_rng(0)
        shares, tests = [], []
        for name, answers in _MEASURES.items():
            measure = settings["wording"][name]
            counts = {arm: group[answers].to_numpy() for arm, group in answering.items()}
            draws = {arm: _bootstrap(own, rng) for arm, own in counts.items()}
            for arm, own in counts.items():
                share = smoothed_share(own.sum(axis=0)) if own.any() else np.nan
                found = {"positive": own[:, 0].sum(), "answers": own.sum(), "share": share}
                shares.append({"measure": measure, "arm": arm, **found, **_interval(draws[arm])})
            for first, second in combinations(by_arm, 2):
                difference, p_value = permutation_test(counts[second], counts[first], rng)
                found = {"measure": measure, "arm": second, "against": first, "difference": difference}
                tests.append({**found, **_interval(draws[second] - draws[first]), "p_value": p_value})
        tested = pd.DataFrame(tests)
        tested["p_holm"] = tested.dropna(subset="p_value").groupby("measure")["p_value"].transform(holm)
        participation = [_participation(arm, group) for arm, group in by_arm.items()]
        changes = tuple(
            f"From {pd.Timestamp(change['at'], unit='s'):%Y-%m-%d %H:%M} UTC, {change['what']}."
            for change in settings.get("changes", [])
        )
        return cls(pd.DataFrame(participation), pd.DataFrame(shares), tested, changes)

    def plot(self) -> "Figure":
        from icf_gym.results.plots import draw_intervals, finish, new_figure
        from icf_gym.study.fonts import families_for

        names = [textwrap.fill(re.sub(r"([:,])\s*", r"\1 ", arm), 28) for arm in self.participation["arm"]]
        row_inches = 0.35 + 0.17 * max(name.count("\n") + 1 for name in names)
        shares, families = self.shares, families_for([*names, *self.shares["measure"]])
        if families is None:
            announce("No installed font has the letters of the shares' names, so the plot has English ones.")
            english = dict(zip(shares["measure"].unique(), map(NEUTRAL.get, _MEASURES), strict=True))
            shares = shares.assign(measure=shares["measure"].map(english))
        figure = new_figure(9, 1.2 + row_inches * len(names))
        measures = shares.groupby("measure", sort=False)
        for ax, (measure, rows) in zip(figure.subplots(1, 2, sharey=True), measures, strict=True):
            draw_intervals(ax, names, rows.rename(columns={"share": "mean"}))
            for row in np.flatnonzero(rows["share"].isna()):
                ax.text(0.5, row, _NO_ANSWERS, ha="center", va="center", color="dimgrey")
            finish(ax, textwrap.fill(f"Share {measure}", 32) + ",\nwith its 95% interval", "")
            for row in np.flatnonzero(rows["share"].notna() & rows["ci_low"].isna()):
                ax.text(0.5, row + 0.3, _TOO_FEW, ha="center", va="center", color="dimgrey")
            ax.set_xlim(0, 1)
            for label in (ax.xaxis.label, *ax.get_yticklabels()):
                label.set_fontfamily(families or label.get_fontfamily())
        return figure

    def save_plot(self, path: StrPath) -> None:
        path = expanded(path)
        if (kind := path.suffix[1:].lower()) not in _PLOT_FORMATS:
            raise InputError(f"{path} is no name for a picture. End it in one of: {listing(_PLOT_FORMATS)}.")
        with atomic_write(path) as file:
            self.plot().savefig(file, format=kind, dpi=200)

    def __repr__(self) -> str:
        found = [_printed(self.shares, "share"), _printed(self.tests, "difference")]
        return "\n\n".join([tables.numbers(self.participation), *found, _NOTE, *self.changes])


def smoothed_share(totals: np.ndarray) -> Any:
    """From counts of positive and negative answers on the last axis."""
    return (totals[..., 0] + 1) / (totals.sum(axis=-1) + 2)


def permutation_test(ours: np.ndarray, theirs: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The difference in shares between two groups of people's counts, and its two-sided p-value."""
    if not (ours.any() and theirs.any()):
        return np.nan, np.nan
    everyone = np.concatenate([ours, theirs])

    def difference(totals: np.ndarray) -> Any:
        return smoothed_share(totals) - smoothed_share(everyone.sum(axis=0) - totals)

    observed = difference(ours.sum(axis=0))
    is_ours = np.arange(len(everyone)) < len(ours)
    permuted = [
        rng.permuted(np.tile(is_ours, (size, 1)), axis=1) @ everyone for size in _batches(len(everyone))
    ]
    n_as_far = np.count_nonzero(np.abs(difference(np.concatenate(permuted))) >= abs(observed) - 1e-12)
    return float(observed), (1 + n_as_far) / (1 + _RESAMPLES)


def _bootstrap(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """NaN unless two people or more have answered, and have done so differently."""
    n = len(counts)
    if len(np.unique(counts[counts.any(axis=1)], axis=0)) < 2:
        return np.full(_RESAMPLES, np.nan)
    return np.concatenate(
        [smoothed_share(counts[rng.integers(n, size=(size, n))].sum(axis=1)) for size in _batches(n)]
    )


def _batches(n_people: int) -> list[int]:
    """The resamples, in batches of bounded memory."""
    return [len(part) for part in np.array_split(np.arange(_RESAMPLES), 1 + n_people // 200)]


def _interval(draws: np.ndarray) -> dict[str, float]:
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    return {"ci_low": low, "ci_high": high} if low < high else {"ci_low": np.nan, "ci_high": np.nan}


def tallied(participants: pd.DataFrame, shown: pd.DataFrame, rounds: int) -> pd.DataFrame:
    """Each person's arm and state, their complete rounds, and how often they gave each answer in those."""
    people, complete = participants.set_index("participant"), shown.dropna(subset="submitted_at")
    counts = {
        answer: complete["participant"][complete["answer"] == answer].value_counts() for answer in ANSWERS
    }
    for name, count in {"rounds": complete.groupby("participant")["round"].nunique(), **counts}.items():
        people[name] = count.reindex(people.index, fill_value=0)
    since = time.time() - 60 * _IDLE_MINUTES
    lately = shown["participant"][(shown[["shown_at", "answered_at"]].astype(float) > since).any(axis=1)]
    is_active = people.index.isin(lately) | (people["joined_at"] > since)
    people["state"] = np.select(
        [people["withdrawn_at"].notna(), people["rounds"] == rounds, is_active.astype(bool)],
        ["withdrew", "finished", "still_answering"],
        "dropped_out",
    )
    return people


def _participation(arm: str, people: pd.DataFrame) -> dict[str, Any]:
    states = ("finished", "still_answering", "dropped_out", "withdrew")
    counts = {state: int((people["state"] == state).sum()) for state in states}
    return {"arm": arm, "joined": len(people), **counts, "rounds": people["rounds"].sum()}


def _printed(table: pd.DataFrame, estimate: str) -> str:
    cells = table.map(lambda cell: f"{cell:.4g}" if isinstance(cell, float) else str(cell)).mask(table.isna())
    cells.loc[table[estimate].notna() & table["ci_low"].isna(), "ci_low"] = _TOO_FEW
    return tables.text(cells.fillna({estimate: _NO_ANSWERS}).set_index("measure"))
