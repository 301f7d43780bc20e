"""Keeps a comparison's finished runs, so that a rerun carries on from them."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from icf_gym.errors import InputError, listing
from icf_gym.identity import check_same, in_full, is_known
from icf_gym.results.records import Run
from icf_gym.results.results import Results

Key = tuple[str, int, int]


class ResultsFile:
    """Each run goes to a file in `PATH.partial`, and at the end all go into `PATH` with what it held.

    A stored run is reused only if all the code behind it has a declared version. Others are run again.
    """

    def __init__(self, path: Path, blank: Results, descriptions: Mapping[str, Any], repeats: int) -> None:
        self._path, self._blank, self._descriptions, self._repeats = path, blank, descriptions, repeats
        self._folder = path.with_name(f"{path.name}.partial")
        self._pieces = sorted(self._folder.glob("*.run"))
        self._stored: dict[Key, Run] = {}
        self._added: dict[Key, Run] = {}
        for stored in filter(Path.exists, (path, *self._pieces)):
            self._absorb(Results.load(stored))

    def reusable(self) -> dict[Key, Run]:
        return {key: run for key, run in self._stored.items() if self._is_reusable(run)}

    def add(self, run: Run) -> None:
        self._added[run.key] = run
        if self._is_reusable(run):
            self._pieces.append(self._folder / f"{uuid.uuid4().hex}.run")
            self._blank.with_runs([run]).save(self._pieces[-1])

    def finish(self, results: Results, complete: bool) -> None:
        """Write the results. The file also keeps any other agent that has run on every split."""
        done, known = {run.key for run in results.runs}, self._stored | self._added
        replaced = {run.agent for key, run in self._stored.items() if key in self._added}
        outdated = replaced.intersection(results.agents)
        others = [run for key, run in known.items() if key not in done and run.agent not in outdated]
        whole = [
            self._stored.get(run.key, run)
            for run in others
            if all((run.agent, split, run.repeat) in known for split in self._blank.evaluated)
        ]
        if results.runs:
            self._blank.with_runs([*results.runs, *whole]).save(self._path, overwrite=True)
        if complete and len(whole) == len(others):
            for piece in self._pieces:
                piece.unlink(missing_ok=True)
        with suppress(OSError):
            self._folder.rmdir()

    def _is_reusable(self, run: Run) -> bool:
        anywhere = {"file": None}  # a saved agent's version is its bytes, so the file may move
        wanted = self._descriptions.get(run.agent, run.description)
        is_wanted = run.description | anywhere == wanted | anywhere
        return is_wanted and is_known([run.description, self._blank.specification()])

    def _absorb(self, stored: Results) -> None:
        holder, remedy = f"{self._path} holds results from", "Use another path."
        check_same(stored.specification(), self._blank.specification(), holder, remedy)
        for run in stored.runs:
            wanted = self._descriptions.get(run.agent, run.description)
            then, now = in_full(run.description, wanted, ignored=_free_to_differ(run.description, wanted))
            check_same(then, now, f"{self._path} holds {run.agent!r} with", remedy)
            self._stored[run.key] = run
            if run.agent in self._descriptions and run.repeat >= self._repeats and not self._is_reusable(run):
                raise InputError(
                    f"{self._path} holds more repeats of {run.agent!r} than this would run again, and its "
                    "code may have changed since. Run as many repeats, or use another path."
                )
        others = [agent for agent in stored.agents if agent not in self._descriptions]
        if others and not is_known(self._blank.specification()):
            raise InputError(
                f"{self._path} also holds {listing(others)}, from an environment whose code may have changed "
                "since. Run those again too, give your wrappers and truth a version, or use another path."
            )


def _free_to_differ(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """Other code is run again. Another file isn't, unless it is a copy: its run would replace the first's."""
    if not is_known(stored):  # as in format 1, which recorded less of what a run was
        return ["version", "code", "trained"]
    return ["file"] if stored.get("version") == wanted.get("version") else ["version", "code"]
