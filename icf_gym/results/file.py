"""The file that holds results. docs/formats.md describes it."""

import re
from ast import literal_eval
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import id_array
from icf_gym.migrations import upgraded_description
from icf_gym.results.records import EvaluatedUsers, Run, Trace
from icf_gym.storage import StrPath, save_file

VERSION = 2
_SPLIT_ARRAYS = ("periods", "likes", "ndcg_weight", "popularity")


def write(
    path: StrPath,
    setup: dict[str, Any],
    versions: dict[str, str],
    catalogue: Catalogue,
    evaluated: dict[int, EvaluatedUsers],
    runs: Sequence[Run],
) -> None:
    arrays: dict[str, np.ndarray] = {}
    for split, some in evaluated.items():
        arrays |= {f"splits/{split}/{name}": getattr(some, name) for name in _SPLIT_ARRAYS}
        arrays |= {f"splits/{split}/oracle/{name}": array for name, array in vars(some.oracle).items()}
    for number, run in enumerate(runs):
        arrays |= {f"runs/{number}/{name}": array for name, array in vars(run.trace).items()}
    manifest = {
        "setup": setup,
        "versions": versions,
        "catalogue": catalogue.to_json(),
        "splits": {
            split: {"users": c.users.tolist(), "hash": c.fingerprint} for split, c in evaluated.items()
        },
        "runs": [{name: value for name, value in vars(run).items() if name != "trace"} for run in runs],
    }
    save_file(path, "results", VERSION, manifest, arrays)


def parts_of(
    manifest: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, str], Catalogue, dict[int, EvaluatedUsers], list[Run]]:
    """The arguments of `Results`, from an opened file."""
    if manifest["format_version"] == 1:
        _upgrade(manifest, arrays)

    def trace(folder: str) -> Trace:
        return Trace(*(arrays[f"{folder}/{field.name}"] for field in fields(Trace)))

    evaluated = {
        int(split): EvaluatedUsers(
            users=id_array(stored["users"]),
            oracle=trace(f"splits/{split}/oracle"),
            fingerprint=stored["hash"],
            questions=manifest["setup"]["questions"],
            **{name: arrays[f"splits/{split}/{name}"] for name in _SPLIT_ARRAYS},
        )
        for split, stored in manifest["splits"].items()
    }
    runs = [Run(trace=trace(f"runs/{number}"), **stored) for number, stored in enumerate(manifest["runs"])]
    return (
        manifest["setup"],
        manifest["versions"],
        Catalogue.from_json(manifest["catalogue"]),
        evaluated,
        runs,
    )


def _upgrade(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """From version 1, which recorded no rewards, popularity or kind of observation."""
    setup = manifest["setup"]
    setup |= {"truth": _upgraded_truth(setup["truth"]), "variant": {}}
    setup |= {
        "questions": 0,
        "allow_repeats": False,
        "users_at_once": None,
        "new_items": None,
        "warm_start": 0,
    }
    for split in manifest["splits"]:
        arrays[f"splits/{split}/popularity"] = np.full(len(manifest["catalogue"]["ids"]), np.nan)
    for run in manifest["runs"]:
        run["description"] = upgraded_description(run["description"]) | {"version": None}
    for folder in [name.removesuffix("/items") for name in arrays if name.endswith("/items")]:
        shape = arrays[f"{folder}/items"].shape[:2]
        arrays |= {f"{folder}/reward": np.full(shape, np.nan), f"{folder}/played": np.ones(shape, np.int16)}


def _upgraded_truth(text: str) -> dict[str, Any]:
    if match := re.fullmatch(r"TwoPeriods\(switch_step=(\d+|None)\)", text):
        return {"name": "Drift", "truth": {"name": "Replay"}, "switch_step": literal_eval(match[1])}
    if match := re.fullmatch(r"Simulated\(model=Matchbox\((.*)\), (seed=\d+, rounded=\w+)\)", text):
        model, own = (
            {k: literal_eval(v) for k, v in re.findall(r"(\w+)=([^,]+)", part)} for part in match.groups()
        )
        model["thresholds"] = "shared"
        return upgraded_description({"name": "Simulated", "model": {"name": "Matchbox", **model}, **own})
    return {"name": "Replay"} if text == "Replay()" else {"name": text, "version": None}
