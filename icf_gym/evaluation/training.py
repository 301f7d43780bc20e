"""`train`: fit an agent once, and keep it in a file."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from icf_gym.agent.adapting import player_of
from icf_gym.agent.base import Agent, kept_storable, learning
from icf_gym.agent.file import SavedAgent
from icf_gym.agent.policy import Policy
from icf_gym.envs.maker import EnvMaker, Wrappers
from icf_gym.envs.task import Task
from icf_gym.errors import check_seed, needs_extra
from icf_gym.evaluation.specification import task_of
from icf_gym.isolation import one_thread, seeded
from icf_gym.progress import announce
from icf_gym.registration import DEFAULT_ENV
from icf_gym.storage import StrPath, claimed, expanded, refuse_to_replace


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
    with _checkpoints(out, overwrite) as keep, _board(tensorboard) as board:
        player, task = player_of(agent, refits=True), task_of(EnvMaker.of(env, wrappers, **keywords), seed)
        with one_thread(), seeded(seed):
            learner = SavedAgent.of(player.unfitted(task), task)
            for point in _rounds(learner.agent, task, is_saved=out is not None):
                keep(learner)
                _report(point, board, progress)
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
    path = expanded(out)
    with claimed(path):
        if not overwrite:
            refuse_to_replace(out)
        draft = path
        while draft.exists():
            draft = draft.with_name(f"{draft.name}.checkpoint")
        try:
            yield lambda learner: learner.write(draft)
        except KeyboardInterrupt as interruption:
            note = f"{draft} has the best checkpoint so far." if draft.exists() else "Nothing was saved."
            interruption.add_note(note)
            raise
        draft.replace(path)


def _board(folder: StrPath | None) -> AbstractContextManager[Any]:
    if folder is None:
        return nullcontext()
    with needs_extra("rl"):
        from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(str(folder))


def _report(point: dict[str, float], board: Any, progress: bool) -> None:
    scores = {name: value for name, value in point.items() if name != "steps"}
    if board is not None:
        for name, value in scores.items():
            board.add_scalar(f"validation/{name}", value, point.get("steps", 0))
        board.flush()
    if progress and scores:
        described = ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
        announce(f"{point['steps']:>9,} steps: {described} on held-out training users")
