"""What a study asks, and the settings that may not change once it has begun."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from icf_gym.errors import InputError
from icf_gym.identity import check_same
from icf_gym.version1 import upgraded_description


class Answer(NamedTuple):
    label: str
    positive: bool


ANSWERS = {
    "liked": Answer("Seen and liked", positive=True),
    "disliked": Answer("Seen and disliked", positive=False),
    "wanted": Answer("Not seen but want to see", positive=True),
    "unwanted": Answer("Not seen and don't want to see", positive=False),
}
PAPERS_ARMS = {"greedy": "greedy:model=matchbox,feedback=binary", "voi": "voi:model=matchbox,feedback=binary"}
DEFAULT_CONSENT = (
    "This study compares ways of making recommendations. You will be shown some titles, and asked what you "
    "think of each.\n\n"
    "We store your answers and the times you give them, for research. We don't store your name or your "
    "network address. A cookie remembers your place.\n\n"
    "Taking part is up to you. You can stop at any time by closing the page; the answers you have given by "
    "then are kept."
)
MAX_SLATE_SIZE = 50
_MAX_CONSENT_BYTES = 1_000_000


def read_consent(path: Path | None) -> str:
    if path is None:
        return DEFAULT_CONSENT
    if path.stat().st_size > _MAX_CONSENT_BYTES:
        raise InputError(f"{path} is past the limit of {_MAX_CONSENT_BYTES:,} bytes. Shorten it.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from None


def check_unchanged(path: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    agents = {label: upgraded_description(described) for label, described in stored["agents"].items()}
    remedy = "Use the same ones to carry on, or another file to begin anew."
    check_same({**stored, "agents": agents}, wanted, f"{path} holds a study with", remedy)
