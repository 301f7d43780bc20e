"""The agents that ship with icf-gym. `icf_gym.make_agent` finds each by its name."""

from importlib import import_module
from typing import Any

from icf_agents.bandits import ActiveLearning, EmpiricalBayes, EpsilonGreedy, Greedy, LinUCB, Thompson
from icf_agents.baselines import MostLiked, Pop, Random
from icf_agents.diverse import Diverse
from icf_agents.exposure import ExposureGreedy
from icf_agents.glm import GLMLinear, GLMSigmoid
from icf_agents.interview import Interview
from icf_agents.item_ucb import ItemUCB
from icf_agents.retraining import Retraining
from icf_agents.voi import VOI

__all__ = [
    "VOI",
    "ActiveLearning",
    "Diverse",
    "EmpiricalBayes",
    "EpsilonGreedy",
    "ExposureGreedy",
    "GLMLinear",
    "GLMSigmoid",
    "Greedy",
    "Interview",
    "ItemUCB",
    "LinUCB",
    "MostLiked",
    "Pop",
    "Random",
    "Retraining",
    "Thompson",
]


def __getattr__(name: str) -> Any:
    if name in ("PPO", "DQN", "NICF"):  # they load torch
        return getattr(import_module("icf_agents.rl"), name)
    raise AttributeError(f"module 'icf_agents' has no attribute {name!r}")
