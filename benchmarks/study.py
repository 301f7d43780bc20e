"""Fifty scripted participants at once against the real server, each making a choice every second."""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import requests

from benchmarks.measuring import show
from icf_gym.study.design import ANSWERS
from tests.study.participants import Person, form_of, serving

N_PEOPLE, N_ROUNDS = 50, 10


def take_part(url: str, number: int) -> list[tuple[float, bool]]:
    """For each round: the wait from posting to having the next page, and whether it was the right page."""
    rng, person = random.Random(number), Person(requests.Session(), url)
    time.sleep(5 * rng.random())  # people don't press their buttons in step
    page, waits = person.page(), []
    for expected in [*(f"Round {n} of" for n in range(1, N_ROUNDS + 1)), "Thank you"]:
        fields, questions = form_of(page)
        for question in questions:
            time.sleep(1)
            fields[question] = rng.choice(ANSWERS)
            person.post(fields | {"draft": "yes"}).raise_for_status()  # as the page's script does
        start = time.perf_counter()
        response = person.post(fields)
        waits.append((time.perf_counter() - start, response.ok and expected in response.text))
        page = response.text
    return waits


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(cwd=folder) as (_, url),
        ThreadPoolExecutor(N_PEOPLE) as people,
    ):
        waits, are_right = np.concatenate(list(people.map(take_part, [url] * N_PEOPLE, range(N_PEOPLE)))).T
    row = [len(waits), int((are_right == 0).sum()), *np.percentile(1000 * waits, [50, 95, 100]).tolist()]
    show(
        f"The paper's study with {N_PEOPLE} participants at once",
        ["pages", "errors", "median ms", "95% ms", "worst ms"],
        [row],
    )
