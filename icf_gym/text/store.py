"""Replies on disk, so that no call is paid for twice. docs/formats.md describes the file."""

import json
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from icf_gym.errors import InputError

VERSION = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS replies (model TEXT, question TEXT, reply TEXT, PRIMARY KEY (model, question));
PRAGMA user_version = {VERSION};
"""
_one_at_a_time = threading.Lock()  # SQLite's own waiting polls, which is slow among many threads


@dataclass(frozen=True)
class ReplyStore:
    """One model's replies. With no `path` it keeps nothing. Threads and processes may share it."""

    path: Path | None = None
    model: str = ""

    def __post_init__(self) -> None:
        if self.path is None:
            return
        try:
            with closing(sqlite3.connect(self.path)) as database:
                if database.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                    raise InputError(f"{self.path} is from a later release. Upgrade icf-gym.")
                database.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path} can't hold replies ({error}). Move it, or use another path."
            ) from None

    def __len__(self) -> int:
        counted = self._run("SELECT count(*) FROM replies WHERE model = ?")
        return counted[0] if counted else 0

    def get(self, question: str) -> str | None:
        found = self._run("SELECT reply FROM replies WHERE model = ? AND question = ?", _key(question))
        return json.loads(found[0]) if found else None

    def put(self, question: str, reply: str) -> None:
        # As JSON, since a model may send half a character, which SQLite would refuse.
        self._run("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", _key(question), json.dumps(reply))

    def _run(self, statement: str, *values: str) -> Any:
        if self.path is None:
            return None
        with _one_at_a_time, closing(sqlite3.connect(self.path, timeout=60, autocommit=True)) as database:
            database.execute("PRAGMA synchronous = OFF")  # quick, and it still survives a killed process
            return database.execute(statement, (self.model, *values)).fetchone()


def _key(question: str) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(question).encode())
