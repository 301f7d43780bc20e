"""The file that holds results. docs/formats.md describes it."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import id_array
from icf_gym.errors import InputError
from icf_gym.evaluation.records import Cohort, Run, Trace
from icf_gym.storage import StrPath, load_file, save_file

VERSION = 1
_COHORT_ARRAYS = ("periods", "likes", "ndcg_weight")


def write(
    path: StrPath,
    setup: dict[str, Any],
    versions: dict[str, str],
    catalogue: Catalogue,
    cohorts: dict[int, Cohort],
    runs: Sequence[Run],
) -> None:
    arrays: dict[str, np.ndarray] = {}
    for split, cohort in cohorts.items():
        arrays |= {f"splits/{split}/{name}": getattr(cohort, name) for name in _COHORT_ARRAYS}
        arrays |= {f"splits/{split}/oracle/{name}": array for name, array in vars(cohort.oracle).items()}
    for number, run in enumerate(runs):
        arrays |= {f"runs/{number}/{name}": array for name, array in vars(run.trace).items()}
    manifest = {
        "setup": setup,
        "versions": versions,
        "catalogue": catalogue.to_json(),
        "splits": {split: {"users": c.users.tolist(), "hash": c.fingerprint} for split, c in cohorts.items()},
        "runs": [{name: value for name, value in vars(run).items() if name != "trace"} for run in runs],
    }
    save_file(path, "results", VERSION, manifest, arrays)


def read(path: StrPath) -> tuple[dict[str, Any], dict[str, str], Catalogue, dict[int, Cohort], list[Run]]:
    manifest, arrays = load_file(path, "results", VERSION)

    def trace(folder: str) -> Trace:
        return Trace(*(arrays[f"{folder}/{field.name}"] for field in fields(Trace)))

    cohorts = {
        int(split): Cohort(
            users=id_array(stored["users"]),
            oracle=trace(f"splits/{split}/oracle"),
            fingerprint=stored["hash"],
            **{name: arrays[f"splits/{split}/{name}"] for name in _COHORT_ARRAYS},
        )
        for split, stored in manifest["splits"].items()
    }
    runs = [Run(trace=trace(f"runs/{number}"), **stored) for number, stored in enumerate(manifest["runs"])]
    return manifest["setup"], manifest["versions"], Catalogue.from_json(manifest["catalogue"]), cohorts, runs


def name_clash(agent: str) -> InputError:
    return InputError(
        f"Both results have an agent called {agent!r}, but its settings, code or seed differ. "
        "Give one another label, by passing compare a dict."
    )
