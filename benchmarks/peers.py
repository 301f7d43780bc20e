"""icf-gym against the alternatives, on MovieLens 100K and one thread."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from stable_baselines3.common.env_util import make_vec_env

import icf_gym
from benchmarks import history_models
from benchmarks.measuring import compare_rate, seconds, show, side_by_side
from benchmarks.stepping import single_rate, vector_rate
from icf_gym.models import PMF

ID = "ICF-MovieLens-v0"
ICF_AGENTS = (
    "greedy",
    "epsilon-greedy",
    "thompson",
    "glm-linear",
    "glm-sigmoid",
    "active-learning",
    "interview",
)


def textbook_rate(factors: np.ndarray, signed: np.ndarray) -> float:
    """ICF Algorithm 2 as a NumPy loop over users, answered from a dense matrix."""

    def run() -> None:
        for answers in signed:
            a, b, shown = (
                3 * np.eye(factors.shape[1]),
                np.zeros(factors.shape[1]),
                np.zeros(len(factors), bool),
            )
            for _ in range(120):
                inverse = np.linalg.inv(a)
                bounds = factors @ (inverse @ b) + 0.2 * np.sqrt(((factors @ inverse) * factors).sum(axis=1))
                item = np.where(shown, -np.inf, bounds).argmax()
                a += np.outer(factors[item], factors[item])
                b += answers[item] * factors[item]
                shown[item] = True

    return 120 * len(signed) / seconds(run)


def mabwiser_rate(signed: np.ndarray, contexts: np.ndarray, n_steps: int = 3) -> float:
    """MABWiser's LinUCB with an arm per item: one prediction for all users, then one update, each step."""
    n_users, n_items = signed.shape
    bandit = MAB(list(range(n_items)), LearningPolicy.LinUCB(alpha=0.2))
    bandit.fit(np.arange(n_items), signed[0], np.resize(contexts, (n_items, contexts.shape[1])))

    def run() -> None:
        for _ in range(n_steps):
            items = np.array(bandit.predict(contexts))
            bandit.partial_fit(items, signed[np.arange(n_users), items], contexts)

    return n_steps * n_users / seconds(run)


def bare_rate(factors: np.ndarray, n_users: int = 200) -> float:
    """Two users x rank x items products and an argmax, in float32."""
    basis = np.ascontiguousarray(factors.T)
    means, directions = np.random.default_rng(0).standard_normal((2, n_users, len(basis)), np.float32)
    scores, drops = np.empty((2, n_users, len(factors)), np.float32)

    def run() -> None:
        for _ in range(120):
            np.matmul(directions, basis, out=drops)
            np.matmul(means, basis, out=scores).argmax(axis=1)

    return 120 * n_users / seconds(run)


def hand_loop_rate(wrapper: Any, n_users: int = 50) -> float:
    """linucb on one user at a time, under a wrapper, as one would write it without compare."""
    env, agent = wrapper(gym.make(ID, users="test")), icf_gym.make_agent("linucb")
    agent.fit(env.unwrapped.task)
    scale, rewards = env.unwrapped.task.ratings.scale, []

    def run() -> None:
        for _ in range(n_users):
            (_, info), over = env.reset(), False
            agent.reset(1, np.random.default_rng(0))
            while not over:
                items = agent.act(info["action_mask"][None] == 1)
                _, reward, over, _, info = env.step(items.item())
                agent.update(items, scale.feedback(np.array([[info["rating"]]]), np.array([[info["rated"]]])))
                rewards.append(reward)

    elapsed = seconds(run)
    return len(rewards) / elapsed


def textbook_inputs(task: icf_gym.Task) -> tuple[np.ndarray, np.ndarray]:
    """Item factors of rank 10, and 200 users' signed ratings."""
    signed = task.ratings.matrix(task.ratings.mapped(task.ratings.scale.signed))[:200].toarray()
    return task.fit(PMF(rank=10)).factors.astype(np.float64), signed


def main() -> None:
    task = gym.make(ID).unwrapped.task
    rank_ten, signed = textbook_inputs(task)
    agents = side_by_side(
        {
            "linucb": partial(compare_rate, "linucb"),
            "Algorithm 2 as a NumPy loop, rank 10": partial(textbook_rate, rank_ten, signed[:20]),
            "MABWiser's LinUCB, rank 10": partial(mabwiser_rate, signed, signed @ rank_ten),
            "two bare products and an argmax": partial(
                bare_rate, task.fit(icf_gym.make_agent("linucb").model).factors
            ),
            **{name: partial(compare_rate, name) for name in ICF_AGENTS},
        }
    )
    ours = agents.pop("linucb")
    rows = [(name, rate, ours / rate) for name, rate in agents.items()]
    show(
        f"linucb makes {ours:,.0f} decisions a second through compare",
        ["against", "decisions/s", "linucb's ratio"],
        rows,
    )

    rates = side_by_side(
        {
            "compare": partial(compare_rate, "linucb", wrappers=[gym.Wrapper]),
            "by hand": partial(hand_loop_rate, gym.Wrapper),
        }
    )
    show("linucb under a user's wrapper", [*rates, "ratio"], [[*rates.values(), np.divide(*rates.values())]])

    pairs = {
        ("gym.make", "CartPole-v1"): (single_rate, gym.make(ID), gym.make("CartPole-v1")),
        ("gym.make_vec, 256", "SyncVectorEnv"): (
            vector_rate,
            gym.make_vec(ID, 256),
            gym.make_vec(ID, 256, "sync"),
        ),
        ("SB3VecEnv, 64", "DummyVecEnv"): (
            vector_rate,
            icf_gym.SB3VecEnv(gym.make_vec(ID, 64)),
            make_vec_env(ID, 64),
        ),
    }
    rows = []
    for (name, other), (rate, mine, theirs) in pairs.items():
        rates = side_by_side({name: partial(rate, mine), other: partial(rate, theirs)})
        rows.append((name, rates[name], other, rates[other], rates[name] / rates[other]))
    show("Environments", ["ours", "steps/s", "against", "steps/s", "ratio"], rows)
    history_models.main()
