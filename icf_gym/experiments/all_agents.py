"""The scorecard of every agent with its defaults, and what each costs."""

from dataclasses import replace

from icf_gym.experiments.bench import Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scorecards import CHALLENGES, run_tasks
from icf_gym.packing import registered_agents

_SLOWEST = ("nicf", "ppo", "dqn", "voi")  # they go first, so that the cores finish together
_BEST_AT_ASKING = "voi:model=exposure"


def our_agents() -> list[str]:
    ours = [name for name, target in registered_agents().items() if target.startswith("icf_agents:")]
    return [*_SLOWEST, *(name for name in ours if name not in _SLOWEST)]


def run(bench: Bench) -> Report:
    agents = [*our_agents(), _BEST_AT_ASKING]
    card = run_tasks(agents, list(CHALLENGES), bench.keywords, bench.folder, n_jobs=bench.n_jobs)
    report, cold = card.report(), card.results["cold-start"]
    costs = cold.timings().set_index("agent")
    laid_out = cold.table("hits")
    laid_out["fit (s)"] = costs["fit_seconds"].map("{:.2f}".format)
    rates = costs["decisions"] / costs["run_seconds"]
    laid_out["decisions/s"] = rates.map(lambda rate: f"{float(f'{rate:.2g}'):,.0f}")
    ranking = cold.summary(cold.horizon, "hits", oracle=True).sort_values("mean", ascending=False)["agent"]
    layouts = {**report.layouts, "Cold start: hits, and costs on one thread": laid_out.loc[ranking]}
    note = f"{report.note}\n\nMade by: icf-gym reproduce all-agents --out FOLDER"
    return replace(report, layouts=layouts, note=note, extra_tables={"costs": costs.reset_index()})
