"""A running study: who joins which arm, what each round shows, and which answers count."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from icf_gym.agent.adapting import players_of
from icf_gym.agent.base import Agent, provenance_of
from icf_gym.agent.policy import Policy
from icf_gym.data.load import load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError, check_integer
from icf_gym.serving.recommender import Recommendation, Recommender, fit, whole_task
from icf_gym.storage import StrPath
from icf_gym.study.database import Database
from icf_gym.study.design import ANSWERS, DEFAULT_CONSENT, MAX_SLATE_SIZE, PAPERS_ARMS, check_unchanged


class StudyFullError(Exception):
    """No sign-up can be taken now. The message is for the participant."""


@dataclass(frozen=True)
class Limits:
    max_participants: int = 10_000
    sign_ups_per_minute: int = 120

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            check_integer(name, limit)


class Participant(NamedTuple):
    number: int
    arm: str
    seed: int


class Shown(NamedTuple):
    round: int
    item: str
    title: str
    answer: str | None


class Study:
    """All state is in the database, and each change is one transaction, so threads and restarts are safe."""

    def __init__(self, database: Database, arms: Mapping[str, Recommender], limits: Limits) -> None:
        self.database, self.arms, self.limits = database, arms, limits
        self.rounds: int = database.settings["rounds"]
        self.slate_size: int = database.settings["slate_size"]
        self.catalogue = next(iter(arms.values())).catalogue

    @classmethod
    def open(
        cls,
        path: StrPath,
        agents: Any = None,
        dataset: Any = "ml-100k",
        *,
        rounds: int = 10,
        slate_size: int = 5,
        consent: str = DEFAULT_CONSENT,
        limits: Limits = Limits(),
        hit_threshold: float | None = None,
        **reading: Any,
    ) -> "Study":
        """Begin a study in a new file, or carry on with the one there. The defaults are the paper's."""
        check_integer("slate_size", slate_size, 1, MAX_SLATE_SIZE)
        players = players_of(agents or PAPERS_ARMS)
        if len(players) < 2:
            raise InputError("A study compares two or more agents. Name another.")
        if not consent.strip():
            raise InputError("The consent text is empty. Say what participants agree to.")
        ratings = load_ratings(dataset, **reading).with_hit_threshold(hit_threshold)
        check_integer(
            f"With {ratings.n_items:,} items in rounds of {slate_size}, rounds",
            rounds,
            1,
            ratings.n_items // slate_size,
        )
        settings = {
            "agents": {label: player.description() for label, player in players.items()},
            "data": ratings.fingerprint,
            "rounds": rounds,
            "slate_size": slate_size,
            "consent": consent,
        }
        if Path(path).expanduser().is_file() and Path(path).expanduser().stat().st_size:
            with Database(path) as begun:  # before the fitting, which can be slow
                check_unchanged(begun.path, begun.settings, json.loads(json.dumps(settings)))
        task = whole_task(ratings, rounds, slate_size)
        arms = {
            label: _trained(player, ratings) if isinstance(player, Policy) else fit(player, task)
            for label, player in players.items()
        }
        return cls(Database(path, settings), arms, limits)

    def join(self, token: str) -> None:
        """Enrol the holder of `token`, once. Each block of as many people as arms has every arm."""
        with self.database.transaction() as sql:
            if _participant(sql, token):
                return
            sizes = Counter(
                dict(map(tuple, sql.execute("SELECT arm, COUNT(*) FROM participants GROUP BY arm")))
            )
            if sizes.total() >= self.limits.max_participants:
                raise StudyFullError(
                    "This study has all the participants it needs. Thank you for your interest."
                )
            now = time.time()
            recent = sql.execute(
                "SELECT COUNT(*) FROM participants WHERE joined_at BETWEEN ? AND ?", (now - 60, now)
            )
            if recent.fetchone()[0] >= self.limits.sign_ups_per_minute:
                raise StudyFullError("Many people are joining just now. Please try again in a minute.")
            fewest = min(sizes[arm] for arm in self.arms)
            arm = secrets.choice([arm for arm in self.arms if sizes[arm] == fewest])
            sql.execute(
                "INSERT INTO participants VALUES (NULL, ?, ?, ?, ?)",
                (_hashed(token), arm, secrets.randbits(48), now),
            )

    def participant(self, token: str) -> Participant | None:
        with self.database.transaction(writes=False) as sql:
            return _participant(sql, token)

    def offer(self, participant: Participant) -> list[Shown]:
        """The round that awaits answers, chosen and stored if need be; empty once all rounds are done."""
        with self.database.transaction(writes=False) as sql:
            shown = _shown(sql, participant)
        if (waiting := _unfinished(shown)) or len(shown) == self.rounds * self.slate_size:
            return waiting
        slate, number = self.picks(participant), len(shown) // self.slate_size + 1
        with self.database.transaction() as sql:
            if len(_shown(sql, participant)) == len(shown):  # or else another tab has stored this round
                rows = [
                    (participant.number, number, at, str(item), title, time.time())
                    for at, (item, title) in enumerate(slate, 1)
                ]
                sql.executemany("INSERT INTO shown VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)", rows)
        return self.offer(participant)

    def answer(self, participant: Participant, round_number: int, answers: Mapping[str, str]) -> bool:
        """Store answers by item id, and say whether the round is complete. A complete round never changes."""
        with self.database.transaction() as sql:
            slate = [row for row in _shown(sql, participant) if row.round == round_number]
            if (
                not slate
                or not set(answers) <= {row.item for row in slate}
                or not set(answers.values()) <= set(ANSWERS)
            ):
                raise InputError("Those answers are not for the items on offer.")
            if _unfinished(slate):
                changes = [
                    (answer, time.time(), participant.number, item) for item, answer in answers.items()
                ]
                sql.executemany(
                    "UPDATE shown SET answer = ?, answered_at = ? WHERE participant = ? AND item = ?", changes
                )
            return all(row.answer or row.item in answers for row in slate)

    def picks(self, participant: Participant) -> list[Recommendation]:
        """What the participant's agent would show next."""
        with self.database.transaction(writes=False) as sql:
            answered = {row.item: ANSWERS[row.answer] for row in _shown(sql, participant) if row.answer}
        recommender = self.arms[participant.arm]
        low, high = recommender.scale.low, recommender.scale.high
        negative = (
            None if recommender.scale.is_hit(low) else low
        )  # where every rating is a hit, a miss has none
        ratings = {item: high if answer.positive else negative for item, answer in answered.items()}
        return recommender.recommend(ratings, self.slate_size, seed=participant.seed + len(answered))


def _trained(saved: Policy, ratings: Ratings) -> Recommender:
    if not isinstance(saved.policy, Agent) or not (trained_on := provenance_of(saved.policy)):
        raise InputError("A study takes names, icf_gym.Agents and saved agents.")
    trained_on.check_items(ratings)
    return Recommender(saved.policy, ratings.catalogue, ratings.scale)


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _participant(sql: sqlite3.Connection, token: str) -> Participant | None:
    row = sql.execute(
        "SELECT participant, arm, seed FROM participants WHERE token_hash = ?", (_hashed(token),)
    ).fetchone()
    return row and Participant(*row)


def _shown(sql: sqlite3.Connection, participant: Participant) -> list[Shown]:
    query = "SELECT round, item, title, answer FROM shown WHERE participant = ? ORDER BY round, position"
    return [Shown(*row) for row in sql.execute(query, (participant.number,))]


def _unfinished(shown: list[Shown]) -> list[Shown]:
    latest = [row for row in shown if row.round == shown[-1].round]
    return [] if all(row.answer for row in latest) else latest
