"""Scores what features gain, for docs/side-information.md. From the root: python tools/score_features.py

It needs `transformers`, and downloads a small model.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from transformers import pipeline

import icf_gym
from icf_agents import LearningItems
from icf_gym.data.features import Features


def with_title_embeddings(ratings: icf_gym.Ratings) -> icf_gym.Ratings:
    embed = pipeline("feature-extraction", "sentence-transformers/all-MiniLM-L6-v2")
    vectors = np.array([np.mean(tokens[0], axis=0) for tokens in embed(list(ratings.catalogue.titles))])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    items = pd.DataFrame({"item": ratings.item_ids, "title_embedding": list(vectors)})
    return replace(icf_gym.load_ratings(ratings, items=items), user_features=Features())


def gains(case: str, env: str, dataset: icf_gym.Ratings, learns_items: bool = False) -> pd.DataFrame:
    agents = {"without": icf_gym.make_agent("exposure")}
    agents["with"] = icf_gym.make_agent("exposure", model="exposure-with-features")
    if learns_items:
        agents = {label: LearningItems(agent) for label, agent in agents.items()}
    results = icf_gym.compare(agents, env, dataset=dataset)
    steps = [10, results.horizon]
    without = results.summary(steps, "hits").query("agent == 'without'")["mean"].to_numpy()
    return results.significance("without", steps, "hits").assign(case=case, without=without)


if __name__ == "__main__":
    movies = icf_gym.load_ratings("ml-100k")
    embedded = with_title_embeddings(movies)
    tables = [
        gains("Age, gender and occupation, on cold start", "ICF-MovieLens-v0", movies),
        gains("Title embeddings, on new items", "ICF-MovieLens-NewItems-v1", embedded),
        gains("The same, inside `LearningItems`", "ICF-MovieLens-NewItems-v1", embedded, learns_items=True),
    ]
    pd.concat(tables).round(4).to_csv(Path(__file__).parents[1] / "docs/results/features.csv", index=False)
