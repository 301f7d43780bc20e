"""What a study asks, and whom it lets in."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from icf_gym.errors import InputError, check_integer

ANSWERS = ("liked", "disliked", "wanted", "unwanted")
POSITIVE_ANSWERS = ("liked", "wanted")
_MAX_TEXT_BYTES = 1_000_000


@dataclass(frozen=True)
class Limits:
    max_participants: int = 10_000
    sign_ups_per_minute: int = 120

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            check_integer(name, limit)


@dataclass(frozen=True)
class Recruiting:
    """How people arrive, and where they go once they finish."""

    id_parameter: str | None = None
    finish_url: str | None = None
    finish_code: str | None = None
    shared_computer: bool = False

    def __post_init__(self) -> None:
        if self.id_parameter is not None and not re.fullmatch(r"[A-Za-z][\w.-]*", self.id_parameter):
            raise InputError(
                f"--id-parameter must be just the name, such as PROLIFIC_PID, not {self.id_parameter!r}."
            )
        check_address("--finish-url", self.finish_url)


def check_address(name: str, address: str | None) -> None:
    try:
        parts = urlsplit(address or "")
        is_full = parts.scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        is_full = False
    if address and not is_full:
        raise InputError(
            f"{name} must be a full address such as https://example.org/study/, not {address!r}."
        )


def default_consent(recruiting: Recruiting) -> str:
    memory = (
        "We also store the id in your link, which remembers your place, and we set one cookie."
        if recruiting.id_parameter
        else "A cookie remembers your place."
    )
    return (
        "This study compares ways of making recommendations. You will be shown some items, and asked what "
        "you think of each.\n\n"
        "We store your answers and the times you give them, for research. We don't store your name or your "
        f"network address. {memory}\n\n"
        "Taking part is up to you. If you close the page, the answers you have given by then are kept. You "
        "can withdraw on any page, which deletes them. To have them deleted later, give the researchers the "
        "reference code that you will see at the foot of each page."
    )


def read_text(path: Path) -> str:
    """A file of the researcher's own words."""
    if path.stat().st_size > _MAX_TEXT_BYTES:
        raise InputError(f"{path} is past the limit of {_MAX_TEXT_BYTES:,} bytes. Shorten it.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from None
