"""What language models were asked, and what they said."""

from collections.abc import Sequence

import pandas as pd

from icf_gym.errors import InputError
from icf_gym.results.records import Run

_NEARLY_ALL = 0.9
_FEWEST_TO_JUDGE = 10


def transcripts_of(runs: Sequence[Run]) -> pd.DataFrame:
    rows = [
        {"agent": run.agent, "split": run.split, "repeat": run.repeat, **said, "valid": bool(said["picks"])}
        for run in runs
        for said in sorted(run.transcript, key=lambda said: (said["user"], said["step"]))
    ]
    if not rows:
        raise InputError("No agent here has transcripts. Only an icf_gym.Chat does.")
    return pd.DataFrame(rows)


def notes_on_replies(runs: Sequence[Run]) -> list[str]:
    """For each agent, the share of its replies that named no candidate; and any number that it kept to."""
    if not any(run.transcript for run in runs):
        return []
    notes = []
    for agent, said in transcripts_of(runs).groupby("agent", sort=False):
        invalid = 1 - said["valid"].mean()
        note = f"{invalid:.1%} of the {len(said):,} replies of `{agent}` were invalid, and paid nothing."
        firsts = said["picks"][said["valid"]].map(lambda picks: picks[0])
        shares = firsts.value_counts(normalize=True)
        if len(firsts) >= _FEWEST_TO_JUDGE and shares.iloc[0] >= _NEARLY_ALL:
            note += f" {shares.iloc[0]:.0%} of the others picked number {shares.index[0]}, as good as random."
        notes.append(note)
    return notes
