"""What an experiment gives: one long table, tables laid out for reading, and figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from icf_gym.evaluation import tables
from icf_gym.storage import atomic_write, write_text

_COLUMNS = ["agent", "metric", "step", "mean", "ci_low", "ci_high", "paper"]


@dataclass(frozen=True, repr=False)
class Report:
    table: pd.DataFrame
    """agent, metric, step, mean, ci_low, ci_high and paper, then whatever else varies."""
    layouts: Mapping[str, pd.DataFrame]
    """Tables of text, by caption."""
    figures: Mapping[str, Figure]
    note: str = ""
    extra_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        columns = [*_COLUMNS, *(name for name in self.table if name not in _COLUMNS)]
        for name, table in {"table": self.table.reindex(columns=columns), **self.extra_tables}.items():
            write_text(folder / f"{name}.csv", tables.csv(table))
        images = "".join(f"\n![{name}]({name}.png)\n" for name in self.figures)
        write_text(folder / "table.md", self._repr_markdown_() + images)
        write_text(
            folder / "table.tex", self._laid_out(tables.latex, "% {}\n", "% " + " ".join(self.note.split()))
        )
        for name, figure in self.figures.items():
            with atomic_write(folder / f"{name}.png") as file:
                figure.savefig(file, format="png", dpi=200)

    def __repr__(self) -> str:
        return self._laid_out(tables.text, "{}\n\n", self.note).rstrip()

    def _repr_markdown_(self) -> str:
        return self._laid_out(tables.markdown, "## {}\n\n", self.note.replace("*", r"\*"))

    def _laid_out(self, render: Any, caption: str, note: str) -> str:
        parts = [
            caption.format(" ".join(title.split())) + render(table) for title, table in self.layouts.items()
        ]
        return "\n\n".join([*parts, note]).rstrip() + "\n"
