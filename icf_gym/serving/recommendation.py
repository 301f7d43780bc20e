"""One recommended item."""

import math
from typing import Any, NamedTuple, Self


class _ItemAndTitle(NamedTuple):
    item: int | str
    """The data's own id."""
    title: str


class Recommendation(_ItemAndTitle):
    """A pair of item and title, which also has the `score` that the agent ranked it by."""

    score: float = math.nan

    def __new__(cls, item: int | str, title: str, score: float = math.nan) -> Self:
        recommendation = super().__new__(cls, item, title)
        recommendation.score = score
        return recommendation

    def _asdict(self) -> dict[str, Any]:
        """The item, title and score, ready for JSON. That has no NaN, so a missing score is None."""
        score = self.score if math.isfinite(self.score) else None
        return {"item": self.item, "title": self.title, "score": score}

    def __repr__(self) -> str:
        return f"Recommendation(item={self.item!r}, title={self.title!r}, score={self.score:.3g})"
