"""Reading the picks in a reply."""

import re
from collections.abc import Sequence

_THINKING = re.compile(r"\A.*</think>", re.DOTALL)
_BRACKETED = re.compile(r"\[\s*([0-9]{1,9}(?:\s*,\s*[0-9]{1,9})*)\s*\]")


def picks_in(reply: str, titles: Sequence[str], n_wanted: int) -> list[int]:
    """The numbers of the candidates that a reply names, from 1. Empty unless it names just `n_wanted`."""
    reply = _THINKING.sub("", reply)
    numbers = [int(number) for group in _BRACKETED.findall(reply) for number in group.split(",")]
    if not numbers:
        numbers = [_number_of(line.strip(), titles) for line in reply.splitlines() if line.strip()]
    picks = list(dict.fromkeys(numbers))
    are_listed = all(1 <= number <= len(titles) for number in picks)
    return picks if are_listed and len(picks) == n_wanted else []


def _number_of(line: str, titles: Sequence[str]) -> int:
    """0 unless the line is one candidate's title, with or without its quotation marks."""
    title = line.removeprefix('"').removesuffix('"')
    return titles.index(title) + 1 if titles.count(title) == 1 else 0
