"""The tools round a comparison, small and large: serving, logging, tuning, tables and the scorecard."""

import os
import tempfile
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch

import icf_gym
from benchmarks import generated
from benchmarks.measuring import compare_rate, seconds, show, side_by_side
from icf_gym.isolation import one_thread

_names = (f"benchmark/run-v{number}" for number in count())


class Network(icf_gym.Agent):
    def fit(self, task: icf_gym.Task) -> None:
        super().fit(task)
        self.net = torch.nn.Sequential(torch.nn.Embedding(task.n_items, 64), torch.nn.GRU(64, 64))

    def act(self, allowed: np.ndarray) -> np.ndarray:
        return self.best(self.popularity, allowed)


def batch_gain(recommender: icf_gym.Recommender, n_people: int, lengths: range) -> float:
    """`recommend_many` against a loop over `recommend`."""
    rng = np.random.default_rng(0)
    shown = (
        rng.choice(recommender.catalogue.ids, rng.choice(lengths), replace=False) for _ in range(n_people)
    )
    people = [{item: 1 + item % 5 for item in items.tolist()} for items in shown]
    rates = side_by_side(
        {
            "batch": lambda: 1 / seconds(lambda: recommender.recommend_many(people)),
            "loop": lambda: 1 / seconds(lambda: [recommender.recommend(answers) for answers in people]),
        },
        rounds=3,
    )
    return rates["batch"] / rates["loop"]


def ratio(ours: Any, other: Any) -> float:
    rates = side_by_side({"ours": ours, "other": other}, rounds=3)
    return rates["ours"] / rates["other"]


def measured(dataset: Any, folder: Path) -> dict[str, float]:
    data = {"dataset": icf_gym.load_ratings(dataset)}
    rate, recommender = partial(compare_rate, **data), icf_gym.fit("linucb", data["dataset"])
    exposure = icf_gym.train("exposure", **data)
    parts = [icf_gym.compare(["pop", "linucb"], split_seed=seed, **data) for seed in range(3)]
    results, logs = icf_gym.Results.concat(parts), []
    with one_thread():
        return {
            "recommend_many over a loop: 1,000 people, 0 to 50 answers": batch_gain(
                recommender, 1000, range(51)
            ),
            "the same for 100 people": batch_gain(recommender, 100, range(51)),
            "the same for 100 people with 10 answers each": batch_gain(recommender, 100, range(10, 11)),
            "exposure over empirical-bayes": ratio(partial(rate, exposure), partial(rate, "empirical-bayes")),
            "linucb with warm_start=10 over without": ratio(
                partial(rate, "linucb", warm_start=10), partial(rate, "linucb")
            ),
            "a Recipe over its agent": ratio(
                partial(rate, icf_gym.Recipe(lambda _: "linucb")), partial(rate, "linucb")
            ),
            "collect, 1,000 episodes (s)": seconds(
                lambda: logs.append(icf_gym.collect("linucb", dataset_id=next(_names), **data))
            ),
            "its size (MB)": float(logs[0].storage.get_size()),
            "saving and loading a GRU (s)": seconds(
                lambda: (
                    icf_gym.train(Network, out=folder / "net", overwrite=True, **data)
                    and icf_gym.load_agent(folder / "net")
                )
            ),
            "tune, 20 trials of a range (s)": seconds(
                lambda: icf_gym.tune("linucb", {"alpha": (0.01, 2.0)}, trials=20, n_jobs=1, **data)
            ),
            "concat, diagnostics and a summary by group (s)": seconds(
                lambda: (
                    icf_gym.Results.concat(parts).diagnostics(),
                    results.summary(by=lambda user: user % 4),
                )
            ),
            "scorecard of linucb (s)": seconds(lambda: icf_gym.scorecard(["linucb"], controls=False, **data)),
        }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder
        datasets = {
            "MovieLens 100K": "ml-100k",
            "17,770 generated items": generated.frame(2_400, 17_770, 500_000),
        }
        columns = [measured(dataset, Path(folder)) for dataset in datasets.values()]
    show(
        "Features",
        ["what", *datasets],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )
