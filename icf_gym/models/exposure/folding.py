"""Items outside the sampled part. A regression learns, from those inside, what their few facts imply."""

import re
from typing import TYPE_CHECKING

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.models.gaussians import log_density

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_GENRES = 40
_YEAR = re.compile(r"\(((?:18|19|20)\d\d)\)\s*$")
_PRIOR_RATINGS = 10  # an item's averages are shrunk as if by this many ratings of 0


def details_of(catalogue: Catalogue) -> np.ndarray:
    """Items x features: a constant, the commonest genres, and the rank of any year that ends the title."""
    flags = catalogue.genre_flags()
    genres = flags[:, np.argsort(-flags.sum(axis=0), kind="stable")[:_MOST_GENRES]]
    matches = map(_YEAR.search, catalogue.titles)
    years = np.array([float(found[1]) if found else np.nan for found in matches])
    is_dated, age = ~np.isnan(years), np.zeros(len(years))
    dated = np.sort(years[is_dated])
    ranks = (dated.searchsorted(years, "left") + dated.searchsorted(years, "right") + 1) / 2
    age[is_dated] = 2 * ranks[is_dated] / (len(dated) + 1) - 1
    return np.column_stack([np.ones(len(years)), genres, age, age**2])


def folded_in(
    items: np.ndarray,
    noise: np.ndarray,
    dense: np.ndarray,
    users: np.ndarray,
    events: "csr_array",
    ratings: "csr_array",
    details: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The items and noise of the whole catalogue, from those of the items at `dense`.

    An item with ratings is placed by who saw it and how they rated it, and one without by its details.
    """
    from scipy.special import ndtr, ndtri

    users = np.column_stack([users - users.mean(axis=0), np.ones(len(users))]).astype(np.float32)
    counts = np.asarray(events.sum(axis=0))
    viewers, tastes = (some.T @ users / (counts[:, None] + _PRIOR_RATINGS) for some in (events, ratings))
    probit = ndtri((counts + 0.5) / (len(users) + 1))
    tastes[:, :-1] -= tastes[:, -1:] * viewers[:, :-1]  # how the rating goes with the user, beyond its mean
    # Under a probit, the viewers' mean is the item's loadings times the inverse Mills ratio.
    inverse_mills = np.exp(log_density(probit, 0, 1)) / ndtr(probit)
    viewers = viewers[:, :-1] / np.maximum(inverse_mills, 0.2)[:, None]
    facts = np.column_stack([viewers, tastes, probit, details])

    whole = np.zeros((2, len(details), items.shape[-1]), np.float32)
    whole_noise = np.ones((2, len(details)), np.float32)
    whole[:, dense], whole_noise[:, dense] = items, noise
    is_known = np.isin(np.arange(len(details)), dense)
    has_ratings = np.bincount(ratings.indices, minlength=len(details)) > 0
    for inputs, wanted in ((facts, has_ratings), (details, np.ones_like(has_ratings))):
        known, others = inputs[is_known], wanted & ~is_known
        effects = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ whole[:, is_known])
        unexplained = np.square(whole[:, is_known] - known @ effects).sum(axis=-1)
        whole[:, others] = inputs[others] @ effects
        whole_noise[:, others] = (whole_noise[:, is_known] + unexplained).mean(axis=1, keepdims=True)
        is_known |= others
    return whole, whole_noise
