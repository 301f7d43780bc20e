"""ICF Table 4: cumulative nDCG of slates of 3 and 5."""

import pandas as pd

from icf_gym.experiments.bench import COLD_START, ICF_AGENTS, Bench
from icf_gym.experiments.report import Report
from icf_gym.experiments.scores import NOTE, curves, layout, published, scores

STEPS = {3: (20, 40), 5: (10, 20)}


def run(bench: Bench) -> Report:
    parts, layouts, figures = [], {}, {}
    for size, (early, late) in STEPS.items():
        case = f"top-{size}"
        most_steps = max(1, bench.scenario(COLD_START).rules.horizon // size)  # to show no more items
        rules = {"slate_size": size, "horizon": min(late, most_steps)}
        agents = bench.papers_agents(ICF_AGENTS, case, COLD_START, "ndcg", **rules)
        results = bench.compare(agents, COLD_START, f"results-{case}", **rules)
        table = scores(results, ["ndcg"], [early], published(case, bench.papers_data))
        parts.append(table.assign(slate_size=size))
        layouts[f"Slates of {size}: cumulative nDCG"] = layout(table)
        figures[f"ndcg-{case}"] = curves(results, "ndcg")
    return Report(pd.concat(parts, ignore_index=True), layouts, figures, NOTE)
