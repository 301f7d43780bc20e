"""The study's SQLite file."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, Self

import pandas as pd

from icf_gym.errors import InputError, MissingDataError
from icf_gym.storage import StrPath

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"icfs")


class Database:
    """One connection, which threads take in turn. A transaction is on disk by the time it ends."""

    def __init__(self, path: StrPath, new_settings: Mapping[str, Any] | None = None) -> None:
        """Open a study. Where there is none yet, begin one if `new_settings` are given."""
        self.path = Path(path).expanduser()
        if new_settings is None and not self.path.is_file():
            raise MissingDataError(
                f"There is no study at {path}. Check the path, or start one with study serve."
            )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._turn = threading.Lock()
        try:
            self._connection = sqlite3.connect(
                self.path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            # The default journal, and not WAL, so that a copy of the one file is always the whole study.
            self._connection.execute("PRAGMA synchronous = EXTRA")
            with self.transaction(writes=new_settings is not None) as sql:
                if new_settings is not None and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                    _create(sql, new_settings)
                self._check_format(sql)
                self.settings = {
                    name: json.loads(value) for name, value in sql.execute("SELECT * FROM settings")
                }
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} can't be opened as a study ({error}). Use another path.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self, writes: bool = True) -> Iterator[sqlite3.Connection]:
        with self._turn, self._connection as sql:
            sql.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield sql

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The participants, and every item shown with its answer, as of one moment. Tokens stay behind."""
        with self.transaction(writes=False) as sql:
            return (
                pd.read_sql("SELECT participant, arm FROM participants ORDER BY participant", sql),
                pd.read_sql("SELECT * FROM shown ORDER BY participant, round, position", sql),
            )

    def _check_format(self, sql: sqlite3.Connection) -> None:
        if sql.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise InputError(f"{self.path} is not an icf-gym study. Use another path.")
        if (version := sql.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise InputError(
                f"{self.path} has schema version {version}, and this release reads up to {VERSION}. "
                "Upgrade icf-gym."
            )


def _create(sql: sqlite3.Connection, settings: Mapping[str, Any]) -> None:
    # Statement by statement, since executescript would commit before the settings are in.
    for statement in resources.files(__package__).joinpath("schema.sql").read_text("utf-8").split(";"):
        sql.execute(statement)
    sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    sql.execute(f"PRAGMA user_version = {VERSION}")
    sql.executemany(
        "INSERT INTO settings VALUES (?, ?)", [(name, json.dumps(v)) for name, v in settings.items()]
    )
