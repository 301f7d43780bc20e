"""A scripted participant, and the real server for it to talk to."""

import re
import subprocess
import sys
from contextlib import contextmanager
from html import unescape
from urllib.parse import urljoin

from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.study.web import create_app

DESIGN = {
    "agents": ["greedy", "linucb", "random"],
    "dataset": synthetic_ratings(n_users=160, n_items=90, seed=1),
    "rounds": 3,
    "slate_size": 2,
}


def form_of(page):
    """A page's hidden fields, and the names of its questions."""
    hidden = dict(re.findall(r'type="hidden" name="([\w-]+)" value="(\w+)"', page))
    return hidden, list(dict.fromkeys(map(unescape, re.findall(r'name="(item-[^"]*)"', page))))


class Person:
    """`browser` is Flask's test client or a requests session."""

    def __init__(self, browser, url="/"):
        self.browser, self.url = browser, url

    def page(self, link=""):
        return self.browser.get(urljoin(self.url, link)).text

    def follow(self, words):
        """The page that the link with these words leads to."""
        return self.page(unescape(re.search(rf'href="([^"]*)">{words}', self.page())[1]))

    def submit(self, fields):
        """The page that a post leads to."""
        response = self.post(fields)
        assert response.status_code == 303
        return self.page(response.headers["Location"])

    def post(self, fields, **keywords):
        return self.browser.post(self.url, data=fields, **keywords)

    def join(self):
        return self.post(form_of(self.page())[0])

    def filled(self, answer="liked"):
        hidden, questions = form_of(self.page())
        return hidden | dict.fromkeys(questions, answer)


def joined(study, url="/"):
    person = Person(create_app(study).test_client(), url)
    assert person.join().status_code == 303
    return person


def answers(study):
    return study.database.frames()[1]["answer"].fillna("").tolist()


@contextmanager
def serving(*options, cwd, **settings):
    """Yields the server's process and address."""
    command = [sys.executable, "-m", "icf_gym", "study", "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True, **settings) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()
