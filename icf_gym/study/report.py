"""VOI Table 1b. One person's answers are correlated, so intervals and tests resample people."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from icf_gym.results import tables
from icf_gym.results.statistics import holm
from icf_gym.storage import StrPath
from icf_gym.study.database import Database
from icf_gym.study.design import ANSWERS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = {"liked among seen": ["liked", "disliked"], "wanted among unseen": ["wanted", "unwanted"]}
_RESAMPLES = 9_999
_NOTE = (
    "Shares are Laplace-smoothed, over complete rounds. The 95% intervals resample participants, and "
    "p-values come from permuting participants between arms, with Holm's correction across pairs of arms."
)


@dataclass(frozen=True, repr=False)
class StudyReport:
    participation: pd.DataFrame
    """arm, joined, finished, dropped_out (or still answering), rounds."""
    shares: pd.DataFrame
    """measure, arm, positive, answers, share, ci_low, ci_high."""
    tests: pd.DataFrame
    """measure, arm, against, difference, ci_low, ci_high, p_value, p_holm."""

    @classmethod
    def load(cls, path: StrPath) -> "StudyReport":
        with Database(path) as database:
            return cls.of(*database.frames(), list(database.settings["agents"]), database.settings["rounds"])

    @classmethod
    def of(
        cls, participants: pd.DataFrame, shown: pd.DataFrame, arms: list[str], rounds: int
    ) -> "StudyReport":
        complete = shown[
            shown["answer"].notna().groupby([shown["participant"], shown["round"]]).transform("all")
        ]
        people = participants.set_index("participant")
        people["rounds"] = complete.groupby("participant")["round"].nunique()
        for answer in ANSWERS:
            people[answer] = complete["participant"][complete["answer"] == answer].value_counts()
        by_arm = {arm: people[people["arm"] == arm].drop(columns="arm").fillna(0).astype(int) for arm in arms}

        rng = np.random.default_rng(0)
        shares, tests = [], []
        for measure, answers in MEASURES.items():
            counts = {
                arm: group.loc[group["rounds"] > 0, answers].to_numpy() for arm, group in by_arm.items()
            }
            draws = {arm: _bootstrap(counts[arm], rng) for arm in arms}
            for arm, own in counts.items():
                found = {
                    "positive": own[:, 0].sum(),
                    "answers": own.sum(),
                    "share": smoothed_share(own.sum(axis=0)),
                }
                shares.append({"measure": measure, "arm": arm, **found, **_interval(draws[arm])})
            for first, second in combinations(arms, 2):
                difference, p_value = permutation_test(counts[second], counts[first], rng)
                found = {
                    "difference": difference,
                    **_interval(draws[second] - draws[first]),
                    "p_value": p_value,
                }
                tests.append({"measure": measure, "arm": second, "against": first, **found})
        tested = pd.DataFrame(tests)
        tested["p_holm"] = tested.groupby("measure")["p_value"].transform(holm)
        participation = [_participation(arm, group["rounds"], rounds) for arm, group in by_arm.items()]
        return cls(pd.DataFrame(participation), pd.DataFrame(shares), tested)

    def plot(self) -> "Figure":
        from icf_gym.results.plots import draw_intervals, finish, new_figure

        figure = new_figure(7.5, 1.4 + 0.5 * len(self.participation))
        for ax, (measure, rows) in zip(
            figure.subplots(1, 2, sharey=True), self.shares.groupby("measure"), strict=True
        ):
            draw_intervals(ax, rows["arm"], rows.rename(columns={"share": "mean"}))
            finish(ax, f"Share {measure}, with its 95% interval", "")
        return figure

    def __repr__(self) -> str:
        return "\n\n".join([*map(tables.numbers, (self.participation, self.shares, self.tests)), _NOTE])


def smoothed_share(totals: np.ndarray) -> Any:
    """From counts of positive and negative answers on the last axis."""
    return (totals[..., 0] + 1) / (totals.sum(axis=-1) + 2)


def permutation_test(ours: np.ndarray, theirs: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The difference in shares between two groups of people's counts, and its two-sided p-value."""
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
    n = len(counts)
    if n < 2:
        return np.full(_RESAMPLES, np.nan)
    return np.concatenate(
        [smoothed_share(counts[rng.integers(n, size=(size, n))].sum(axis=1)) for size in _batches(n)]
    )


def _batches(n_people: int) -> list[int]:
    """The resamples, in batches of bounded memory."""
    return [len(part) for part in np.array_split(np.arange(_RESAMPLES), 1 + n_people // 200)]


def _interval(draws: np.ndarray) -> dict[str, float]:
    return dict(zip(("ci_low", "ci_high"), np.percentile(draws, [2.5, 97.5]).tolist(), strict=True))


def _participation(arm: str, rounds_done: pd.Series, rounds: int) -> dict[str, Any]:
    joined, finished = len(rounds_done), int((rounds_done == rounds).sum())
    return {
        "arm": arm,
        "joined": joined,
        "finished": finished,
        "dropped_out": joined - finished,
        "rounds": rounds_done.sum(),
    }
