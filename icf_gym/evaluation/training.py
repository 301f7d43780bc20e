"""`train`: fit an agent once, and keep it in a file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import Agent, kept_storable, learning
from icf_gym.agent.file import SavedAgent, Terms
from icf_gym.agent.policy import Policy
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.envs.task import Task
from icf_gym.errors import check_seed, needs_extra
from icf_gym.evaluation.specification import task_of
from icf_gym.isolation import one_thread, seeded
from icf_gym.progress import announce
from icf_gym.registration import DEFAULT_ENV
from icf_gym.storage import StrPath, claimed, refuse_to_replace


def train(
    agent: Any,
    env: str = DEFAULT_ENV,
    *,
    wrappers: Wrappers | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
    seed: int = 0,
    tensorboard: StrPath | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Policy:
    """Fit an agent on an environment's training users. The result, or its file, goes into `compare`.

    Args:
        agent: A name, an `Agent`, its class or a `Tuning`. A trained agent is trained further.
        env: An environment's id.
        wrappers: As for `compare`.
        out: A file for the agent. It holds the best checkpoint so far, so an interruption loses little.
        overwrite: Whether `out` may replace a file. Until training ends, checkpoints then go beside it.
        seed: For whatever is random in training.
        tensorboard: A folder for TensorBoard's logs.
        progress: Whether to print each round's score on held-out training users.
        **keywords: For the environment.
    """
    check_seed("seed", seed)
    with _checkpoints(out, overwrite) as keep, _log(tensorboard) as log:
        player, task = player_of(agent, refits=True), task_of(EnvMaker.of(env, wrappers, **keywords), seed)
        with one_thread(), seeded(seed):
            learner = SavedAgent(
                player.unfitted(task), task.ratings.catalogue, task.ratings.scale, Terms.of(task)
            )
            for point in _rounds(learner.agent, task, is_saved=out is not None):
                keep(learner)
                scores = {name: value for name, value in point.items() if name != "steps"}
                log(scores, point.get("steps", 0))
                if progress and scores:
                    described = ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
                    announce(f"{point['steps']:>9,} steps: {described} on held-out training users")
        keep(learner)
    return Policy(learner.agent, task)


def _rounds(agent: Agent, task: Task, is_saved: bool) -> Iterator[dict[str, float]]:
    with kept_storable(agent) if is_saved else nullcontext():
        rounds = agent.fit_in_rounds(task)
        while True:
            with learning(agent):  # round by round, so that each checkpoint has the whole record
                point = next(rounds, None)
            if point is None:
                return
            yield point


@contextmanager
def _checkpoints(out: StrPath | None, overwrite: bool) -> Iterator[Callable[[SavedAgent], None]]:
    """Yield what saves a checkpoint. A file that is there already is replaced only by the finished agent."""
    if out is None:
        yield lambda learner: None
        return
    path = Path(out).expanduser()
    with claimed(path):
        if not overwrite:
            refuse_to_replace(out)
        draft, saved = path, []
        while draft.exists():
            draft = draft.with_name(f"{draft.name}.checkpoint")

        def keep(learner: SavedAgent) -> None:
            learner.write(draft)
            saved.append(draft)

        try:
            yield keep
        except KeyboardInterrupt as interruption:
            interruption.add_note(
                f"{draft} has the best checkpoint so far." if saved else "Nothing was saved."
            )
            raise
        draft.replace(path)


@contextmanager
def _log(folder: StrPath | None) -> Iterator[Callable[[Mapping[str, float], float], None]]:
    if folder is None:
        yield lambda scores, steps: None
        return
    with needs_extra("rl"):
        from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder)) as writer:

        def log(scores: Mapping[str, float], steps: float) -> None:
            for name, value in scores.items():
                writer.add_scalar(f"validation/{name}", value, steps)
            writer.flush()

        yield log
