"""The survey's pages. They need no script, and nothing in them depends on the arm but the items."""

import hashlib
import ipaddress
import logging
import re
import secrets
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from icf_gym.errors import InputError, needs_extra
from icf_gym.isolation import one_thread
from icf_gym.study.design import ANSWERS
from icf_gym.study.survey import Shown, Study, StudyFullError

with needs_extra("study"):
    import waitress
    from flask import Flask, Response, abort, make_response, redirect, render_template, request
    from flask.typing import ResponseReturnValue
    from werkzeug.exceptions import HTTPException

MAX_REQUEST_BYTES = 64 * 1024
_COOKIE_SECONDS = 90 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_TITLE_AND_YEAR = re.compile(r"(.+?)\s*\((\d{4})\)")
_EXPIRED = "This page has expired, or your browser blocks this site's cookie. Allow it, and continue."


class Card(NamedTuple):
    item: str
    title: str
    details: str
    answer: str | None = None


class Pages:
    def __init__(self, study: Study, is_secure: bool) -> None:
        self._study, self._is_secure = study, is_secure
        # Cookies don't tell ports apart, so two studies on one machine need names of their own.
        self._cookie = f"study-{hashlib.sha256(bytes(study.database.path.resolve())).hexdigest()[:8]}"

    def current(self) -> ResponseReturnValue:
        token = self._token() or secrets.token_urlsafe(32)
        participant = self._study.participant(token)
        if participant is None:
            paragraphs = re.split(r"\n\s*\n", self._study.database.settings["consent"].strip())
            page = render_template(
                "consent.html", study=self._study, paragraphs=paragraphs, proof=_proof(token)
            )
        elif offer := self._study.offer(participant):
            page = self._round(offer, token, is_refused=False)
        else:
            cards = [self._card(str(item), title) for item, title in self._study.picks(participant)]
            page = render_template("thanks.html", cards=cards)
        response = make_response(page)
        response.set_cookie(
            self._cookie, token, _COOKIE_SECONDS, secure=self._is_secure, httponly=True, samesite="Lax"
        )
        return response

    def submit(self) -> ResponseReturnValue:
        token = self._token()
        is_forged = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if (
            not token
            or is_forged
            or not secrets.compare_digest(request.form.get("proof", "").encode(), _proof(token).encode())
        ):
            abort(403, _EXPIRED)
        if "consent" in request.form:
            try:
                self._study.join(token)
            except StudyFullError as error:
                abort(429, str(error))
            return redirect("./", 303)
        participant = self._study.participant(token) or abort(403, _EXPIRED)
        answers = {
            name.removeprefix("item-"): value
            for name, value in request.form.items()
            if name.startswith("item-")
        }
        try:
            is_complete = self._study.answer(participant, request.form.get("round", 0, int), answers)
        except InputError as error:
            abort(400, str(error))
        if not is_complete and (offer := self._study.offer(participant)):
            return self._round(offer, token, is_refused=True), 422
        return redirect("./", 303)

    def _token(self) -> str:
        token = request.cookies.get(self._cookie, "")
        return token if re.fullmatch(r"[\w-]{43}", token, re.ASCII) else ""

    def _round(self, offer: list[Shown], token: str, is_refused: bool) -> str:
        return render_template(
            "round.html",
            study=self._study,
            number=offer[0].round,
            cards=[self._card(row.item, row.title, row.answer) for row in offer],
            answers=ANSWERS,
            is_refused=is_refused,
            proof=_proof(token),
        )

    def _card(self, item: str, title: str, answer: str | None = None) -> Card:
        catalogue = self._study.catalogue
        name, year = match.groups() if (match := _TITLE_AND_YEAR.fullmatch(title)) else (title, "")
        genres = ", ".join(catalogue.genres[catalogue.index[item]])
        return Card(item, name, " · ".join(filter(None, [year, genres])), answer)


def create_app(study: Study, host: str = "127.0.0.1", url: str | None = None) -> Flask:
    """The WSGI application. On loopback it answers only to this machine's names and to that of `url`."""
    public = urlsplit(url or "")
    if url and (public.scheme not in ("http", "https") or not public.hostname):
        raise InputError(f"The url must be a full address such as https://example.org/study/, not {url!r}.")
    app, pages = Flask(__name__), Pages(study, public.scheme == "https")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.get("/")(pages.current)
    app.post("/")(pages.submit)

    @app.before_request
    def check_host() -> None:
        # Otherwise any web page could reach a private study by pointing its own name at this machine.
        asked = urlsplit(f"//{request.host}").hostname or ""
        if _is_loopback(host) and not _is_loopback(asked) and asked != public.hostname:
            abort(400, "The study isn't served under this address. Start it with --url set to it.")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> ResponseReturnValue:
        return render_template("problem.html", message=error.description), error.code or 500

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app


def serve(study: Study, host: str = "127.0.0.1", port: int = 8000, url: str | None = None) -> None:
    """Serve until interrupted."""
    app = create_app(study, host, url)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is normal
    try:
        server: Any = waitress.create_server(
            app,
            host=host,
            port=port,
            threads=2,
            connection_limit=1000,
            asyncore_use_poll=True,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Can't listen on {host}, port {port} ({error}). Choose another --port or --host."
        ) from None
    port = getattr(server, "effective_port", port)
    address = url or f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    print(f"The study is at {address}\nAnswers go to {study.database.path}. Stop with Ctrl+C.", flush=True)
    with study.database, one_thread():
        server.run()


def _proof(token: str) -> str:
    """What a form must send back. Only a page served to the cookie's holder has it."""
    return hashlib.sha256(f"form {token}".encode()).hexdigest()


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
