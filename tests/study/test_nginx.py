"""The manual's own nginx snippet, with HTTPS on loopback and a stand-in for the panel."""

import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from browsers import Tab, chromium, program
from participants import Person, serving

from helpers import ROOT
from icf_gym.study import StudyReport

pytestmark = pytest.mark.slow

# The logs are on, as on any server, unless the snippet turns them off.
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log error.log info;
events {}
http {
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    SNIPPET
}
"""
CERTIFICATE = (
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=study -addext subjectAltName=IP:127.0.0.1 "
    "-out example.org.crt -keyout example.org.key"
)


def free_ports(n):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(n)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


@contextmanager
def nginx(folder, port, study_port):
    snippet = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/study.md").read_text("utf-8"), re.DOTALL)[1]
    local = {"listen 443": f"listen 127.0.0.1:{port}", ":8000/": f":{study_port}/", "/etc/ssl": str(folder)}
    for theirs, ours in local.items():
        assert theirs in snippet
        snippet = snippet.replace(theirs, ours)
    (folder / "nginx.conf").write_text(CONFIGURATION.replace("SNIPPET", snippet))
    subprocess.run([program("openssl"), *CERTIFICATE.split()], cwd=folder, check=True, capture_output=True)
    with subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                assert process.poll() is None
                time.sleep(0.02)
            yield
        finally:
            process.kill()


@pytest.fixture
def panel():
    """Its return address, and the path and referrer of each visit."""
    visits = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append((self.path, self.headers["Referer"]))
            self.send_error(200, "Submitted")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/submissions/complete?cc=C0DE42", visits
        server.shutdown()


def test_a_class_and_a_panellist_take_part_and_no_address_is_logged(panel, tmp_path):
    (finish_url, visits), (port, study_port) = panel, free_ports(2)
    url = f"https://127.0.0.1:{port}/study/"
    options = ["pop", "random", "--dataset", "synthetic", "--rounds", 2, "--port", study_port, "--url", url]
    options += ["--id-parameter", "PROLIFIC_PID", "--finish-code", "C0DE42", "--finish-url", finish_url]

    def arrive(number):
        session = requests.Session()
        session.verify, session.trust_env = str(tmp_path / "example.org.crt"), False
        return Person(session, f"{url}?PROLIFIC_PID=pupil{number}")

    def take_part(number):
        person = arrive(number)
        assert all(person.browser.get(f"{url}static/{name}").ok for name in ("style.css", "study.js"))
        person.join()
        for _ in range(2):
            form = person.filled()
            assert all(person.post(form | {"draft": "yes"}).ok for _ in range(5))
            page = person.post(form).text
        return page

    with nginx(tmp_path, port, study_port):
        with serving(*options, cwd=tmp_path):
            with ThreadPoolExecutor(50) as pupils:
                assert all("C0DE42" in page for page in pupils.map(take_part, range(50)))
            with chromium() as driver:
                driver.get(f"{url}?PROLIFIC_PID=5f3a&STUDY_ID=1&SESSION_ID=2")
                tab = Tab(driver)
                tab.press("I agree")
                for button in ("Next round", "Finish"):
                    assert "C0DE42" not in driver.page_source
                    tab.tick(*["liked"] * 5)
                    tab.press(button)
                (cookie,) = driver.get_cookies()
                assert (cookie["path"], cookie["secure"]) == ("/study", True)
                tab.press("Complete your submission")
        assert arrive(0).browser.get(url).status_code == 502  # nginx would log this with the address

    assert visits[0] == ("/submissions/complete?cc=C0DE42", None)
    assert StudyReport.load(tmp_path / "study.sqlite").participation["finished"].sum() == 51
    assert not any("127.0.0.1" in (tmp_path / log).read_text() for log in ("access.log", "error.log"))
