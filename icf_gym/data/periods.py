"""Each user's earlier and later ratings, and how far their taste moved between them (ICF 4.5.1)."""

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.errors import InputError, Remedy


def in_second_period(ratings: Ratings, users: np.ndarray) -> np.ndarray:
    """For each of `ratings.entries(users)`, whether it falls in the later half of its user's ratings."""
    assert ratings.timestamps is not None
    owners, entries = ratings.entries(users)
    # The sort is stable and each user's entries are in item order, so ties go by item id.
    order = np.lexsort((ratings.timestamps[entries], owners))
    counts = ratings.user_counts[users]
    midpoints = np.cumsum(counts) - counts + counts // 2
    later = np.empty(len(entries), bool)
    later[order] = np.arange(len(entries)) >= midpoints[owners]
    return later


def tastes(ratings: Ratings, users: np.ndarray) -> np.ndarray:
    """Users x 2 periods x genres: how many of a period's items have each genre."""
    from scipy.sparse import coo_array

    ratings.complete_timestamps("Taste drift")
    if not ratings.catalogue.genre_names:
        raise InputError(
            f"Choosing users by taste drift needs genres, but {ratings.name} has none. "
            "Give a table with a genres column as its items.",
            Remedy("To choose users without them", split="random"),
        )
    flags = ratings.catalogue.genre_flags().astype(np.float64)
    sums = []
    for group in np.array_split(users, 1 + len(users) // 4096):
        owners, entries = ratings.entries(group)
        cells = (2 * owners + in_second_period(ratings, group), ratings.item_indices[entries])
        sums.append(coo_array((np.ones(len(entries)), cells), (2 * len(group), ratings.n_items)) @ flags)
    return np.concatenate(sums).reshape(len(users), 2, flags.shape[1])


def taste_cosines(ratings: Ratings, users: np.ndarray) -> np.ndarray:
    """The cosine between each user's two tastes; 1 if either is empty."""
    early, late = tastes(ratings, users).transpose(1, 0, 2)
    squared_norms = (early**2).sum(axis=1) * (late**2).sum(axis=1)
    squared_dots = (early * late).sum(axis=1) ** 2
    # One division of exact integers gives equal cosines equal floats, so ties stay ties.
    return np.sqrt(np.divide(squared_dots, squared_norms, out=np.ones(len(users)), where=squared_norms > 0))
