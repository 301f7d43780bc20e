"""An episode so far, as text or as a picture."""

from typing import Any

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.envs.episodes import Episodes

_COLOURS = {
    "to come": (242, 242, 242),
    "repeat": (60, 60, 60),
    "unrated": (190, 190, 190),
    "hit": (0, 114, 178),
    "miss": (230, 159, 0),
}


def as_text(episodes: Episodes, env: int, user: Any, catalogue: Catalogue) -> str:
    items, ratings, outcomes = _steps_by_places(episodes, env)
    n_steps, n_hits = episodes.steps[env], np.count_nonzero(outcomes == "hit")
    lines = [f"User {user}, step {n_steps} of {episodes.rules.horizon}, hits: {n_hits}"]
    for at, item in np.ndenumerate(items[:n_steps]):
        rating = f"{ratings[at]:.3g}" if outcomes[at] in ("hit", "miss") else ""
        title = "".join(filter(str.isprintable, catalogue.titles[item]))
        lines.append(f"{at[0] + 1:>4}  {outcomes[at]:<7} {rating:>4}  {title}")
    return "\n".join(lines) + "\n"


def as_picture(episodes: Episodes, env: int) -> np.ndarray:
    """A tile per recommendation, in reading order: blue hit, orange miss, grey unrated, black repeat."""
    _, _, outcomes = _steps_by_places(episodes, env)
    columns = episodes.rules.slate_size * max(1, 20 // episodes.rules.slate_size)
    tiles = np.array([_COLOURS[outcome] for outcome in outcomes.flat], np.uint8)
    tiles = np.pad(tiles, ((0, -len(tiles) % columns), (0, 0)), constant_values=255)
    picture = tiles.reshape(-1, columns, 3).repeat(24, axis=0).repeat(24, axis=1)
    for border in (0, 23):
        picture[border::24] = picture[:, border::24] = 255
    return picture


def _steps_by_places(episodes: Episodes, env: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    items, ratings, rated, repeated = (part[0] for part in episodes.shown(np.array([env])))
    conditions = [items < 0, repeated, ~rated, episodes.scale.is_hit(ratings)]
    return items, ratings, np.select(conditions, ["to come", "repeat", "unrated", "hit"], "miss")
