"""The scorecard of every agent with its defaults, and what each costs."""

from collections.abc import Iterable
from dataclasses import replace

from icf_gym.agent.adapting import players_of
from icf_gym.errors import InputError, check_choice
from icf_gym.experiments import published_scores
from icf_gym.experiments.bench import Bench
from icf_gym.experiments.columns import COLUMNS
from icf_gym.experiments.report import Report
from icf_gym.experiments.scorecard_table import FLOOR
from icf_gym.experiments.scorecards import Scoring
from icf_gym.packing import registered_agents

_SLOWEST = ("nicf", "ppo", "dqn", "voi")  # they go first, so that the cores finish together
_BEST_AT_ASKING = "voi:model=exposure"


def our_agents() -> list[str]:
    ours = [name for name, target in registered_agents().items() if target.startswith("icf_agents:")]
    return [*_SLOWEST, *(name for name in ours if name not in _SLOWEST)]


def run(bench: Bench, leave_out: Iterable[str] = ()) -> Report:
    agents = [*our_agents(), _BEST_AT_ASKING]
    left_out = [_cell(text, agents) for text in leave_out]
    running = {"n_jobs": bench.n_jobs}
    card = Scoring(players_of(agents), bench.keywords, bench.folder, running, left_out=left_out).run(COLUMNS)
    report, cold = card.report(), card.results["cold-start"]
    costs = cold.timings().set_index("agent")
    laid_out = cold.table("hits")
    laid_out["fit (s)"] = costs["fit_seconds"].map("{:.2f}".format)
    rates = costs["decisions"] / costs["run_seconds"]
    laid_out["decisions/s"] = rates.map(lambda rate: f"{float(f'{rate:.2g}'):,.0f}")
    ranking = cold.summary(cold.horizon, "hits", oracle=True).sort_values("mean", ascending=False)["agent"]
    layouts = {**report.layouts, "Cold start: hits, and costs on one thread": laid_out.loc[ranking]}
    options = "".join(f" --leave-out {agent}@{task}" for agent, task in left_out)
    return replace(
        report,
        layouts=layouts,
        note=f"{report.note}\n\nMade by: icf-gym reproduce all-agents --out FOLDER{options}",
        extra_tables={"costs": costs.reset_index()},
        extra_files={published_scores.FILE.name: published_scores.as_bytes(card)},
    )


def _cell(text: str, agents: list[str]) -> tuple[str, str]:
    agent, separator, task = text.rpartition("@")
    if not separator:
        raise InputError(f"Can't read {text!r}. Name an agent and a task to leave out, as in nicf@retail.")
    check_choice("agent to leave out", agent, [name for name in agents if name != FLOOR])
    check_choice("task", task, COLUMNS)
    return agent, task
