"""`train`: fit an agent once, and keep it in a file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from icf_gym.envs.task import Task
from icf_gym.errors import check_seed, needs_extra
from icf_gym.evaluation.policy import Policy
from icf_gym.evaluation.recommender import Recommender
from icf_gym.evaluation.scenarios import scenario_of
from icf_gym.evaluation.scheduling import one_thread
from icf_gym.evaluation.tuning import untrained
from icf_gym.progress import announce
from icf_gym.registration import DEFAULT_ENV
from icf_gym.storage import StrPath, refuse_to_replace


def train(
    agent: Any,
    env: str = DEFAULT_ENV,
    *,
    out: StrPath | None = None,
    overwrite: bool = False,
    seed: int = 0,
    tensorboard: StrPath | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Policy:
    """Fit an agent on an environment's training users. The result, or its file, goes into `compare`.

    Args:
        agent: A name, an `Agent`, its class or a `Tuning`.
        env: An environment's id.
        out: A file for the agent. It holds the best checkpoint so far, so an interruption loses little.
        overwrite: Whether `out` may replace a file.
        seed: For whatever is random in training.
        tensorboard: A folder for TensorBoard's logs.
        progress: Whether to print each round's score on held-out training users.
        **keywords: For the environment.
    """
    check_seed("seed", seed)
    if out is not None and not overwrite:
        refuse_to_replace(out, "pass overwrite=True")
    task = replace(Task.of(scenario_of(env, **keywords)), seed=seed)
    learner = Recommender.of(untrained(agent, task), task)
    with _log(tensorboard) as log, one_thread():
        for point in learner.agent.fit_in_rounds(task):
            # An untrained network is no reason to lose the file that is being replaced.
            if out is not None and (point.get("steps") != 0 or not Path(out).expanduser().exists()):
                learner.save(out, overwrite=True)
            scores = {name: value for name, value in point.items() if name != "steps"}
            log(scores, point.get("steps", 0))
            if progress and scores:
                described = ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
                announce(f"{point['steps']:>9,} steps: {described} on held-out training users")
    if out is not None:
        learner.save(out, overwrite=True)
    return Policy(learner.agent, learner.trained_on)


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
