"""The web application, its guards and its server."""

import ipaddress
import logging
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from icf_gym.errors import InputError, needs_extra
from icf_gym.isolation import one_thread
from icf_gym.study.database import UnavailableError
from icf_gym.study.design import check_address
from icf_gym.study.pages import Pages
from icf_gym.study.survey import Study
from icf_gym.study.wording import filled

with needs_extra("study"):
    import waitress
    from flask import Flask, Response, request
    from flask.typing import ResponseReturnValue
    from werkzeug.exceptions import HTTPException

MAX_REQUEST_BYTES = 64 * 1024
_MOST_CONNECTIONS = 1000
_OTHER_FILES = 64  # kept free for the database, templates and imports
_IDLE_SECONDS = 15  # after which a connection makes room for another
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def create_app(study: Study, host: str = "127.0.0.1", url: str | None = None) -> Flask:
    """The WSGI application. On loopback it answers only to this machine's names and to that of `url`."""
    check_address("--url", url)
    public = urlsplit(url or "")
    app, pages = Flask(__name__), Pages(study, public.scheme == "https")
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, SEND_FILE_MAX_AGE_DEFAULT=600)
    app.add_template_filter(filled)
    app.get("/")(pages.show)
    app.get("/<any(consent, declined, resume, withdraw, 'next-person'):page>", endpoint="page")(pages.show)
    app.post("/")(pages.submit)
    app.register_error_handler(HTTPException, pages.explain)
    app.register_error_handler(UnavailableError, pages.ask_to_retry)

    @app.before_request
    def check_host() -> ResponseReturnValue | None:
        # Otherwise any web page could reach a private study by pointing its own name at this machine.
        asked = urlsplit(f"//{request.host}").hostname or ""
        if _is_loopback(host) and not _is_loopback(asked) and asked != public.hostname:
            message = "The study isn't served under this address. Start it with --url set to it."
            return pages.problem(message), 400
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")  # static files come with their own
        return response

    return app


def serve(
    open_study: Callable[[], Study], host: str = "127.0.0.1", port: int = 8000, url: str | None = None
) -> None:
    """Serve until interrupted. The study is opened last, so that a start that fails leaves no file."""
    check_address("--url", url)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is normal
    try:
        server: Any = waitress.create_server(
            lambda *call: app(*call),  # which is made below, once the study is open
            host=host,
            port=port,
            threads=2,
            connection_limit=_most_connections(),
            channel_timeout=_IDLE_SECONDS,
            cleanup_interval=1,
            asyncore_use_poll=True,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Can't listen on {host}, port {port} ({error}). Choose another --port or --host."
        ) from None
    with closing(server):
        study = open_study()
        with study.database, one_thread():
            app: Flask = create_app(study, host, url)
            name = f"[{host}]" if ":" in host else host
            address = url or f"http://{name}:{getattr(server, 'effective_port', port)}/"
            print(f"The study is at {address}")
            print(f"Answers go to {study.database.path}. Stop with Ctrl+C.", flush=True)
            server.run()


def _most_connections() -> int:
    """Each takes a file descriptor, of which macOS allows 256 unless it is asked for more."""
    if sys.platform == "win32":
        return 500  # select() takes no more than 512
    import resource

    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_CONNECTIONS + _OTHER_FILES
    if allowed == resource.RLIM_INFINITY or allowed >= wanted:
        return _MOST_CONNECTIONS
    allowed = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, ceiling))
    return max(8, allowed - _OTHER_FILES)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
