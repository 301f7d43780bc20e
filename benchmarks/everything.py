"""Every agent, model and interface, on three data sets, for one user and for 200."""

import os
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym

import icf_gym
from benchmarks import generated
from benchmarks.measuring import compare_rate, in_fresh_process, seconds, show
from benchmarks.stepping import single_rate, vector_rate
from icf_gym.isolation import one_thread
from icf_gym.models import MODELS
from icf_gym.packing import registered_agents

ID = "ICF-MovieLens-v0"
EACHMOVIE_SAMPLE = "samples/eachmovie-heavy-users.csv.gz"
_SHORT_TRAINING = {"ppo": {"steps": 1}, "dqn": {"steps": 1920}, "nicf": {"steps": 1920}}
_SLOW_HORIZON = {"voi": 12}


def time_agent(name: str, dataset: Any) -> list[float]:
    """Seconds to fit, and decisions a second for one user and for 200."""
    keywords = {"dataset": dataset, "horizon": _SLOW_HORIZON.get(name, 120)}
    agent, env = (
        icf_gym.make_agent(name, **_SHORT_TRAINING.get(name, {})),
        gym.make(ID, users="test", **keywords).unwrapped,
    )
    with one_thread():
        fitting = seconds(lambda: agent.fit(env.task))
    fitted = icf_gym.Policy(agent, env.task)
    alone = max(compare_rate(fitted, users=env.user_ids[:1], **keywords) for _ in range(3))
    return [fitting, alone, compare_rate(fitted, **keywords)]


def time_model(name: str, dataset: Any) -> list[float]:
    task = gym.make(ID, dataset=dataset).unwrapped.task
    with one_thread():
        return [seconds(lambda: task.fit(MODELS[name]()))]


def time_interface(name: str, dataset: Any) -> list[float]:
    """Steps a second for one user and for 200."""
    if name == "gym.make":
        return [single_rate(gym.make(ID, dataset=dataset))]
    if name == "compare, a function":
        return [compare_rate(lambda _, info: info["action_mask"].argmax(), dataset=dataset)]
    observation = "history" if "history" in name else "feedback"
    envs = [gym.make_vec(ID, n, dataset=dataset, observation=observation) for n in (1, 200)]
    wrapper = getattr(icf_gym, name, lambda env: env)
    with one_thread():
        # The first turn also loads the compiled loops.
        return [max(vector_rate(env) for _ in range(2)) for env in map(wrapper, envs)]


def main() -> None:
    interfaces = [
        "gym.make",
        "gym.make_vec",
        "gym.make_vec, history",
        "SB3VecEnv",
        "BeliefFeatures",
        "compare, a function",
    ]
    groups = [
        (time_agent, registered_agents(), ["agent", "fit (s)", "decisions/s, 1 user", "200 users"]),
        (time_model, MODELS, ["model", "fit (s)"]),
        (time_interface, interfaces, ["interface", "steps/s, 1 user", "200 users"]),
    ]
    with tempfile.TemporaryDirectory() as folder:
        datasets = {"MovieLens 100K": "ml-100k", "17,770 generated items": Path(folder, "generated.parquet")}
        generated.frame(2_400, 17_770, 500_000).to_parquet(datasets["17,770 generated items"])
        if (sample := Path(os.environ.get("ICF_GYM_DATA", ""), EACHMOVIE_SAMPLE)).exists():
            datasets["EachMovie sample"] = sample
        else:
            print(f"Skipping EachMovie: ICF_GYM_DATA has no {EACHMOVIE_SAMPLE}")
        for title, dataset in datasets.items():
            icf_gym.load_ratings(dataset)  # so that no row pays for the parsing
            for measure, names, headers in groups:
                measured = {name: in_fresh_process(measure, name, dataset) for name in names}
                rows = [
                    [name, *[*figures, ""][: len(headers) - 1], peak]
                    for name, (figures, peak) in measured.items()
                ]
                show(title, [*headers, "peak MB"], rows)
