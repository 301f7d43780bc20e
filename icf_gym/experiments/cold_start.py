"""ICF Table 2: ten agents on new users."""

from icf_gym.experiments.bench import COLD_START, ICF_AGENTS, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import BASELINE, NOTE, curves, layouts_by_metric, published, scores


def run(bench: Bench) -> Report:
    names = [*ICF_AGENTS[:3], "active-learning", "interview", *ICF_AGENTS[3:]]
    results = bench.compare(bench.papers_agents(names, "cold-start", COLD_START), COLD_START)
    table = scores(results, ["hits", "recall"], [10, 20, 40, 120], published("cold-start", bench.papers_data))
    figures = {
        "hits": curves(results, "hits"),
        "recall": curves(results, "recall"),
        "lead-over-greedy": curves(results, "hits", BASELINE, hidden=["random", "pop", "active-learning"]),
    }
    return Report(table, layouts_by_metric(table, "Cold start"), figures, NOTE)
