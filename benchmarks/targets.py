"""The speeds that we hold ourselves to, each as a ratio to something timed in the same run, on one thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym

import icf_gym
from benchmarks.measuring import compare_rate, seconds, show, side_by_side
from benchmarks.peers import ID, textbook_inputs, textbook_rate
from icf_gym.models import Matchbox

LOOP, VOI = "the NumPy loop", "voi:model=exposure"
ON_OTHER_DATA = [
    ("exposure", "empirical-bayes", "ml-100k", 0.33),
    ("exposure", "empirical-bayes", "ml-latest-small", 0.25),
    ("thompson", "linucb", "ml-latest-small", 0.2),
    ("glm-sigmoid", "linucb", "ml-latest-small", 0.2),
    ("thompson", "linucb", "online-retail", 0.2),
    ("glm-sigmoid", "linucb", "online-retail", 0.2),
]


def fitted(name: str, task: icf_gym.Task) -> icf_gym.Policy:
    agent = icf_gym.make_agent(name)
    agent.fit(task)
    return icf_gym.Policy(agent, task)


def matchbox_rate(ratings: icf_gym.Ratings) -> float:
    """Ratings over the seconds of the whole fit."""
    return len(ratings) / seconds(lambda: Matchbox().fit(ratings))


def on(dataset: Any, name: str, **keywords: Any) -> Callable[[], float]:
    """How to time an agent, which is fitted once."""
    task = gym.make(ID, dataset=dataset, **keywords).unwrapped.task
    return partial(compare_rate, fitted(name, task), dataset=dataset, **keywords)


def main() -> None:
    env: Any = gym.make(ID, users="test").unwrapped
    factors, signed = textbook_inputs(env.task)
    linucb = on("ml-100k", "linucb")
    rates = {
        LOOP: partial(textbook_rate, factors, signed[:20]),
        "linucb, 200 users": linucb,
        "linucb, one user": partial(linucb, users=env.user_ids[:1]),
        "voi": on("ml-100k", "voi"),
        VOI: on("ml-100k", VOI),
        "Matchbox's fit, in ratings": partial(matchbox_rate, icf_gym.load_ratings("ml-100k")),
    }
    targets = [
        (name, LOOP, least) for name, least in zip(list(rates)[1:], (40, 1, 0.4, 0.5, 15), strict=True)
    ]
    for name, yardstick, dataset, least in ON_OTHER_DATA:
        for agent in (name, yardstick):
            rates.setdefault(f"{agent}, {dataset}", on(dataset, agent))
        targets.append((f"{name}, {dataset}", f"{yardstick}, {dataset}", least))
    best = side_by_side(rates, rounds=3)
    rows = [
        (name, best[name], other, best[other], best[name] / best[other], least)
        for name, other, least in targets
    ]
    show("Decisions a second", ["what", "a second", "against", "a second", "ratio", "at least"], rows)
