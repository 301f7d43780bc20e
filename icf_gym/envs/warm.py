"""Warm users: some of their ratings are known from the start."""

import numpy as np
from xxhash import xxh3_64_intdigest

from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError

WARM_KEYS = ("warm_item", "warm_rating", "warm_rated")


def revealed_items(ratings: Ratings, users: np.ndarray, how_many: int, seed: int) -> np.ndarray:
    """Users x `how_many`: their earliest rated items, ties by item; without times, random ones."""
    counts = ratings.user_counts[users]
    if counts.min() < how_many:
        raise InputError(
            f"warm_start={how_many} is more than the {counts.min()} ratings of user "
            f"{ratings.user_ids[users[counts.argmin()]]}. Lower it, or raise min_ratings."
        )
    owners, entries = ratings.entries(users)
    if ratings.timestamps is None and not ratings.reading.time_problem:
        # By the user's id, so that it doesn't depend on who else is there.
        seeds = (xxh3_64_intdigest(str(user).encode(), seed) for user in ratings.user_ids[users])
        keys = np.concatenate(
            [np.random.default_rng(own).random(n) for own, n in zip(seeds, counts, strict=True)]
        )
    else:
        keys = ratings.complete_timestamps("warm_start")[entries]
    in_order = entries[np.lexsort((keys, owners))]
    return ratings.item_indices[in_order[(np.cumsum(counts) - counts)[:, None] + np.arange(how_many)]]
