"""Who takes part: enrolling them, finding them again, and deleting their answers."""

import hashlib
import secrets
import sqlite3
import time
from typing import NamedTuple

from icf_gym.errors import InputError
from icf_gym.storage import StrPath
from icf_gym.study.database import Database

_SELECT = "SELECT participant, arm, seed, code, withdrawn_at IS NOT NULL FROM participants"


class Participant(NamedTuple):
    number: int
    arm: str
    seed: int
    code: str
    has_withdrawn: bool


def as_code(typed: str) -> str:
    """A reference code as it is stored, however it was typed."""
    digits = "".join(filter(str.isalnum, typed)).upper()
    return f"{digits[:4]}-{digits[4:8]}-{digits[8:]}"


def enrol(sql: sqlite3.Connection, token: str, arm: str, panel_id: str | None, code: str | None) -> None:
    code = code or as_code(secrets.token_hex(6))
    sql.execute(
        "INSERT INTO participants (token_hash, arm, seed, joined_at, code, panel_id) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        (_hashed(token), arm, secrets.randbits(48), time.time(), code, panel_id),
    )


def holder_of(database: Database, token: str) -> Participant | None:
    rows = database.rows(f"{_SELECT} WHERE token_hash = ?", _hashed(token))
    return Participant(*rows[0]) if rows else None


def holder_of_code(database: Database, code: str) -> Participant | None:
    rows = database.rows(f"{_SELECT} WHERE code = ?", as_code(code))
    return Participant(*rows[0]) if rows else None


def is_taking_part(database: Database, participant: Participant) -> bool:
    query = f"{_SELECT} WHERE participant = ? AND withdrawn_at IS NULL"
    return bool(database.rows(query, participant.number))


def withdraw(database: Database, participant: Participant) -> int:
    """Delete someone's answers and panel id, and say how many answers. Their row stays, to be counted."""
    with database.transaction() as sql:
        own = (participant.number,)
        (n_answers,) = sql.execute("SELECT count(answer) FROM shown WHERE participant = ?", own).fetchone()
        sql.execute("DELETE FROM shown WHERE participant = ?", own)
        sql.execute(
            "UPDATE participants SET panel_id = NULL, withdrawn_at = coalesce(withdrawn_at, ?) "
            "WHERE participant = ?",
            (time.time(), *own),
        )
    return n_answers


def remove_participant(study: StrPath, code: str) -> int:
    """Withdraw the person with this reference code or panel id, and return how many answers were deleted."""
    with Database(study) as database:
        panel_id = code.strip().removeprefix("'")  # as a CSV export may have it
        participant = holder_of(database, f"id {panel_id}") or holder_of_code(database, code)
    if participant is None:
        raise InputError(f"Nobody in {study} has the reference code or id {code!r}. Check it, and the file.")
    with Database(study, {}) as database:
        return withdraw(database, participant)


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
