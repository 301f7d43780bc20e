"""A function from chat messages to a reply, as a player."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from icf_gym.agent.base import Agent
from icf_gym.agent.player import ObservingAgent, Player
from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.task import Task
from icf_gym.errors import InputError, check_integer
from icf_gym.identity import describe
from icf_gym.progress import announce, progress_bar
from icf_gym.text.interface import TextInterface
from icf_gym.text.store import ReplyStore


class Chat(Player):
    """A language model as an agent for `compare`. It reads the prompts of `TextInterface`.

    Args:
        reply: From messages, `[{"role": "user", "content": prompt}]`, to the model's reply as text.
        workers: How many calls may be under way at once, each in a thread and for another user.
        version: With `compare(out=...)`, each reply is then stored as it comes, and is never asked for
            again. Change it whenever the model or its settings change.
        wording: As for `TextInterface`.
        user_features: As for `TextInterface`.
    """

    def __init__(
        self,
        reply: Callable[[list[dict[str, str]]], str],
        *,
        workers: int = 1,
        version: Any = None,
        wording: Mapping[str, str] | None = None,
        user_features: bool = False,
    ) -> None:
        if not callable(reply):
            raise InputError(f"Chat takes a function from messages to a reply, not {reply!r:.80}.")
        check_integer("workers", workers, 1, 1024)
        self.reply, self.workers = reply, workers
        self.version = None if version is None else str(version)
        self.name = self.version or describe(reply)["name"]
        self._interface = partial(TextInterface, wording=dict(wording or {}), user_features=user_features)
        self._store = ReplyStore()

    def description(self) -> dict[str, Any]:
        return {"name": "Chat", "settings": self._interface.keywords, "version": self.version}

    def check(self, maker: EnvMaker) -> None:
        self._interface(maker.make()).reset(seed=0)

    def about_to_play(self, label: str, makers: Sequence[EnvMaker], out: Path | None) -> Player:
        player = copy(self)
        if out is not None and self.version is not None:
            player._store = ReplyStore(out.with_name(f"{out.name}.replies"), f"{label} {self.version}")
        n_calls = sum(len(maker.scenario.users) * maker.scenario.rules.horizon for maker in makers)
        n_stored = len(player._store)
        stored = f", less those among the {n_stored:,} replies that are stored" if n_stored else ""
        announce(f"{label} will make up to {n_calls:,} calls{stored}.")
        return player

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        if maker.scenario.is_training:
            raise InputError(
                "A Chat can be compared, but not served or logged. Step TextInterface(env) yourself."
            )
        return _Talking(self, task.seed)


class _Talking(ObservingAgent):
    """Sends each user's prompt, and writes down what was said."""

    def __init__(self, chat: Chat, seed: int) -> None:
        self._chat, self._seed = chat, seed
        self.env_needs = EnvNeeds(observations=True, wrappers=(chat._interface,))
        self._transcript: list[dict[str, Any]] = []

    def on_start(self, turn: Turn) -> None:
        self._step = 0

    def on_turn(self, turn: Turn) -> list[str]:
        self._step += 1
        prompts, infos = turn.observations, turn.infos()
        self._said = {
            at: {"user": infos[at]["user"], "step": self._step, "prompt": prompts[at]}
            for at in np.flatnonzero(turn.playing).tolist()
        }
        pool = ThreadPoolExecutor(self._chat.workers)
        try:
            with progress_bar(f"Step {self._step}", len(self._said)) as update:
                for _ in pool.map(self._ask, self._said.values()):
                    update(advance=1)
        finally:  # after an error, the calls under way are still stored, and no more are made
            pool.shutdown(cancel_futures=True)
        return [self._said[at]["reply"] if at in self._said else "" for at in range(len(prompts))]

    def on_answers(self, turn: Turn) -> None:
        infos = turn.infos()
        self._transcript += [said | {"picks": list(infos[at]["picks"])} for at, said in self._said.items()]

    def transcript(self) -> list[dict[str, Any]]:
        return self._transcript

    def _ask(self, said: dict[str, Any]) -> None:
        question = f"{self._seed} {said['user']} {said['prompt']}"  # each repeat has another seed
        reply = self._chat._store.get(question)
        if reply is None:
            reply = self._chat.reply([{"role": "user", "content": said["prompt"]}])
            reply = "" if reply is None else reply  # as clients give for a refusal
            if not isinstance(reply, str):
                raise InputError(f"A chat function must return the reply's text, not {reply!r:.80}.")
            self._chat._store.put(question, reply)
        said["reply"] = reply
