"""An episode so far, as text or as a picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.envs.episodes import Episodes

_COLOURS = {"hit": (0, 114, 178), "miss": (230, 159, 0), "unrated": (190, 190, 190), "repeat": (60, 60, 60)}
_TO_COME = (242, 242, 242)


@dataclass(frozen=True)
class _Line:
    step: int
    title: str
    outcome: str
    rating: float


@dataclass(frozen=True)
class EpisodeView:
    user: Any
    horizon: int
    slate_size: int
    shown: list[_Line]

    @classmethod
    def of(cls, episodes: Episodes, env: int, user: Any, catalogue: Catalogue) -> EpisodeView:
        items, rating, rated, repeated = (part[0] for part in episodes.shown(np.array([env])))
        conditions = [repeated, ~rated, episodes.scale.is_hit(rating)]
        outcomes = np.select(conditions, ["repeat", "unrated", "hit"], "miss")
        shown = [
            _Line(at[0] + 1, catalogue.titles[item], str(outcomes[at]), rating[at])
            for at, item in np.ndenumerate(items[: episodes.steps[env]])
        ]
        return cls(user, episodes.rules.horizon, episodes.rules.slate_size, shown)

    def text(self) -> str:
        hits = sum(shown.outcome == "hit" for shown in self.shown)
        lines = [
            f"User {self.user}, step {len(self.shown) // self.slate_size} of {self.horizon}, hits: {hits}"
        ]
        for shown in self.shown:
            rating = f"{shown.rating:.3g}" if shown.outcome in ("hit", "miss") else ""
            title = "".join(filter(str.isprintable, shown.title))
            lines.append(f"{shown.step:>4}  {shown.outcome:<7} {rating:>4}  {title}")
        return "\n".join(lines) + "\n"

    def picture(self) -> np.ndarray:
        """A tile per recommendation, in reading order: blue hit, orange miss, grey unrated, black repeat."""
        n_tiles = self.horizon * self.slate_size
        columns = self.slate_size * max(1, 20 // self.slate_size)
        tiles = np.full((-(-n_tiles // columns) * columns, 3), 255, np.uint8)
        colours = [_COLOURS[shown.outcome] for shown in self.shown]
        tiles[:n_tiles] = colours + [_TO_COME] * (n_tiles - len(colours))
        picture = tiles.reshape(-1, columns, 3).repeat(24, axis=0).repeat(24, axis=1)
        for border in (0, 23):
            picture[border::24] = picture[:, border::24] = 255
        return picture
