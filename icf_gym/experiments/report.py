"""What an experiment gives: one long table, tables laid out for reading, and figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO

import pandas as pd
from matplotlib.figure import Figure

from icf_gym.results import tables
from icf_gym.results.marks import Marks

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
    marks: Mapping[str, Marks] = field(default_factory=dict)
    """For the layouts in LaTeX, by caption."""
    extra_files: Mapping[str, bytes] = field(default_factory=dict)

    def files(self) -> dict[str, bytes]:
        """Each table and figure as a file's name and content."""
        columns = [*_COLUMNS, *(name for name in self.table if name not in _COLUMNS)]
        frames = {"table": self.table.reindex(columns=columns), **self.extra_tables}
        texts = {f"{name}.csv": tables.csv(table) for name, table in frames.items()}
        pictures = "".join(f"\n![{name}]({name}.png)\n" for name in self.figures)
        texts["table.md"] = self._repr_markdown_() + pictures
        texts["table.tex"] = self._latex()
        files = {name: text.encode() for name, text in texts.items()}
        for name, figure in self.figures.items():
            picture = BytesIO()
            figure.savefig(picture, format="png", dpi=200)
            files[f"{name}.png"] = picture.getvalue()
        return files | dict(self.extra_files)

    def __repr__(self) -> str:
        parts = [f"{title}\n\n{tables.text(table)}" for title, table in self.layouts.items()]
        return "\n\n".join([*parts, self.note]).rstrip()

    def _repr_markdown_(self) -> str:
        parts = [
            f"## {_in_one_line(title)}\n\n{tables.markdown(table)}" for title, table in self.layouts.items()
        ]
        return "\n\n".join([*parts, self.note.replace("*", r"\*")]).rstrip() + "\n"

    def _latex(self) -> str:
        parts = []
        for title, table in self.layouts.items():
            parts.append(f"% {_in_one_line(title)}\n{tables.latex(table, self.marks.get(title))}")
        return "\n\n".join([*parts, f"% {_in_one_line(self.note)}"]).rstrip() + "\n"


def _in_one_line(text: str) -> str:
    """A line break in a user's text would end a heading or a LaTeX comment."""
    return " ".join(text.split())
