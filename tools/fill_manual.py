"""Fills the manual's generated tables and picture. From the repository's root: python tools/fill_manual.py"""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from icf_gym.keywords import KEYWORDS
from icf_gym.results.plots import draw_intervals, finish, new_figure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_HEADLINE_AGENTS = ["auto", "(control)", "blend", "exposure", "empirical-bayes", "linucb"]
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def keywords() -> list[str]:
    lines = ["| Keyword | Default | Meaning |", "|---|---|---|"]
    for name, keyword in KEYWORDS.items():
        default = "" if keyword.default is None else f"`{keyword.default!r}`".replace("'", '"')
        lines.append(f"| `{name}` | {default} | {keyword.help} |")
    return lines


def by_task(name: str) -> list[str]:
    """Agents x tasks from a file of stored scores, with the best in bold."""
    scores = pd.read_csv(ROOT / f"docs/results/{name}.csv")
    cells = scores["mean"].map("{:.2f}".format)
    is_best = scores["mean"] == scores.groupby("task")["mean"].transform("max")
    scores["cell"] = cells.where(~is_best, "**" + cells + "**")
    lines = [
        f"| Agent | {' | '.join(scores['task'].unique())} |",
        "|---|" + "--:|" * scores["task"].nunique(),
    ]
    for agent, rows in scores.groupby("agent", sort=False):
        lines.append(f"| `{agent}` | {' | '.join(rows['cell'])} |")
    return lines


def answered() -> list[str]:
    means = pd.read_csv(ROOT / "docs/results/answered.csv").pivot(
        index="agent", columns="task", values="mean"
    )
    likeness = means.corr("spearman")["All answers"]
    answered, replay = likeness["30% of them, answered"], likeness["30% of them, replay"]
    finding = f"The last two columns' rank correlations with the first are {answered:.2f} and {replay:.2f}."
    return [*by_task("answered"), "", finding]


def features() -> list[str]:
    lines = ["| Features and task | Step | Hits without | Gain |", "|---|--:|--:|--:|"]
    for row in pd.read_csv(ROOT / "docs/results/features.csv").itertuples():
        gain = f"{row.difference:z.2f} ± {row.ci_high - row.difference:.2f}"
        lines.append(f"| {row.case} | {row.step} | {row.without:.2f} | {gain} |")
    return lines


def scorecard() -> list[str]:
    scores = pd.read_csv(ROOT / "docs/results/table.csv")
    scores["cell"] = scores["score"].map("{:z.0f}".format) + scores["beats_control"].map(
        {True: "★", False: ""}
    )
    cells = scores.pivot(index="agent", columns="task", values="cell")
    shown = cells.loc[_HEADLINE_AGENTS, scores["task"].unique()].fillna("")
    return shown.to_markdown(disable_numparse=True).splitlines()


def draw_splits() -> None:
    scores = pd.read_csv(ROOT / "docs/results/splits.csv")
    figure = new_figure(9, 2.8)
    panels = figure.subplots(1, scores["task"].nunique(), sharex=True, sharey=True)
    for ax, (task, rows) in zip(panels, scores.groupby("task", sort=False), strict=True):
        draw_intervals(ax, rows["agent"], rows)
        ax.set_title(task, fontsize="medium")
        ax.set_xlim(0, 1.05 * scores["ci_high"].max())
        finish(ax, "", "")
    figure.supxlabel("Hits in 20 steps, with 95% intervals", fontsize="medium")
    figure.savefig(ROOT / "docs/images/splits.png", dpi=130)


TABLES = {
    "keywords": keywords,
    "splits": partial(by_task, "splits"),
    "answered": answered,
    "features": features,
    "scorecard": scorecard,
}


def filled(text: str) -> str:
    return _BLOCK.sub(lambda block: "\n".join([block[1], *TABLES[block[2]](), "", block[3]]), text)


if __name__ == "__main__":
    draw_splits()
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")
