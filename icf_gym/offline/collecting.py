"""`collect`: an agent's episodes on training users, as a Minari data set."""

import json
import re
import shutil
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from icf_gym.agent.adapting import player_of
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.envs.provenance import METADATA_KEY, Provenance
from icf_gym.errors import InputError, check_choice, check_integer, check_number, check_seed, needs_extra
from icf_gym.evaluation.runner import play
from icf_gym.evaluation.specification import task_of
from icf_gym.isolation import one_thread, seeded
from icf_gym.offline.logging_agent import Log, LoggingAgent
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV

with needs_extra("offline"):
    import h5py
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.storage import get_dataset_path

if TYPE_CHECKING:
    from minari import MinariDataset

MAX_EPISODES = 1_000_000
_MOST_CELLS = 1 << 25  # of observations and masks, held in memory at once


def collect(
    agent: Any,
    env: str = DEFAULT_ENV,
    *,
    episodes: int = 1000,
    epsilon: float = 0.1,
    dataset_id: str | None = None,
    wrappers: Wrappers | None = None,
    seed: int = 0,
    progress: bool = True,
    **keywords: Any,
) -> "MinariDataset":
    """Log an agent's episodes with training users. The data set serves as a `Policy`'s `trained_on`.

    Each episode's `infos` have "action_mask" and "propensity": at `t`, those of `actions[t]`. The
    propensity is the chance of that action, given what the agent itself chose.

    Args:
        agent: Whatever `compare` takes.
        env: An environment's id.
        episodes: How many to log. Users come in a random order, and again once all have come.
        epsilon: The chance that a step's whole action is replaced by a random allowed one.
        dataset_id: Minari's name for it, by default like "icf/linucb-v0". It goes in Minari's folder.
        wrappers: As for `compare`.
        seed: For whatever is random.
        progress: Whether to show a bar in a terminal or notebook.
        **keywords: For the environment. `users` is "train" or "train-eligible".
    """
    check_integer("episodes", episodes, 1, MAX_EPISODES)
    check_number("epsilon", epsilon, 0, 1)
    check_seed("seed", seed)
    player, maker = player_of(agent), EnvMaker.of(env, wrappers, **keywords)
    check_choice("group of users to log", maker.scenario.group, ("train", "train-eligible"))
    dataset_id = _checked_id(dataset_id or f"icf/{re.sub(r'[^A-Za-z0-9_-]', '', player.name)}-v0")
    task, rng, rules = task_of(maker, seed), np.random.default_rng(seed), maker.scenario.rules
    with one_thread(), seeded(seed):
        playing = player.ready(task, maker)
        needs = playing.env_needs
        logged = (
            maker.with_keywords(observation=needs.observation or rules.observation)
            .under(needs.wrappers)
            .example
        )
        if not isinstance(logged.observation_space, Box):
            raise InputError(f"collect logs observations that are one array, not {logged.observation_space}.")
        known = [Provenance.of(task.ratings), *player.provenances()]
        cells = (rules.horizon + 1) * (task.n_items + int(np.prod(logged.observation_space.shape)))
        places = np.resize(rng.permutation(len(maker.scenario.users)), episodes)
        try:
            dataset = _created(
                dataset_id,
                logged,
                None if needs.wrappers or needs.observation else _spec(maker, keywords),
                f"{player.name}, epsilon {epsilon:g}",
            )
            dataset.storage.update_metadata({METADATA_KEY: [some.to_json() for some in known]})
            with progress_bar("Collecting episodes", episodes, progress) as update:
                logger = LoggingAgent(playing, epsilon, rules.slate_size, partial(_write, dataset, update))
                play(logger, maker, rng, seed, places, most_users=max(1, _MOST_CELLS // cells))
            dataset.storage.update_metadata({"dataset_size": dataset.storage.get_size()})
        except BaseException:
            shutil.rmtree(
                get_dataset_path(dataset_id), ignore_errors=True
            )  # half a data set would pass for one
            raise
    return minari.load_dataset(dataset_id)


def _checked_id(dataset_id: str) -> str:
    if not re.fullmatch(r"([\w-]{2,}/)*[\w-]+-v\d+", dataset_id):
        raise InputError(f"dataset_id must be like 'icf/linucb-v0', not {dataset_id!r}.")
    if get_dataset_path(dataset_id).exists():
        raise InputError(
            f"The data set {dataset_id} exists already. Give another dataset_id, such as a later -v."
        )
    return dataset_id


def _spec(maker: EnvMaker, keywords: dict[str, Any]) -> Any:
    """What `recover_environment` needs, if it can be written down."""
    spec = replace(maker.spec, kwargs=gym.spec(maker.spec.id).kwargs | keywords)
    with suppress(TypeError, ValueError):
        json.loads(spec.to_json())
        return None if maker.wrappers else spec
    return None


def _created(dataset_id: str, env: Any, spec: Any, algorithm: str) -> "MinariDataset":
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(is set to None|env_spec is None)")  # its author, and the like
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        return minari.create_dataset_from_buffers(
            dataset_id, [], spec, algorithm_name=algorithm, data_format="hdf5", **spaces
        )


def _write(dataset: "MinariDataset", update: Any, logs: list[Log]) -> None:
    first, buffers = dataset.storage.total_episodes, []
    for number, log in enumerate(logs, first):
        is_last = np.arange(len(log.rewards)) == len(log.rewards) - 1
        arrays: dict[str, Any] = {
            "actions": log.actions.reshape(-1, *dataset.action_space.shape or ()),
            "rewards": log.rewards,
            "terminations": is_last & ~log.is_truncated,
            "truncations": is_last & log.is_truncated,
        }
        buffers.append(EpisodeBuffer(number, infos={"propensity": np.append(log.propensities, 0)}, **arrays))
    dataset.storage.update_episodes(buffers)
    # Minari doesn't compress, and these two are nearly all repetition. HDF5 unpacks them for any reader.
    with h5py.File(next(dataset.storage.data_path.glob("*.hdf5")), "a") as file:
        for number, log in enumerate(logs, first):
            for name, array in {"observations": log.observations, "infos/action_mask": log.masks}.items():
                packing = {"chunks": array.shape, "compression": "gzip", "compression_opts": 1}
                file[f"episode_{number}"].create_dataset(name, data=array, **packing)
    update(advance=len(logs))
