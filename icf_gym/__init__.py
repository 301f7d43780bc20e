"""The Gymnasium environment for interactive recommendation. Importing it registers the ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from icf_gym.registration import register_environments

if TYPE_CHECKING:
    from icf_gym.agent.base import Agent as Agent
    from icf_gym.agent.belief import BeliefAgent as BeliefAgent
    from icf_gym.agent.file import load_agent as load_agent
    from icf_gym.agent.policy import Policy as Policy
    from icf_gym.agent.recipe import Recipe as Recipe
    from icf_gym.agent.registry import make_agent as make_agent
    from icf_gym.agent.turn import EnvNeeds as EnvNeeds
    from icf_gym.data.load import load_ratings as load_ratings
    from icf_gym.data.ratings import Ratings as Ratings
    from icf_gym.data.scale import Feedback as Feedback
    from icf_gym.envs.single import RecommendationEnv as RecommendationEnv
    from icf_gym.envs.task import Task as Task
    from icf_gym.envs.truth import Answers as Answers
    from icf_gym.envs.truth import GroundTruth as GroundTruth
    from icf_gym.envs.vector import RecommendationVectorEnv as RecommendationVectorEnv
    from icf_gym.errors import InputError as InputError
    from icf_gym.evaluation.comparison import AgentError as AgentError
    from icf_gym.evaluation.comparison import compare as compare
    from icf_gym.evaluation.training import train as train
    from icf_gym.evaluation.tuning import tune as tune
    from icf_gym.experiments import reproduce as reproduce
    from icf_gym.experiments.scorecards import scorecard as scorecard
    from icf_gym.offline.collecting import collect as collect
    from icf_gym.results.results import Results as Results
    from icf_gym.serving.recommender import Recommender as Recommender
    from icf_gym.serving.recommender import fit as fit
    from icf_gym.wrappers.belief_features import BeliefFeatures as BeliefFeatures
    from icf_gym.wrappers.boredom import Boredom as Boredom
    from icf_gym.wrappers.drift import TasteDrift as TasteDrift
    from icf_gym.wrappers.sb3 import SB3VecEnv as SB3VecEnv

__version__ = "0.2.0"

# Loaded on first use, so that importing the package costs little beyond Gymnasium.
_HOMES = {
    "Agent": "agent.base",
    "AgentError": "evaluation.comparison",
    "BeliefAgent": "agent.belief",
    "BeliefFeatures": "wrappers.belief_features",
    "Answers": "envs.truth",
    "GroundTruth": "envs.truth",
    "Boredom": "wrappers.boredom",
    "EnvNeeds": "agent.turn",
    "Feedback": "data.scale",
    "InputError": "errors",
    "Policy": "agent.policy",
    "Ratings": "data.ratings",
    "RecommendationEnv": "envs.single",
    "RecommendationVectorEnv": "envs.vector",
    "Recommender": "serving.recommender",
    "Recipe": "agent.recipe",
    "Results": "results.results",
    "SB3VecEnv": "wrappers.sb3",
    "Task": "envs.task",
    "TasteDrift": "wrappers.drift",
    "collect": "offline.collecting",
    "compare": "evaluation.comparison",
    "fit": "serving.recommender",
    "load_agent": "agent.file",
    "load_ratings": "data.load",
    "make_agent": "agent.registry",
    "reproduce": "experiments",
    "scorecard": "experiments.scorecards",
    "train": "evaluation.training",
    "tune": "evaluation.tuning",
}
__all__ = [name for name in _HOMES if name not in ("SB3VecEnv", "collect")]  # those need extras


def __getattr__(name: str) -> Any:
    if name in ("data", "models", "envs", "wrappers", "evaluation"):
        return import_module(f"icf_gym.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'icf_gym' has no attribute {name!r}")
    return getattr(import_module(f"icf_gym.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)


register_environments()
