"""irspack's EASE, item-kNN and iALS as agents: each scores the history that a user has shown so far."""

from typing import Any

import numpy as np
from irspack import CosineKNNRecommender, DenseSLIMRecommender, IALSRecommender
from scipy.sparse import csr_matrix

import icf_gym
from benchmarks.measuring import show

RECOMMENDERS = {"EASE": DenseSLIMRecommender, "item-kNN": CosineKNNRecommender, "iALS": IALSRecommender}


class FromHistory(icf_gym.Agent):
    def __init__(self, kind: str, **options: Any) -> None:
        self.kind, self.options = kind, options

    def fit(self, task: icf_gym.Task) -> None:
        super().fit(task)
        hits = csr_matrix(task.train >= task.ratings.scale.hit_threshold, dtype=float)
        self.model = RECOMMENDERS[self.kind](hits, **self.options).learn()

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        self.history = np.zeros((n_users, len(self.popularity)))

    def act(self, allowed: np.ndarray) -> np.ndarray:
        return self.best(self.model.get_score_cold_user(csr_matrix(self.history)), allowed)

    def update(self, items: np.ndarray, feedback: Any) -> None:
        np.put_along_axis(self.history, items, feedback.hit, axis=1)


def main() -> None:
    # Each had the most hits of three settings, on 60 validation users of split 0.
    agents = {
        "EASE": FromHistory("EASE", reg=100),
        "item-kNN": FromHistory("item-kNN", top_k=30, shrinkage=10, normalize=True, n_threads=1),
        "iALS": FromHistory("iALS", n_components=20, reg=0.06, alpha0=0.3, n_threads=1),
        "linucb": "linucb",
    }
    results = icf_gym.compare(agents, progress=False)
    hits = results.table("hits", 120)["hits@120"]
    rows = [
        (run.agent, hits[run.agent], run.fit_seconds, run.decisions / run.run_seconds)
        for run in results.timings().itertuples()
    ]
    show("irspack's models on cold start", ["agent", "hits", "fit (s)", "decisions/s"], rows)
