"""The Gibbs sampler, over the dense part of the data.

    seen   = [b + v . z + e > 0],  e ~ N(0, 1)       every cell is an observation
    rating = c + w . z + noise                       only where seen

A user's z is N(0, I). An item's (v, b, w, c) has one Gaussian prior, with a full covariance and a mean that
is linear in the item's details. Both are learned.
"""

from typing import TYPE_CHECKING

import numpy as np

from icf_gym.models.exposure.draws import draw_coordinates, draw_latents, draw_normals, draw_wishart_root

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PRIOR_SPREAD = 0.5  # the squared length that an item's loadings are expected to have
_LEAST_SQUARES = 1e-4  # keeps a detail's penalty finite
_NOISE_PRIOR_RATINGS = 100  # how many ratings the shared noise counts for, in an item's own


class Chain:
    """`items` is channels x items x (rank + 1): loadings, then the offset. A channel that is None is skipped.

    Args:
        seen: Users x items, or None if everything is seen.
        ratings: The same shape, standardised; or None if there are no ratings.
        details: Items x features, for the prior's mean.
        rank: The length of z.
        rng: For all draws.
        n_doubtful: How many of the last details may say nothing. How far to shrink each is learned.
    """

    def __init__(
        self,
        seen: np.ndarray | None,
        ratings: "csr_array | None",
        details: np.ndarray,
        rank: int,
        rng: np.random.Generator,
        n_doubtful: int = 0,
    ) -> None:
        from scipy.special import ndtri

        self._seen, self._ratings, self._rng = seen, ratings, rng
        self._details, self._details_scatter = details.astype(np.float32), details.T @ details
        self.penalties, self._n_doubtful = np.ones(details.shape[1]), n_doubtful
        n_users, n_items = (ratings if seen is None else seen).shape  # type: ignore[union-attr]
        self.users = np.ones((n_users, rank + 1), np.float32)
        self.users[:, :-1] = self._first_users(rank)
        self.items = 0.05 * rng.standard_normal((2, n_items, rank + 1), np.float32)
        self.noise = np.ones(n_items, np.float32)
        self._channels = [at for at, data in enumerate((seen, ratings)) if data is not None]
        if seen is not None:
            self._latents = np.empty(seen.shape, np.float32)
            self.items[0, :, -1] = ndtri((seen.sum(axis=0) + 0.5) / (n_users + 1))
        if ratings is not None:
            self._by_item = ratings.T.tocsr()
            self._rated_items = np.repeat(np.arange(n_items), np.diff(self._by_item.indptr))

    def sweep(self, moves_users: bool = True) -> None:
        latents = None
        if self._seen is not None:
            latents = np.matmul(self.users, self.items[0].T, out=self._latents)
            draw_latents(latents, self._seen, self._rng)
        self._draw_items(latents)
        if moves_users:
            self._draw_users(latents)

    def _first_users(self, rank: int) -> np.ndarray:
        """The data's principal components, which spare most of the burn-in."""
        cells = sum(
            part.astype(np.float32)
            for part in (self._seen, None if self._ratings is None else self._ratings.toarray() / 2)
            if part is not None
        )
        cells = cells - np.mean(cells, axis=0)
        users = self._rng.standard_normal((len(cells), rank), np.float32)
        n_found = min(rank, *cells.shape)
        basis = users[:, :n_found]
        for _ in range(3):
            basis = np.linalg.qr(cells @ (cells.T @ basis))[0]
        users[:, :n_found] = basis * np.sqrt(len(cells))
        return users

    def _draw_prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The items' prior means, and their shared precision, over the channels side by side."""
        items, details = np.hstack([*self.items[self._channels]]), self._details
        size, rank = items.shape[1], self.users.shape[1] - 1
        spread = np.linalg.inv(self._details_scatter + np.diag(self.penalties))
        effects = spread @ (details.T @ items)
        residuals = items - details @ effects.astype(np.float32)
        weighted = np.sqrt(self.penalties)[:, None] * effects
        scatter = residuals.T @ residuals + weighted.T @ weighted + size * _PRIOR_SPREAD / rank * np.eye(size)
        root = draw_wishart_root(size + len(items), scatter, self._rng)
        precision = root @ root.T
        jitter = np.linalg.cholesky(spread) @ self._rng.standard_normal(effects.shape)
        effects += jitter @ np.linalg.inv(root)
        if self._n_doubtful:  # automatic relevance determination (Neal, 1996), under a vague gamma prior
            doubtful = effects[-self._n_doubtful :]
            squares = np.vecdot(doubtful @ precision, doubtful) + _LEAST_SQUARES
            self.penalties[-self._n_doubtful :] = self._rng.chisquare(size, len(squares)) / squares
        return details @ effects.astype(np.float32), precision.astype(np.float32)

    def _draw_items(self, latents: np.ndarray | None) -> None:
        means, precision = self._draw_prior()
        width = self.users.shape[1]
        for place, channel in enumerate(self._channels):
            own = slice(place * width, (place + 1) * width)
            # The prior of this channel, given the other's present values.
            shifts = (means - np.hstack([*self.items[self._channels]])) @ precision[:, own]
            shifts += self.items[channel] @ precision[own, own]
            if latents is not None and channel == 0:
                shared = precision[own, own] + self.users.T @ self.users
                self.items[0] = self._draw_alike(shifts + (self.users.T @ latents).T, shared)
            else:
                self.items[1], errors = self._draw_each(
                    self.items[1], shifts, precision[own, own], self.users, 1 / self.noise, self._by_item
                )
                self._draw_noise(errors)

    def _draw_noise(self, errors: np.ndarray) -> None:
        squares = np.bincount(self._rated_items, errors**2, len(self.noise))
        squares = squares + _NOISE_PRIOR_RATINGS * max(np.mean(errors**2), 1e-3)
        counts = np.diff(self._by_item.indptr) + _NOISE_PRIOR_RATINGS
        self.noise[:] = squares / self._rng.chisquare(counts)

    def _draw_users(self, latents: np.ndarray | None) -> None:
        rank = self.users.shape[1] - 1
        shifts, shared = np.zeros((len(self.users), rank), np.float32), np.eye(rank, dtype=np.float32)
        if latents is not None:
            loadings, offsets = self.items[0, :, :-1], self.items[0, :, -1]
            shifts += latents @ loadings - offsets @ loadings
            shared += loadings.T @ loadings
        if self._ratings is None:
            self.users[:, :-1] = self._draw_alike(shifts, shared)
            return
        loadings, offsets = self.items[1, :, :-1], self.items[1, :, -1]
        spreads = np.sqrt(self.noise)
        scaled = self._ratings.copy()
        scaled.data = (scaled.data - offsets.take(scaled.indices)) / spreads.take(scaled.indices)
        weights = np.ones(len(shifts), np.float32)
        self.users[:, :-1], _ = self._draw_each(
            self.users[:, :-1], shifts, shared, loadings / spreads[:, None], weights, scaled
        )

    def _draw_alike(self, shifts: np.ndarray, precision: np.ndarray) -> np.ndarray:
        root = np.linalg.inv(np.linalg.cholesky(precision.astype(np.float64))).astype(np.float32)
        return (shifts @ root.T + draw_normals(shifts.shape, self._rng)) @ root

    def _draw_each(
        self,
        vectors: np.ndarray,
        shifts: np.ndarray,
        shared: np.ndarray,
        others: np.ndarray,
        weights: np.ndarray,
        rows: "csr_array",
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next `vectors`, and the residuals of their ratings in `rows`.

        Before its ratings, a vector is N(shared^-1 shift, shared^-1). Drawing it whole would take a
        factorisation for each row. Instead it is drawn a coordinate at a time, along axes that make both
        that prior and the average row's ratings uncorrelated, so it mixes almost as well.
        """
        from scipy.linalg import eigh

        counts = np.bincount(rows.indices, minlength=len(others)).astype(np.float32)
        scatter = (others.T * counts) @ others
        axes = eigh(scatter, shared.astype(np.float64), check_finite=False)[1].astype(np.float32)
        turned, errors = vectors @ (shared @ axes), rows.data.astype(np.float32)
        noise = draw_normals(shifts.shape, self._rng)
        pattern = (part.astype(np.int32, copy=False) for part in (rows.indptr, rows.indices))
        draw_coordinates(turned, shifts @ axes, noise, others @ axes, weights, errors, *pattern)
        return turned @ axes.T, errors
