"""Keeps a comparison's finished runs, so that a rerun carries on from them."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from icf_gym.errors import InputError
from icf_gym.evaluation.records import Run
from icf_gym.evaluation.results import Results
from icf_gym.evaluation.results_file import name_clash
from icf_gym.storage import StrPath


class Checkpoint:
    """Each run goes to a file in `PATH.partial`, and at the end all go into `PATH` with what it held."""

    def __init__(self, path: StrPath | None, blank: Results, descriptions: Mapping[str, Any]) -> None:
        self._blank, self._descriptions = blank, descriptions
        self._path = None if path is None else Path(path).expanduser()
        self.runs: dict[tuple[str, int, int], Run] = {}
        self._pieces: list[Path] = []
        if self._path is not None:
            self._folder = self._path.with_name(f"{self._path.name}.partial")
            self._pieces = sorted(self._folder.glob("*.run"))
            for stored in (self._path, *self._pieces):
                self._absorb(stored)
            self._folder.mkdir(parents=True, exist_ok=True)  # an unwritable path fails before the work

    def add(self, run: Run) -> None:
        self.runs[run.key] = run
        if self._path is not None:
            self._pieces.append(self._folder / f"{uuid.uuid4().hex}.run")
            self._blank.with_runs([run]).save(self._pieces[-1])

    def finish(self, keys: Sequence[tuple[str, int, int]], complete: bool) -> Results:
        """The results with these runs. The file also keeps any other agent that has run on every split."""
        results = self._blank.with_runs([self.runs[key] for key in keys])
        if self._path is not None:
            self._absorb(self._path)  # another process may have added to it
            others = [run for key, run in self.runs.items() if key not in set(keys)]
            whole = [run for run in others if self._has_every_split(run)]
            if results.runs:
                self._blank.with_runs([*results.runs, *whole]).save(self._path, overwrite=True)
            if complete and len(whole) == len(others):
                for piece in self._pieces:
                    piece.unlink(missing_ok=True)
            with suppress(OSError):
                self._folder.rmdir()
        return results

    def _has_every_split(self, run: Run) -> bool:
        return all((run.agent, split, run.repeat) in self.runs for split in self._blank.cohorts)

    def _absorb(self, path: Path) -> None:
        if not path.exists():
            return
        stored = Results.load(path)
        try:
            self._blank.check_compatible(stored)
            for run in stored.runs:
                if self._descriptions.get(run.agent, run.description) != run.description:
                    raise name_clash(run.agent)
        except InputError as error:
            raise InputError(f"{path} holds results from other settings. Use another path. {error}") from None
        self.runs = {run.key: run for run in stored.runs} | self.runs
