"""What the RL agents share: training in rounds, early stopping on held-out users, and acting."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger

from icf_gym import Agent, InputError, Task
from icf_gym.toolkit import Drift, check_integer, check_positive, progress_bar, seeded

N_ENVS = 64
MAX_ITEMS = 100_000
_ROUNDS = 16
_FEWEST_LATER_USERS = 20


class Learner(Agent):
    """A network that scores every item. It trains on single items, and a slate is its top scores.

    Training takes at most `steps` steps, in 16 rounds. After each, the network plays held-out training users.
    The best so far is kept, and `patience` rounds without a better one end the training. `curve` has each
    round's score, starting with the untrained network's.
    """

    learned: ClassVar[tuple[str, ...]] = ("curve", "weights")

    def __init__(self, steps: int, learning_rate: float, patience: int) -> None:
        check_integer("steps", steps, 0)
        check_positive("learning_rate", learning_rate)
        check_integer("patience", patience)
        self.steps, self.learning_rate, self.patience = steps, learning_rate, patience

    @abstractmethod
    def network(self) -> torch.nn.Module:
        """An untrained network, from `inputs` to users x items scores."""

    @abstractmethod
    def inputs(self) -> np.ndarray:
        """What the network sees of the users being served."""

    @abstractmethod
    def algorithm(self, env: VectorEnv, task: Task) -> tuple[BaseAlgorithm, torch.nn.Module]:
        """The trainer for this environment over the task's training users, and the network it trains."""

    def before_round(self, algorithm: Any, done: float) -> None:
        """Set what changes as training goes, given the share of it that is done."""
        algorithm.lr_schedule = lambda _: self.learning_rate * (1 - 0.9 * done)

    def fit(self, task: Task) -> None:
        for _ in self.fit_in_rounds(task):
            pass

    def fit_in_rounds(self, task: Task) -> Iterator[dict[str, float]]:
        Agent.fit(self, task)
        if task.n_items > MAX_ITEMS:
            raise InputError(
                f"The RL agents are limited to {MAX_ITEMS:,} items. Use linucb or empirical-bayes."
            )
        inner = _with_held_out_users(task)
        metric = inner.metric
        self.curve: list[dict[str, float]] = []
        with seeded(task.seed), progress_bar(f"Training {type(self).__name__}", self.steps) as update:
            algorithm, network = self.algorithm(_single_item_env(inner), inner)
            algorithm.set_logger(Logger(None, []))
            for finished in range(_ROUNDS + 1):
                trial = copy(self)
                trial.weights = {name: value.numpy().copy() for name, value in network.state_dict().items()}
                self.curve.append({"steps": algorithm.num_timesteps, metric: inner.evaluate(trial)})
                best = int(np.argmax([point[metric] for point in self.curve]))
                if best == finished:
                    self.weights: dict[str, np.ndarray] = trial.weights
                update(completed=algorithm.num_timesteps)
                yield self.curve[-1]
                if finished - best >= self.patience or algorithm.num_timesteps >= self.steps:
                    return
                self.before_round(algorithm, finished / _ROUNDS)
                goal = self.steps * (finished + 1) // _ROUNDS
                algorithm.learn(max(1, goal - algorithm.num_timesteps), reset_num_timesteps=False)

    def reset(self, n_users: int, rng: np.random.Generator) -> None:
        super().reset(n_users, rng)
        with torch.device("meta"):  # skips drawing weights that are about to be replaced
            self._network = self.network()
        weights = {name: torch.tensor(values) for name, values in self.weights.items()}
        self._network.load_state_dict(weights, assign=True)

    @torch.no_grad()
    def act(self, allowed: np.ndarray) -> np.ndarray:
        return self.best(self._network(torch.from_numpy(self.inputs())).numpy(), allowed)


def _with_held_out_users(task: Task) -> Task:
    """A quarter of the eligible training users are held out; where there are few, of the heaviest ones."""
    if task.cut is not None:
        return _with_later_users(task)
    counts = np.sort(task.ratings.user_counts)
    if len(counts) < 2:
        raise InputError("The RL agents need two training users or more, since they hold some out.")
    task = replace(task, min_ratings=min(task.min_ratings, int(counts[-min(80, len(counts))])))
    # It learns only of old items, so it needs them all.
    task = replace(task, new_items=np.zeros_like(task.new_items))
    return task.holdout(int(np.clip(len(task.eligible_users) // 4, 1, 200)))


def _with_later_users(task: Task) -> Task:
    """In a split by time, training loses the latest events however few users are held out, so many are."""
    if len(task.eligible_users) < _FEWEST_LATER_USERS:
        task = replace(task, min_ratings=1)
    return task.holdout(min(len(task.eligible_users), 200))


def _single_item_env(task: Task) -> VectorEnv:
    """The lightest users are left out of the episodes: they have run out of hits long before the horizon."""
    truth = task.rules.truth
    if isinstance(truth, Drift) and truth.switch_step:
        truth = Drift(truth.truth, truth.switch_step * task.slate_size)
    lightest = min(task.min_ratings // 2, int(task.ratings.user_counts.max()))
    if task.cut is not None:  # few users come after an inner cut, so none can be spared
        lightest = 1
    rules = {
        "slate_size": 1,
        "horizon": task.horizon * task.slate_size,
        "questions": task.questions * task.slate_size,
        "truth": truth,
        "warm_start": 0,  # when it plays, revealed ratings count as its first answers
        "observation": "history",
    }
    return task.make_vec(N_ENVS, "train-eligible", min_ratings=lightest, **rules)
