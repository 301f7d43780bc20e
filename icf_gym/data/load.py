"""`load_ratings`: any source to `Ratings`."""

from functools import cache
from typing import Any

from icf_gym.data.cache import cached
from icf_gym.data.known import KNOWN_SETS
from icf_gym.data.ratings import Ratings
from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.errors import check_choice

_default_synthetic = cache(synthetic_ratings)


def load_ratings(source: Any = "ml-100k", *, columns: Any = None, rating_scale: Any = None) -> Ratings:
    """Read ratings from a known data set's name or a DataFrame."""
    if isinstance(source, Ratings):
        return source
    if not isinstance(source, str):
        from icf_gym.data.readers.assemble import assemble
        from icf_gym.data.readers.columns import RATINGS
        from icf_gym.data.readers.frames import frame_table

        return assemble("the DataFrame", frame_table(source, RATINGS.choosing(columns)), {}, rating_scale)
    check_choice("data set", source, [*KNOWN_SETS, "synthetic"])
    if source == "synthetic":
        return _default_synthetic()
    path = KNOWN_SETS[source].find()

    def parse() -> Ratings:
        from icf_gym.data.readers.assemble import assemble
        from icf_gym.data.readers.movielens import read_100k

        return assemble(source, *read_100k(path), KNOWN_SETS[source].rating_scale)

    return cached(path, sorted(path.iterdir()) if path.is_dir() else [path], source, parse)
