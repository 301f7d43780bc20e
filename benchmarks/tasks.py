"""What each task's rules cost, and what language models, side information and `auto` do."""

import time
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

import icf_gym
from benchmarks.measuring import compare_rate, seconds, show, side_by_side
from benchmarks.stepping import single_rate, vector_rate
from benchmarks.targets import ID, on

SHORTLIST = "ICF-MovieLens-Shortlist-v0"
DATASETS = ("ml-100k", "ml-latest-small")
RULES = (
    "Onboarding-v0",
    "Onboarding-v1",
    "NewItems-v0",
    "NewItems-v1",
    "Handover-v0",
    "Shortlist-v0",
    "Boredom-v0",
)


def share_of_plain(env: str, dataset: str, cycle: Any = None) -> list[float]:
    """Steps a second over the plain id's: for one user, and for 256."""
    shares = []
    for rate, make in ((single_rate, gym.make), (vector_rate, partial(gym.make_vec, num_envs=256))):
        envs = {name: make(name, dataset=dataset) for name in (env, ID)}
        rates = side_by_side({name: partial(rate, one, cycle=cycle) for name, one in envs.items()}, rounds=3)
        shares.append(rates[env] / rates[ID])
    return shares


def one_of_each_genre(dataset: str) -> np.ndarray:
    """Random items bore a user within three steps, so they mostly time resets. These never do."""
    genres = icf_gym.load_ratings(dataset).catalogue.genre_flags()
    plain = np.flatnonzero(genres.sum(axis=1) == 1)
    return plain[np.unique(genres[plain], axis=0, return_index=True)[1]]


def chat_rate(dataset: str, wait: float = 0, workers: int = 1, **keywords: Any) -> float:
    def reply(_: Any) -> str:
        time.sleep(wait)
        return "[1]"

    return compare_rate(icf_gym.Chat(reply, workers=workers), env=SHORTLIST, dataset=dataset, **keywords)


def with_features(dataset: str) -> icf_gym.Ratings:
    users = icf_gym.load_ratings(dataset).to_frame()["user"].unique()
    features = pd.DataFrame({"user": users, "age": users % 60, "plan": (users % 3).astype(str)})
    return icf_gym.load_ratings(dataset, user_features=features)


def measured(dataset: str) -> dict[str, float]:
    slow = partial(chat_rate, dataset, 0.05, test_users=32, horizon=5)
    featured = with_features(dataset)
    rates = {
        "linucb's decisions on a shortlist": partial(compare_rate, "linucb", env=SHORTLIST, dataset=dataset),
        "auto's decisions": on(dataset, "auto"),
        "auto's, with user features": on(featured, "auto"),
        "Chat's calls, where a reply takes no time": partial(chat_rate, dataset, horizon=5),
        "where it takes 50 ms, with one worker": slow,
        "with 16 workers": partial(slow, workers=16),
        "vector steps with UserFeatures": partial(
            vector_rate, icf_gym.UserFeatures(gym.make_vec(ID, 256, dataset=featured))
        ),
    }
    return side_by_side(rates, rounds=2)


def main() -> None:
    rows = {name: (f"ICF-MovieLens-{name}", lambda _: None) for name in RULES}
    rows["Boredom-v0, with items that don't bore"] = ("ICF-MovieLens-Boredom-v0", one_of_each_genre)
    show(
        "Steps a second, as a share of the plain id's",
        [
            "random actions in",
            *(f"{dataset}, {kind}" for dataset in DATASETS for kind in ("single", "vector")),
        ],
        [
            [name, *np.concatenate([share_of_plain(env, dataset, cycle(dataset)) for dataset in DATASETS])]
            for name, (env, cycle) in rows.items()
        ],
    )
    columns = [measured(dataset) for dataset in DATASETS]
    show(
        "A second",
        ["what", *DATASETS],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )
    whole = seconds(lambda: icf_gym.scorecard(["auto"], n_jobs=2, progress=False))
    show("auto's whole scorecard, on two cores", ["seconds", "at most"], [[whole, 300]])
