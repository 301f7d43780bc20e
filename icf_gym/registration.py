"""The environment ids. A change that moves a score needs a new version number in the id."""

from typing import Any

import gymnasium as gym

_PLAIN = ("icf_gym.envs.single:RecommendationEnv", "icf_gym.envs.vector:RecommendationVectorEnv")
_DRIFTING = ("icf_gym.wrappers.drift:make_drifting", "icf_gym.wrappers.drift:make_drifting_vec")
_BORED = ("icf_gym.wrappers.boredom:make_bored", "icf_gym.wrappers.boredom:make_bored_vec")

DEFAULT_ENV = "ICF-MovieLens-v0"
ENVIRONMENTS: dict[str, tuple[tuple[str, str], dict[str, Any]]] = {
    "ICF-MovieLens-v0": (_PLAIN, {"dataset": "ml-100k"}),
    "ICF-MovieLens-Drift-v0": (_DRIFTING, {"dataset": "ml-100k", "split": "drift"}),
    "ICF-MovieLens-Simulated-v0": (
        _PLAIN,
        {
            "dataset": "ml-100k",
            "truth": "simulated",
            "split": "most-ratings",
            "test_users": 45,
            "horizon": 20,
            "slate_size": 10,
        },
    ),
    "ICF-MovieLens-AllUsers-v0": (
        _PLAIN,
        {"dataset": "ml-100k", "min_ratings": 1, "test_users": 0.1, "validation_users": 0.05, "horizon": 40},
    ),
    "ICF-MovieLens-Onboarding-v0": (_PLAIN, {"dataset": "ml-100k", "horizon": 20, "questions": 10}),
    "ICF-MovieLens-NewItems-v0": (_PLAIN, {"dataset": "ml-100k", "new_items": 0.5, "users_at_once": 10}),
    "ICF-MovieLens-Onboarding-v1": (
        _PLAIN,
        {"dataset": "ml-100k", "horizon": 20, "questions": 10, "question_share": 0.5, "one_list": True},
    ),
    "ICF-MovieLens-NewItems-v1": (
        _PLAIN,
        {"dataset": "ml-100k", "new_items": 0.5, "users_at_once": 10, "hide_ids": True},
    ),
    "ICF-MovieLens-Handover-v0": (_DRIFTING, {"dataset": "ml-100k", "to": "another-user"}),
    "ICF-MovieLens-Shortlist-v0": (_PLAIN, {"dataset": "ml-100k", "candidates": 20, "horizon": 30}),
    "ICF-MovieLens-Boredom-v0": (_BORED, {"dataset": "ml-100k", "window": 4, "tolerance": 0}),
    "ICF-MovieLens-Timeline-v0": (
        _PLAIN,
        {"dataset": "ml-latest-small", "split": "time", "cut": "2013-01-01", "min_ratings": 21},
    ),
    "ICF-Retail-v0": (_PLAIN, {"dataset": "online-retail", "split": "time", "cut": "2011-11-01"}),
    "ICF-Jester-v0": (_PLAIN, {"dataset": "jester", "min_ratings": 100, "test_users": 2000, "horizon": 20}),
    "ICF-KuaiRec-v0": (_PLAIN, {"dataset": "kuairec"}),
    "ICF-EachMovie-v0": (_PLAIN, {"dataset": "eachmovie"}),
    "ICF-EachMovie-Drift-v0": (_DRIFTING, {"dataset": "eachmovie", "split": "drift"}),
    "ICF-Netflix-v0": (_PLAIN, {"dataset": "netflix"}),
    "ICF-Synthetic-v0": (_PLAIN, {"dataset": "synthetic"}),
}


def register_environments() -> None:
    for name, ((single, vector), keywords) in ENVIRONMENTS.items():
        # The environments check their own use, so Gymnasium's two checking wrappers would only cost time.
        gym.register(
            name,
            entry_point=single,
            vector_entry_point=vector,
            kwargs=keywords,
            order_enforce=False,
            disable_env_checker=True,
        )
