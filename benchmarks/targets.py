"""The speeds that we hold ourselves to, each as a ratio to something timed in the same run, on one thread."""

from functools import partial
from typing import Any

import gymnasium as gym

import icf_gym
from benchmarks import generated
from benchmarks.measuring import compare_rate, seconds, show, side_by_side
from benchmarks.peers import ID, textbook_inputs, textbook_rate
from icf_gym.models import Matchbox

LOOP, LARGE_LINUCB = "the NumPy loop", "linucb, 17,770 items"


def fitted(name: str, task: icf_gym.Task) -> icf_gym.Policy:
    agent = icf_gym.make_agent(name)
    agent.fit(task)
    return icf_gym.Policy(agent, task)


def matchbox_rate(ratings: icf_gym.Ratings) -> float:
    """Ratings over the seconds of the whole fit."""
    return len(ratings) / seconds(lambda: Matchbox().fit(ratings))


def main() -> None:
    env: Any = gym.make(ID, users="test").unwrapped
    factors, signed = textbook_inputs(env.task)
    large = icf_gym.load_ratings(generated.frame(2_400, 17_770, 500_000))
    large_task, linucb = gym.make(ID, dataset=large).unwrapped.task, fitted("linucb", env.task)

    def on_large(name: str) -> Any:
        return partial(compare_rate, fitted(name, large_task), dataset=large)

    targets = {
        "linucb, 200 users": (partial(compare_rate, linucb), LOOP, 40),
        "linucb, one user": (partial(compare_rate, linucb, users=env.user_ids[:1]), LOOP, 1),
        "voi": (partial(compare_rate, fitted("voi", env.task)), LOOP, 0.4),
        "thompson, 17,770 items": (on_large("thompson"), LARGE_LINUCB, 0.1),
        "glm-sigmoid, 17,770 items": (on_large("glm-sigmoid"), LARGE_LINUCB, 0.1),
        "Matchbox's fit, in ratings": (partial(matchbox_rate, icf_gym.load_ratings("ml-100k")), LOOP, 15),
    }
    yardsticks = {LOOP: partial(textbook_rate, factors, signed[:20]), LARGE_LINUCB: on_large("linucb")}
    rates = side_by_side(yardsticks | {name: rate for name, (rate, _, _) in targets.items()})
    rows = [
        (name, rates[name], other, rates[other], rates[name] / rates[other], least)
        for name, (_, other, least) in targets.items()
    ]
    show("Decisions a second", ["what", "a second", "against", "a second", "ratio", "at least"], rows)
