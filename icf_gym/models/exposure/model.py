"""Fitting the exposure model: choose the dense part, sample it, merge the samples, and fold in the rest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Scale
from icf_gym.errors import check_integer
from icf_gym.models.base import Model
from icf_gym.models.exposure.belief import CERTAIN, FittedExposure
from icf_gym.models.exposure.chain import Chain
from icf_gym.models.exposure.folding import details_of, folded_in
from icf_gym.progress import progress_bar

_MOST_SAMPLES = 48
_FEWEST_ELIGIBLE = 40
_RATINGS_PER_USER = 150  # on average; fewer users are sampled where they have more
_PRIOR_USERS = 30
_COMPLETE = 0.98  # the share of cells from which being rated says nothing


@dataclass(frozen=True)
class Exposure(Model):
    """A probit for having seen an item, and a Gaussian for its rating. The reward is the chance of a hit."""

    stored_as = "exposure"

    rank: int = 32
    """The length of a user's vector in the sampler. The samples are merged into as many directions."""
    sweeps: int = 320
    max_items: int = 1500
    max_users: int = 4000
    """With `max_items`, the dense part that is sampled. They bound the cost on large data."""
    min_ratings: int | None = None
    """New users are taken to resemble the training users with this many ratings. By default, the task's."""

    def __post_init__(self) -> None:
        check_integer("rank", self.rank, 1, 128)
        check_integer("sweeps", self.sweeps, 2)
        check_integer("max_items", self.max_items, 2, 20_000)
        check_integer("max_users", self.max_users, 2, 100_000)
        if self.min_ratings is not None:
            check_integer("min_ratings", self.min_ratings, 0)

    def suited_to(self, min_ratings: int) -> Self:
        return replace(self, min_ratings=min_ratings) if self.min_ratings is None else self

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedExposure:
        return self._fit(ratings, np.zeros((ratings.n_items, 0)), seed)[0]

    def _fit(
        self, ratings: Ratings, item_features: np.ndarray, seed: int
    ) -> tuple[FittedExposure, Ratings, np.ndarray, np.ndarray]:
        """The model; and the sampled users' ratings, a mask of the eligible among them, and their vectors."""
        rng = np.random.default_rng(seed)
        sample, eligible = self._users(ratings, rng)
        by_likes = np.lexsort((-sample.item_counts, -sample.item_likes))
        dense = np.sort(by_likes[sample.item_counts[by_likes] > 0][: self.max_items])

        sees, is_rated = _reads(sample)
        events = sample.matrix(sample.mapped(sample.scale.is_hit) if sees == "hit" else np.ones(len(sample)))
        is_all_seen = is_rated and _is_complete(sample)
        seen = None if is_all_seen else np.ascontiguousarray(events[:, dense].toarray() > 0)
        centre, spread = (sample.values.mean(), sample.values.std()) if is_rated else (0.0, 1.0)
        standard = sample.matrix(sample.mapped(lambda values: (values - centre) / spread))

        details = np.hstack([details_of(ratings.catalogue), item_features])
        stars = standard[:, dense] if is_rated else None
        chain = Chain(seen, stars, details[dense], self.rank, rng, item_features.shape[1])
        importance = np.sqrt(sample.item_likes[dense] + 1)
        items, noise, users = _merged(*self._samples(chain, eligible), importance, self.rank)
        items, noise = folded_in(
            items, noise, dense, users, events, standard, details / np.sqrt(chain.penalties)
        )

        cut = _cut(np.unique(sample.values), ratings.scale)
        items[1] *= spread
        items[1, :, -1] += centre - cut
        noise[1] *= spread**2
        for channel in np.flatnonzero([seen is None, not is_rated]):
            items[channel], items[channel, :, -1], noise[channel] = 0, CERTAIN, 1
        loadings, offsets = np.ascontiguousarray(items[..., :-1]), items[..., -1].copy()
        return FittedExposure(loadings, offsets, noise, sees, cut), sample, eligible, users

    def _users(self, ratings: Ratings, rng: np.random.Generator) -> tuple[Ratings, np.ndarray]:
        """The users to sample with, eligible ones first; and a mask of the eligible among them."""
        counts = ratings.user_counts
        fewest = min(self.min_ratings or 0, np.sort(counts)[-min(_FEWEST_ELIGIBLE, len(counts))])
        order = np.lexsort((rng.random(len(counts)), counts < fewest))[: self.max_users]
        sample = ratings.of_users(order)
        if _reads(sample)[1]:  # only sampling the ratings' channel costs by their number
            cost = np.cumsum(counts[order].clip(max=self.max_items))
            sample = ratings.of_users(
                order[: max(2, np.count_nonzero(cost <= _RATINGS_PER_USER * self.max_users))]
            )
        return sample, sample.user_counts >= fewest

    def _samples(self, chain: Chain, eligible: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Samples of the items, noise and users, each in terms in which the eligible users are N(0, I)."""
        kept = set(np.linspace(self.sweeps // 4, self.sweeps - 1, _MOST_SAMPLES).astype(int).tolist())
        items, noise, users = [], [], []
        with progress_bar("Sampling the exposure model", self.sweeps) as update:
            for sweep in range(self.sweeps):
                chain.sweep(moves_users=sweep >= min(8, self.sweeps // 8))
                if sweep in kept:
                    vectors = chain.users[:, :-1].astype(np.float64)
                    mean = vectors[eligible].mean(axis=0)
                    centred = vectors[eligible] - mean
                    # Shrunk to the prior, since there may be hardly more eligible users than dimensions.
                    covariance = (centred.T @ centred + _PRIOR_USERS * np.eye(self.rank)) / (
                        len(centred) + _PRIOR_USERS
                    )
                    change = np.eye(self.rank + 1)
                    change[:-1, :-1], change[:-1, -1] = np.linalg.cholesky(covariance), mean
                    items.append(chain.items @ change.astype(np.float32))
                    users.append(np.linalg.solve(change[:-1, :-1], (vectors - mean).T).T.astype(np.float32))
                    noise.append([np.ones_like(chain.noise), chain.noise.copy()])
                update(advance=1)
        return np.array(items), np.array(noise), np.array(users)


def _is_complete(ratings: Ratings) -> bool:
    return ratings.item_counts[ratings.item_counts > 0].mean() > _COMPLETE * ratings.n_users


def _reads(ratings: Ratings) -> tuple[str, bool]:
    """The field of `Feedback` that counts as being seen, and whether the rating says anything more."""
    n_levels = len(np.unique(ratings.values))
    # Complete likes and dislikes are best served by the probit, so there a hit stands in for being seen.
    return ("hit", False) if n_levels == 2 and _is_complete(ratings) else ("rated", n_levels > 1)


def _cut(levels: np.ndarray, scale: Scale) -> float:
    """Halfway between the highest rating that misses and the lowest that hits."""
    are_hits = scale.is_hit(levels)
    return float(levels[~are_hits].max(initial=scale.low) + levels[are_hits].min(initial=scale.high)) / 2


def _merged(
    items: np.ndarray, noise: np.ndarray, users: np.ndarray, importance: np.ndarray, max_rank: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One set of items, noise and users, whose scores vary as those of all the samples do together.

    Samples differ by rotations, so they can't be averaged. They are put side by side and cut back to their
    principal directions, and the variance that this loses goes into the noise.
    """
    from scipy.linalg import eigh

    loadings, vectors = (
        np.concatenate(part, axis=-1) / np.float32(len(items) ** 0.5) for part in (items[..., :-1], users)
    )
    weighted = (loadings * importance[:, None].astype(np.float32)).reshape(-1, loadings.shape[-1])
    size = weighted.shape[1]
    directions = eigh(weighted.T @ weighted, subset_by_index=[max(0, size - max_rank), size - 1])[1][:, ::-1]
    kept, offsets = loadings @ directions, items[..., -1]
    lost = np.vecdot(loadings, loadings) - np.vecdot(kept, kept) + offsets.var(axis=0)
    merged = np.concatenate([kept, offsets.mean(axis=0)[..., None]], axis=-1)
    return merged, noise.mean(axis=0) + lost.clip(0), vectors @ directions
