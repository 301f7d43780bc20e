"""The study's SQLite file."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from importlib import resources
from typing import Any

import pandas as pd

from icf_gym.errors import InputError, MissingDataError
from icf_gym.storage import StrPath, expanded

VERSION = 2
LOCK_WAIT_SECONDS = 10.0
_APPLICATION_ID = int.from_bytes(b"icfs")
_PRAGMAS = (
    # The default journal, and not WAL, so that a copy of the one file is always the whole study.
    "synchronous = EXTRA",
    "fullfsync = ON",  # on macOS a plain fsync stops at the drive's cache
    "secure_delete = ON",  # withdrawn answers are overwritten
)
_PASSING_FAULTS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


class UnavailableError(OSError):
    """The file is locked or can't be written just now. Nothing was changed."""


class Database(AbstractContextManager["Database"]):
    """One connection, which threads take in turn. A transaction is on disk by the time it ends."""

    def __init__(self, path: StrPath, new_settings: Mapping[str, Any] | None = None) -> None:
        """Open a study to read. With `new_settings`, to write: it is begun or upgraded, and gets them."""
        self.path = expanded(path)
        if new_settings is None and not self.path.is_file():
            raise MissingDataError(
                f"There is no study at {path}. Check the path, or start one with study serve."
            )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._turn = threading.RLock()
        try:
            with self._explained():
                self._connection = _connect(self.path)
                if new_settings is None:
                    self._upgrade_a_copy()
                else:
                    self._store(new_settings)
            self.settings = {name: json.loads(value) for name, value in self.rows("SELECT * FROM settings")}
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} can't be opened as a study ({error}). Use another path.") from None

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self, writes: bool = True) -> Iterator[sqlite3.Connection]:
        with self._turn, self._explained(), self._connection as sql:
            sql.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield sql

    def rows(self, query: str, *values: Any) -> list[Any]:
        """What one query reads. Inside a transaction, it is part of that."""
        with self._turn, self._explained():
            return self._connection.execute(query, values).fetchall()

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The participants, and every item shown with its answer, as of one moment. Tokens stay behind."""
        columns = "participant, arm, code, panel_id, joined_at, withdrawn_at"
        with self.transaction(writes=False) as sql:
            return (
                pd.read_sql(f"SELECT {columns} FROM participants ORDER BY participant", sql),
                pd.read_sql("SELECT * FROM shown ORDER BY participant, round, position", sql),
            )

    def _store(self, settings: Mapping[str, Any]) -> None:
        with self.transaction() as sql:
            if not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                _create(sql)
            if self._version() == 1:
                _upgrade(sql)
            rows = [(name, json.dumps(value)) for name, value in settings.items()]
            sql.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    def _upgrade_a_copy(self) -> None:
        """Reading leaves the file as it is: it may be archived, or still be served by an earlier release."""
        if self._version() < VERSION:
            with closing(self._connection) as original:
                self._connection = _connect(":memory:")
                original.backup(self._connection)
            self._store({})

    def _version(self) -> int:
        [(application_id, version)] = self.rows("SELECT * FROM pragma_application_id, pragma_user_version")
        if application_id != _APPLICATION_ID:
            raise InputError(f"{self.path} is not an icf-gym study. Use another path.")
        if version > VERSION:
            raise InputError(
                f"{self.path} has schema version {version}, and this release reads up to {VERSION}. "
                "Upgrade icf-gym."
            )
        return version

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in _PASSING_FAULTS:
                raise
            raise UnavailableError(
                f"{self.path} can't be used just now ({error}). "
                "Close any other program that has it open, and check that it can be written."
            ) from None


def _connect(path: StrPath) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _create(sql: sqlite3.Connection) -> None:
    _run(sql, "schema.sql")
    sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    sql.execute(f"PRAGMA user_version = {VERSION}")


def _upgrade(sql: sqlite3.Connection) -> None:
    tables = ("shown", "participants", "settings")
    sql.execute("DROP INDEX participants_by_time")
    for table in tables:
        sql.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    _create(sql)
    _run(sql, "from_version1.sql")
    for table in tables:
        sql.execute(f"DROP TABLE old_{table}")


def _run(sql: sqlite3.Connection, script: str) -> None:
    # Statement by statement, since executescript would commit halfway through the change.
    for statement in resources.files(__package__).joinpath(script).read_text("utf-8").split(";"):
        sql.execute(statement)
