"""The papers' tables and figures, and ours. Each experiment is a function from a `Bench` to a `Report`."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from icf_gym.errors import InputError, check_choice
from icf_gym.experiments.bench import Bench
from icf_gym.experiments.report import Report
from icf_gym.storage import StrPath

EXPERIMENTS = ("cold-start", "drift", "top-n", "sweep", "case-studies", "voi", "rl", "all-agents")
_TUNABLE = EXPERIMENTS[:5]


def reproduce(
    name: str,
    out: StrPath | None = None,
    *,
    tune: bool = False,
    user: int | str | None = None,
    leave_out: Sequence[str] = (),
    n_jobs: int | None = -1,
    **keywords: Any,
) -> Report:
    """Run an experiment.

    Args:
        name: "cold-start", "drift", "top-n", "sweep", "case-studies", "voi", "rl" or "all-agents".
        out: A folder for the tables, figures and results. A rerun resumes from it.
        tune: Whether to find the settings again on validation users, and not use those that ship.
        user: Whom "case-studies" follows.
        leave_out: Cells that "all-agents" leaves empty, each as "AGENT@TASK".
        n_jobs: Processes to use; every core by default.
        **keywords: For the environment, such as `dataset`.
    """
    check_choice("experiment", name, EXPERIMENTS)
    if tune and name not in _TUNABLE:
        raise InputError(f"{name} has fixed settings, so there is nothing to tune. Run it without.")
    if user is not None and name != "case-studies":
        raise InputError(f"Only case-studies follows one user. Run {name} without.")
    if leave_out and name != "all-agents":
        raise InputError(f"Only all-agents can leave out an agent. Run {name} without.")
    options = {"leave_out": leave_out} if leave_out else {}
    bench = Bench(name, out, tune, user, n_jobs, **keywords)
    report: Report = import_module(f"{__name__}.{name.replace('-', '_')}").run(bench, **options)
    if bench.folder is not None:
        bench.folder.write(report.files())
    return report
