"""A scripted participant, and the real server for it to talk to."""

import re
import subprocess
import sys
from contextlib import contextmanager
from html import unescape


def form_of(page):
    """A page's hidden fields, and the names of its questions."""
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', page))
    return hidden, list(dict.fromkeys(map(unescape, re.findall(r'name="(item-[^"]*)"', page))))


class Person:
    """`browser` is Flask's test client or a requests session."""

    def __init__(self, browser, url="/"):
        self.browser, self.url = browser, url

    def page(self):
        return self.browser.get(self.url).text

    def post(self, fields, **keywords):
        return self.browser.post(self.url, data=fields, **keywords)

    def join(self):
        return self.post(form_of(self.page())[0])

    def filled(self, answer="liked"):
        hidden, questions = form_of(self.page())
        return hidden | dict.fromkeys(questions, answer)


@contextmanager
def serving(*options, cwd):
    """Yields the server's process and address."""
    command = [sys.executable, "-m", "icf_gym", "study", "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()
