"""A training script as a player."""

from collections.abc import Callable
from copy import copy
from typing import Any

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import Agent
from icf_gym.agent.player import Player
from icf_gym.agent.policy import Policy
from icf_gym.envs.maker import EnvMaker
from icf_gym.envs.provenance import Provenance, recording
from icf_gym.envs.task import Task
from icf_gym.errors import InputError
from icf_gym.identity import declared, describe
from icf_gym.pickling import copy_of


class Recipe(Player):
    """Trains anew for each split and repeat, so that its row has honest intervals.

    Args:
        train: From a `Task` to whatever `compare` takes: a Stable-Baselines3 model, a function, a `Policy`
            or an `Agent`. It should learn in `task.make_vec(n)`, and seed itself with `task.seed`. It is
            refused if it makes or steps an environment of the test users.
        version: Lets `compare(out=...)` reuse its runs. Change it whenever the recipe changes.
    """

    def __init__(self, train: Callable[[Task], Any], *, version: Any = None) -> None:
        if not callable(train):
            raise InputError(f"A Recipe takes a function from a task to a policy, not {train!r:.80}.")
        self.train, self.name = train, describe(train)["name"]
        self.version = declared(train, "version") if version is None else version

    def description(self) -> dict[str, Any]:
        return describe(self.train) | {"version": None if self.version is None else str(self.version)}

    def unfitted(self, task: Task) -> Agent:
        raise InputError(
            f"{self.name} is a Recipe, which trains and saves in its own way. Call it on the task."
        )

    def ready(self, task: Task, maker: EnvMaker) -> Agent:
        with recording() as served:
            trained = copy_of(self.train)(task)
        if trained is None:
            raise InputError(f"{self.name} returned nothing. It must return the policy that it trained.")
        player = copy(player_of(trained))
        provenance = Provenance.of(task.ratings).including_served(served)
        if isinstance(player, Policy):
            player.declare(provenance)
        if not maker.scenario.is_training:  # as it is for live use, where nobody is scored
            provenance.check(maker.scenario, "Let it learn only in task.make_vec(n), on the task's own data.")
            player.check(maker)
        return player.ready(task, maker)
