"""ICF Table 3: users whose taste switches halfway."""

from icf_gym.experiments.bench import DRIFT, ICF_AGENTS, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import BASELINE, NOTE, curves, layouts_by_metric, published, scores


def run(bench: Bench) -> Report:
    results = bench.compare(bench.papers_agents(ICF_AGENTS, "drift", DRIFT), DRIFT)
    table = scores(results, ["hits", "recall"], [60, 80, 100, 120], published("drift", bench.papers_data))
    figures = {
        "hits": curves(results, "hits"),
        "lead-over-greedy": curves(results, "hits", BASELINE, hidden=["random", "pop"]),
    }
    return Report(table, layouts_by_metric(table, "Taste drift"), figures, NOTE)
