"""`collect`: an agent's episodes on training users, as a Minari data set."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from icf_gym.agent.adapting import player_of
from icf_gym.agent.policy import Policy
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.envs.provenance import METADATA_KEY, Provenance
from icf_gym.errors import InputError, check_choice, check_integer, check_number, check_seed, needs_extra
from icf_gym.evaluation.runner import play
from icf_gym.evaluation.specification import task_of
from icf_gym.isolation import one_thread, seeded
from icf_gym.offline.logging_agent import Log, LoggingAgent
from icf_gym.progress import progress_bar
from icf_gym.registration import DEFAULT_ENV
from icf_gym.storage import claimed

with needs_extra("offline"):
    import h5py
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace
    from minari.storage import get_dataset_path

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
) -> minari.MinariDataset:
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
    dataset_id = dataset_id or f"icf/{re.sub(r'[^A-Za-z0-9_-]', '', player.name)}-v0"
    task, rng, rules = task_of(maker, seed), np.random.default_rng(seed), maker.scenario.rules
    with _draft_of(dataset_id) as folder, one_thread(), seeded(seed):
        playing = player.ready(task, maker)
        if isinstance(player, Policy):  # it may have been trained under other rules
            playing.read_rules(task)
        needs = playing.env_needs
        observing = maker.with_keywords(observation=needs.observation or rules.observation)
        logged = observing.under(needs.wrappers).example
        if not isinstance(logged.observation_space, Box):
            raise InputError(f"collect logs observations that are one array, not {logged.observation_space}.")
        spec = None if needs.wrappers or needs.observation else _spec(maker, keywords)
        storage = MinariStorage.new(folder / "data", logged.observation_space, logged.action_space, spec)
        cells = (rules.horizon + 1) * (task.n_items + int(np.prod(logged.observation_space.shape)))
        places = np.resize(rng.permutation(len(maker.scenario.users)), episodes)
        with progress_bar("Collecting episodes", episodes, progress) as update:
            logger = LoggingAgent(playing, epsilon, rules.slate_size, partial(_write, storage, update))
            play(logger, maker, rng, seed, places, most_users=max(1, _MOST_CELLS // cells))
        known = [Provenance.of(task.ratings), *player.provenances()]
        metadata = {
            "dataset_id": dataset_id,
            "minari_version": minari.__version__,
            "algorithm_name": f"{player.name}, epsilon {epsilon:g}",
            "dataset_size": storage.get_size(),
            METADATA_KEY: [some.to_json() for some in known],
        }
        storage.update_metadata(metadata)
    return minari.load_dataset(dataset_id)


@contextmanager
def _draft_of(dataset_id: str) -> Iterator[Path]:
    """A hidden folder that becomes the data set once it is whole."""
    if not re.fullmatch(r"([\w-]{2,}/)*[\w-]+-v\d+", dataset_id):
        raise InputError(f"dataset_id must be like 'icf/linucb-v0', not {dataset_id!r}.")
    path = get_dataset_path(dataset_id)
    if path.exists():
        raise InputError(
            f"The data set {dataset_id} exists already. Give another dataset_id, such as a later -v."
        )
    draft = path.with_name(f".{path.name}.draft")
    with claimed(path):
        shutil.rmtree(draft, ignore_errors=True)  # left by a run that was killed
        draft.mkdir()
        try:
            yield draft
            draft.rename(path)  # which never replaces a folder that holds anything
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    if namespace := dataset_id.rpartition("/")[0]:
        with suppress(ValueError):  # it exists already
            create_namespace(namespace)


def _spec(maker: EnvMaker, keywords: dict[str, Any]) -> Any:
    """What `recover_environment` needs, if it can be written down."""
    spec = replace(maker.spec, kwargs=gym.spec(maker.spec.id).kwargs | keywords)
    with suppress(TypeError, ValueError):
        json.loads(spec.to_json())
        return None if maker.wrappers else spec
    return None


def _write(storage: MinariStorage, update: Any, logs: list[Log]) -> None:
    first, buffers = storage.total_episodes, []
    for number, log in enumerate(logs, first):
        arrays: dict[str, Any] = {name: log[name] for name in ("rewards", "terminations", "truncations")}
        arrays["actions"] = log["actions"].reshape(-1, *storage.action_space.shape or ())
        buffers.append(EpisodeBuffer(number, infos={"propensity": log["infos/propensity"]}, **arrays))
    storage.update_episodes(buffers)
    # Minari doesn't compress, and these two are nearly all repetition. HDF5 unpacks them for any reader.
    with h5py.File(next(storage.data_path.glob("*.hdf5")), "a") as file:
        for number, log in enumerate(logs, first):
            for name in ("observations", "infos/action_mask"):
                packing = {"chunks": log[name].shape, "compression": "gzip", "compression_opts": 1}
                file[f"episode_{number}"].create_dataset(name, data=log[name], **packing)
    update(advance=len(logs))
