"""The file that holds results. docs/formats.md describes it."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import id_array
from icf_gym.migrations import upgrade_results, with_later_keywords
from icf_gym.results.records import Cut, EvaluatedUsers, Run, Trace
from icf_gym.storage import StrPath, save_file

if TYPE_CHECKING:
    from icf_gym.results.results import Results

VERSION = 3
_SPLIT_ARRAYS = ("periods", "likes", "ndcg_weight", "popularity")
_CUT_FIELDS = ("time", "end", "n_eligible")


def write(results: "Results", path: StrPath) -> None:
    arrays: dict[str, np.ndarray] = {}
    splits, runs = {}, []
    for split, some in results.evaluated.items():
        splits[split] = {"users": some.users.tolist(), "hash": some.fingerprint, "cut": None}
        if some.cut:
            splits[split]["cut"] = {name: getattr(some.cut, name) for name in _CUT_FIELDS}
            arrays[f"splits/{split}/returning"] = some.cut.returning
        arrays |= {f"splits/{split}/{name}": getattr(some, name) for name in _SPLIT_ARRAYS}
        arrays |= {f"splits/{split}/oracle/{name}": array for name, array in vars(some.oracle).items()}
    for number, run in enumerate(results.runs):
        runs.append({name: value for name, value in vars(run).items() if name != "trace"})
        arrays |= {f"runs/{number}/{name}": array for name, array in vars(run.trace).items()}
    manifest = {
        "setup": results.setup,
        "versions": results.versions,
        "catalogue": results.catalogue.to_json(),
        "splits": splits,
        "runs": runs,
    }
    save_file(path, "results", VERSION, manifest, arrays)


def parts_of(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[Any, ...]:
    """The arguments of `Results`, from an opened file."""
    upgrade_results(manifest, arrays)
    setup = with_later_keywords(manifest["setup"])

    def trace(folder: str) -> Trace:
        return Trace(*(arrays[f"{folder}/{field.name}"] for field in fields(Trace)))

    def cut(split: str) -> Cut | None:
        stored = manifest["splits"][split]["cut"]
        return Cut(**stored, returning=arrays[f"splits/{split}/returning"]) if stored else None

    evaluated = {
        int(split): EvaluatedUsers(
            users=id_array(stored["users"]),
            oracle=trace(f"splits/{split}/oracle"),
            fingerprint=stored["hash"],
            questions=setup["questions"],
            cut=cut(split),
            **{name: arrays[f"splits/{split}/{name}"] for name in _SPLIT_ARRAYS},
        )
        for split, stored in manifest["splits"].items()
    }
    runs = [Run(trace=trace(f"runs/{number}"), **stored) for number, stored in enumerate(manifest["runs"])]
    return setup, manifest["versions"], Catalogue.from_json(manifest["catalogue"]), evaluated, runs
