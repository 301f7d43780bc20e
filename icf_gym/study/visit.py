"""Who is behind a request: a cookie, or else the panel's id in the link."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from icf_gym.study.participants import Participant, as_code
from icf_gym.study.survey import Study

_COOKIE = re.compile(r"[\w-]{43}(\.[\w-]*){0,2}", re.ASCII)
_COOKIE_NAME = re.compile(r"study-[0-9a-f]{8}")
# Without braces or percent signs, or all who follow a link with an unfilled placeholder would be one person.
_PANEL_ID = re.compile(r"[\w.:@+=/-]{1,200}")


@dataclass(frozen=True)
class Visit:
    token: str
    """The browser's secret. A new browser gets a new one."""
    id_parameter: str | None = None
    panel_id: str | None = None
    has_bad_id: bool = False
    seat: str = ""
    """On a shared computer, the reference code of whoever is at it. An id alone opens nothing there."""
    has_left: bool = False
    """Whether they have had their last page."""

    @classmethod
    def of(cls, study: Study, cookies: Mapping[str, str], query: Mapping[str, str]) -> Visit:
        name = study.recruiting.id_parameter
        given = query.get(name, "") if name else ""
        if given.startswith(" ") and "_typed" not in query:  # in a link, a plain + reads as a space
            given = "+" + given[1:]
        given = given.strip()
        panel_id = given if _PANEL_ID.fullmatch(given) else None
        token, seat, left = [*_cookie(study, cookies).split("."), "", ""][:3]
        return cls(token, name, panel_id, bool(given) and not panel_id, seat, bool(left))

    @property
    def cookie(self) -> str:
        return ".".join([self.token, self.seat, "left" if self.has_left else ""]).rstrip(".")

    @property
    def lacks_id(self) -> bool:
        return self.id_parameter is not None and self.panel_id is None

    @property
    def key(self) -> str:
        """What the study knows the person by. An id is the same on any device, and no token has a space."""
        return f"id {self.panel_id}" if self.panel_id else self.token

    @property
    def proof(self) -> str:
        """What a form must send back. Only a page served to the cookie's holder has it."""
        return hashlib.sha256(f"form {self.token}{self.seat}".encode()).hexdigest()

    @property
    def own_code(self) -> str:
        """The reference code of someone who joins now. By it, agreeing twice is known to be one person."""
        return as_code(hashlib.sha256(f"code {self.token} {self.key}".encode()).hexdigest()[:12])

    def afresh(self) -> Visit:
        """The same link, in a browser that has forgotten everyone."""
        return replace(self, token=new_token(), seat="", has_left=False)

    def seating(self, participant: Participant) -> Visit:
        return replace(self.afresh(), seat=participant.code, panel_id=None)

    def link(self, page: str = "", **query: Any) -> str:
        """Relative, so that the study works under any path of a proxy. The id goes along, tab by tab."""
        own = {self.id_parameter: self.panel_id} if self.id_parameter and self.panel_id else {}
        return f"./{page}?{urlencode(own | query)}".removesuffix("?")


def new_token() -> str:
    return secrets.token_urlsafe(32)


def _cookie(study: Study, cookies: Mapping[str, str]) -> str:
    tokens = {name: token for name, token in cookies.items() if _COOKIE.fullmatch(token)}
    if own := tokens.get(study.database.settings["cookie"]):
        return own
    # Version 1 named its cookie after the file's path, which may have changed since.
    earlier = (token for name, token in tokens.items() if _COOKIE_NAME.fullmatch(name))
    return next(filter(study.participant, earlier), None) or new_token()
