"""Fills the manual's generated tables. From the repository's root: python tools/fill_manual.py"""

import re
from pathlib import Path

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


TABLES = {"keywords": keywords}


def filled(text: str) -> str:
    return _BLOCK.sub(lambda block: "\n".join([block[1], *TABLES[block[2]](), "", block[3]]), text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")
