"""Generated users with planted tastes, times and genres."""

import numpy as np

from icf_gym.data.catalogue import Catalogue, ItemDetails
from icf_gym.data.ratings import Ratings, Reading
from icf_gym.data.scale import Scale

GENRES = ("Action", "Comedy", "Documentary", "Drama", "Horror", "Romance", "Sci-Fi", "Thriller")


def synthetic_ratings(n_users: int = 1000, n_items: int = 600, seed: int = 0) -> Ratings:
    """One to five stars. Users see and like the genres of their taste, which shifts halfway."""
    rng = np.random.RandomState(seed)  # a frozen stream: ICF-Synthetic-v0 must not change with NumPy
    flags = rng.random_sample((n_items, len(GENRES))) < 0.1
    flags[np.arange(n_items), rng.randint(len(GENRES), size=n_items)] = True
    traits = flags / np.sqrt(flags.sum(axis=1, keepdims=True))
    fame, quality = rng.standard_normal((2, n_items))
    counts = rng.lognormal(4.55, 0.6, n_users).astype(np.int64).clip(min(20, n_items // 2), n_items // 2)

    items, stars, times = [], [], []
    for count in counts:
        taste = rng.standard_normal(len(GENRES))
        later_taste = taste + rng.random_sample() * rng.standard_normal(len(GENRES))
        affinity = np.stack([traits @ taste, traits @ later_taste])
        urge = 0.8 * fame + 1.2 * affinity + rng.gumbel(size=n_items)
        early = np.argsort(-urge[0], kind="stable")[: count // 2]
        urge[1, early] = -np.inf
        seen = np.concatenate([early, np.argsort(-urge[1], kind="stable")[: count - count // 2]])
        period = (np.arange(count) >= count // 2).astype(np.intp)
        liking = 2.8 + 0.7 * affinity[period, seen] + 0.4 * quality[seen] + 0.6 * rng.standard_normal(count)
        by_item = np.argsort(seen)
        items.append(seen[by_item])
        stars.append(np.rint(liking).clip(1, 5)[by_item])
        times.append(1e9 + 3600.0 * by_item)

    details = {
        str(item + 1): ItemDetails(f"Film {item + 1} ({1960 + item % 60})", np.array(GENRES)[row].tolist())
        for item, row in enumerate(flags)
    }
    rated_items, item_indices = np.unique(np.concatenate(items), return_inverse=True)
    return Ratings(
        name="synthetic",
        user_ids=np.arange(1, n_users + 1),
        catalogue=Catalogue.describe(rated_items + 1, details),
        scale=Scale.between(1, 5),
        indptr=np.concatenate([[0], np.cumsum(counts)]),
        item_indices=item_indices.astype(np.int32),
        values=np.concatenate(stars),
        timestamps=np.concatenate(times),
        reading=Reading(layout="generated"),
    )
