"""The folder that an experiment writes to. It never replaces a file that it didn't write."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from icf_gym.errors import InputError, listing
from icf_gym.identity import check_same, in_full
from icf_gym.storage import StrPath, atomic_write, claimed, expanded, write_text


class Folder:
    """`experiment.json` says what the folder is for, and has the hash of each table and figure written."""

    def __init__(self, path: StrPath, purpose: dict[str, Any]) -> None:
        self.path, self._purpose = expanded(path), purpose
        self._record = self.path / "experiment.json"

    def claim(self) -> Path:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Name a folder.")
        if not self._record.exists():
            self._refuse([path.name for path in self.path.glob("table.*")])
            write_text(self._record, json.dumps(self._purpose))
        found, wanted = in_full(self._stored(), self._purpose, ignored=["files"])
        check_same(found, wanted, f"{self.path} holds another experiment, or", "Use another folder.")
        return self.path

    def write(self, files: Mapping[str, bytes]) -> None:
        self.claim()
        with claimed(self._record):
            written = self._stored().get("files", {})
            hashes = {name: xxhash.xxh3_64_hexdigest(content) for name, content in files.items()}
            self._refuse(
                [name for name in files if self._hash(name) not in (None, hashes[name], written.get(name))]
            )
            for name, content in files.items():
                with atomic_write(self.path / name) as file:
                    file.write(content)
                written[name] = hashes[name]
                write_text(self._record, json.dumps(self._purpose | {"files": written}))

    def _stored(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._record.read_bytes()))
        except ValueError, TypeError:
            raise InputError(f"{self._record} is not this experiment's. Use another folder.") from None

    def _hash(self, name: str) -> str | None:
        path = self.path / name
        return xxhash.xxh3_64_hexdigest(path.read_bytes()) if path.exists() else None

    def _refuse(self, names: list[str]) -> None:
        if names:
            raise InputError(
                f"{self.path} has {listing(names)} in it already, which this experiment didn't write. "
                "Move them and run it again, or use another folder."
            )
