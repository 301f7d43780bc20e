"""A running study: who joins which arm, what each round shows, and which answers count."""

import secrets
import time
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from icf_gym.data.load import load_ratings
from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError, check_integer, listing
from icf_gym.serving.fitting import whole_task
from icf_gym.serving.recommendation import Recommendation
from icf_gym.serving.recommender import Recommender
from icf_gym.storage import StrPath
from icf_gym.study.arms import describe_arm, fitted_arm, next_picks, picks_digest, players_for
from icf_gym.study.database import Database
from icf_gym.study.design import ANSWERS, POSITIVE_ANSWERS, Limits, Recruiting, default_consent
from icf_gym.study.participants import Participant, enrol, holder_of, is_taking_part
from icf_gym.study.restart import Begun, titles_digest
from icf_gym.study.titles import is_about_movies
from icf_gym.study.wording import FOR_MOVIES, checked_wording

_MAX_SLATE_SIZE = 50
_USUAL_LIMITS, _OPEN_TO_ALL = Limits(), Recruiting()


class Shown(NamedTuple):
    round: int
    item: str
    answer: str | None
    is_submitted: bool


class Outcome(Enum):
    """What came of sending a round's answers."""

    COMPLETE = auto()
    INCOMPLETE = auto()
    FIRST_ANSWERS_STAND = auto()


