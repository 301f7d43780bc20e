"""A metric's value in each episode, as a frame by split, repeat and user; and estimates from such frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from icf_gym.data.ids import as_label
from icf_gym.errors import InputError
from icf_gym.results.records import EvaluatedUsers
from icf_gym.results.statistics import Estimate, estimate, holm, signed_rank_p


def paired(ours: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    """Both agents' episodes, with values only for the users of a split for whom both have one."""
    sides = ours, baseline
    has_both = np.logical_and(*(side.groupby(["split", "user"]).count() > 0 for side in sides))
    kept = [side.where(has_both.loc[side.index.droplevel("repeat")].to_numpy()) for side in sides]
    return pd.concat(kept, keys=[False, True], names=["baseline"])


def estimated(episodes: pd.DataFrame) -> Estimate:
    """The mean of each column; or of `paired` episodes, the difference."""
    index = episodes.index.to_frame(index=False)
    users, splits, repeats = (pd.factorize(index[level])[0] for level in ("user", "split", "repeat"))
    less = index["baseline"].to_numpy() if "baseline" in index else None
    # The repeats of a split share its training users, so the split may be the larger source of luck.
    return estimate(episodes.to_numpy(), users, [splits * (repeats.max() + 1) + repeats, splits], less)


def paired_test(ours: pd.DataFrame, theirs: pd.DataFrame) -> dict[str, np.ndarray]:
    """difference, ci_low, ci_high and p_value: Wilcoxon's test after one fit, and a t-test after several."""
    both = paired(ours, theirs)
    difference = estimated(both)
    mean, low, high = difference.interval().values()
    if both.groupby(["split", "repeat"]).ngroups > 1:
        p_values = difference.p_value()
    else:
        p_values = (ours - theirs).apply(signed_rank_p).to_numpy()
    return {"difference": mean, "ci_low": low, "ci_high": high, "p_value": p_values}


def ranked(scores: Mapping[str, pd.DataFrame]) -> list[str]:
    """The agents that have any score, with the highest mean first."""
    scored = [agent for agent, values in scores.items() if values.notna().any(axis=None)]
    return sorted(scored, key=lambda agent: -scores[agent].mean(axis=None))


def against(scores: Mapping[str, pd.DataFrame], baseline: str) -> pd.DataFrame:
    """Each other agent's `paired_test` at one step, and whether it is `significant` by Holm's correction."""
    others = [agent for agent in scores if agent != baseline]
    tests = [pd.DataFrame(paired_test(scores[agent], scores[baseline]), [agent]) for agent in others]
    table = pd.concat(tests)
    return table.assign(significant=holm(table["p_value"].to_numpy()) < 0.05)


def by_group(
    episodes: pd.DataFrame, groups: Any, evaluated: Mapping[int, EvaluatedUsers]
) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """The episodes of each group of users, with its column for a table. Users in none are left out."""
    if groups is None:
        return [({}, episodes)]
    users = episodes.index.get_level_values("user").tolist()
    if isinstance(groups, str) and groups == "returning":
        labels = _new_or_returning(episodes, evaluated)
    elif isinstance(groups, Mapping | pd.Series):
        known = {as_label(user): group for user, group in groups.items()}
        labels = [known.get(str(user)) for user in users]
    elif callable(groups):
        labels = list(map(groups, users))
    else:
        raise InputError(
            "by must be a dict, a Series or a function from user ids to groups, or 'returning'; "
            f"not {groups!r:.80}."
        )
    found = [({"group": group}, rows) for group, rows in episodes.groupby(pd.Series(labels, episodes.index))]
    if not found:
        raise InputError(f"by gives none of the evaluated users a group. They have ids such as {users[0]!r}.")
    return found


def _new_or_returning(episodes: pd.DataFrame, evaluated: Mapping[int, EvaluatedUsers]) -> list[Any]:
    """A user who is new at one cut is returning at the next."""
    returning: set[tuple[int, Any]] = set()
    for split, some in evaluated.items():
        if some.cut is None:
            raise InputError("Only a split by time has returning users. Compare with split='time'.")
        returning |= {(split, user) for user in some.users[some.cut.returning].tolist()}
    return ["returning" if key in returning else "new" for key in episodes.index.droplevel("repeat")]
