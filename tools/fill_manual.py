"""Fills the manual's generated tables. From the repository's root: python tools/fill_manual.py"""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from icf_gym.keywords import KEYWORDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


TABLES = {"keywords": keywords, "splits": partial(by_task, "splits"), "answered": answered}


def filled(text: str) -> str:
    return _BLOCK.sub(lambda block: "\n".join([block[1], *TABLES[block[2]](), "", block[3]]), text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")