@dataclass(eq=False, repr=False)
class Study:
    """All state is in the database, and each change is one transaction, so threads and restarts are safe."""

    database: Database
    arms: Mapping[str, Recommender]
    ratings: Ratings
    limits: Limits
    recruiting: Recruiting

    def __post_init__(self) -> None:
        self.rounds: int = self.database.settings["rounds"]
        self.slate_size: int = self.database.settings["slate_size"]
        self.wording: dict[str, str] = self.database.settings["wording"]

    @classmethod
    def open(
        cls,
        path: StrPath,
        agents: Any = None,
        dataset: Any = "ml-100k",
        *,
        rounds: int = 10,
        slate_size: int = 5,
        consent: str | None = None,
        wording: Mapping[str, str] | None = None,
        limits: Limits = _USUAL_LIMITS,
        recruiting: Recruiting = _OPEN_TO_ALL,
        accept_changes: bool = False,
        hit_threshold: float | None = None,
        **reading: Any,
    ) -> Study:
        """Begin a study in a new file, or carry on with the one there. The defaults are the paper's."""
        check_integer("slate_size", slate_size, 1, _MAX_SLATE_SIZE)
        begun = Begun.at(path)
        players = players_for(agents, begun.agents)
        if consent is not None and not consent.strip():
            raise InputError("The consent text is empty. Say what participants agree to.")
        ratings = load_ratings(dataset, **reading).with_hit_threshold(hit_threshold)
        most_rounds = ratings.n_items // slate_size
        check_integer(
            f"With {ratings.n_items:,} items in rounds of {slate_size}, rounds", rounds, 1, most_rounds
        )
        usual_wording = begun.settings.get("wording", FOR_MOVIES if is_about_movies(ratings) else {})
        settings: dict[str, Any] = {
            "agents": {label: describe_arm(player) for label, player in players.items()},
            "data": ratings.fingerprint,
            "titles": titles_digest(ratings.catalogue),
            "rounds": rounds,
            "slate_size": slate_size,
            "consent": consent or begun.settings.get("consent", default_consent(recruiting)),
            "wording": checked_wording({**usual_wording, **(wording or {})}),
            "id_parameter": recruiting.id_parameter,
            # Cookies don't tell ports apart, so two studies on one machine need names of their own.
            "cookie": begun.settings.get("cookie", f"study-{secrets.token_hex(4)}"),
        }
        language = settings["wording"]["language"]
        if consent is None and not begun.settings and language.lower().partition("-")[0] != "en":
            raise InputError(
                f"The wording is in {language!r}, but the default consent text is in English. "
                "Give people one that they can read, with --consent FILE."
            )
        begun.check_design(settings)  # before the fitting, which can be slow
        task = whole_task(ratings, rounds, slate_size)
        arms = {label: fitted_arm(player, task) for label, player in players.items()}
        settings["picks"] = {label: picks_digest(arm, rounds, slate_size) for label, arm in arms.items()}
        if unseeded := [label for label, picks in settings["picks"].items() if picks is None]:
            warnings.warn(
                f"A restart can't tell whether {listing(unseeded)} has been edited, since its picks don't "
                "repeat. Draw its random numbers from self.rng.",
                stacklevel=2,
            )
        settings["changes"] = begun.changes(settings, ratings.catalogue, accept_changes)
        return cls(Database(path, settings), arms, ratings, limits, recruiting)

    def is_full(self) -> bool:
        return self._arm_sizes().total() >= self.limits.max_participants

    def join(self, token: str, panel_id: str | None = None, code: str | None = None) -> bool:
        """Enrol the holder of `token` once, if the limits allow. Each block of people has every arm once."""
        with self.database.transaction() as sql:
            if self.participant(token):
                return True
            sizes, now = self._arm_sizes(), time.time()
            query = "SELECT COUNT(*) FROM participants WHERE joined_at BETWEEN ? AND ?"
            (n_recent,) = sql.execute(query, (now - 60, now)).fetchone()
            if sizes.total() >= self.limits.max_participants or n_recent >= self.limits.sign_ups_per_minute:
                return False
            fewest = min(sizes[arm] for arm in self.arms)
            smallest_arms = [arm for arm in self.arms if sizes[arm] == fewest]
            enrol(sql, token, secrets.choice(smallest_arms), panel_id, code)
            return True

    def participant(self, token: str) -> Participant | None:
        return holder_of(self.database, token)

    def offer(self, participant: Participant) -> list[Shown] | None:
        """The open round, chosen and stored if need be. Empty after the last, and None after withdrawal."""
        shown = self._shown(participant)
        if not is_taking_part(self.database, participant):  # asked second, as withdrawing empties `shown`
            return None
        waiting = [row for row in shown if not row.is_submitted]
        if waiting or len(shown) == self.rounds * self.slate_size:
            return waiting
        slate, number = self.picks(participant), len(shown) // self.slate_size + 1
        with self.database.transaction() as sql:
            # Meanwhile another tab may have stored this round, or withdrawn.
            if len(self._shown(participant)) == len(shown) and is_taking_part(self.database, participant):
                rows = [
                    (participant.number, number, at, str(item), title, time.time())
                    for at, (item, title) in enumerate(slate, 1)
                ]
                sql.executemany("INSERT INTO shown VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, NULL)", rows)
        return self.offer(participant)

    def answer(
        self, participant: Participant, round_number: int, answers: Mapping[str, str], is_draft: bool = False
    ) -> Outcome:
        """Store answers by item id. A full round is submitted, unless a draft, and then never changes."""
        with self.database.transaction() as sql:
            slate = [row for row in self._shown(participant) if row.round == round_number]
            stored, now = {row.item: row.answer for row in slate}, time.time()
            if not slate or not answers.keys() <= stored.keys() or not set(answers.values()) <= set(ANSWERS):
                raise InputError("Those answers are not for the items on offer.")
            changed = {item: answer for item, answer in answers.items() if answer != stored[item]}
            if slate[0].is_submitted:
                return Outcome.FIRST_ANSWERS_STAND if changed else Outcome.COMPLETE
            sql.executemany(
                "UPDATE shown SET answer = ?, answered_at = ? WHERE participant = ? AND item = ?",
                [(answer, now, participant.number, item) for item, answer in changed.items()],
            )
            if is_draft or not all((stored | changed).values()):
                return Outcome.INCOMPLETE
            sql.execute(
                "UPDATE shown SET submitted_at = ? WHERE participant = ? AND round = ?",
                (now, participant.number, round_number),
            )
            return Outcome.COMPLETE

    def picks(self, participant: Participant) -> list[Recommendation]:
        """What the participant's agent would show next."""
        shown = self._shown(participant)
        opinions = {row.item: row.answer in POSITIVE_ANSWERS for row in shown if row.is_submitted}
        return next_picks(self.arms[participant.arm], opinions, self.slate_size, participant.seed)

    def _arm_sizes(self) -> Counter[str]:
        return Counter(dict(self.database.rows("SELECT arm, COUNT(*) FROM participants GROUP BY arm")))

    def _shown(self, participant: Participant) -> list[Shown]:
        columns = "round, item, answer, submitted_at IS NOT NULL"
        query = f"SELECT {columns} FROM shown WHERE participant = ? ORDER BY round, position"
        return [Shown(*row) for row in self.database.rows(query, participant.number)]
