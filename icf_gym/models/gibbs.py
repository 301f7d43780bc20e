"""PMF by Gibbs sampling (ICF Eq. 12 to 18), which also says how uncertain each item's vector is."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.errors import check_choice, check_integer
from icf_gym.models.belief import GaussianBelief
from icf_gym.models.bound_search import FEWEST_USERS
from icf_gym.models.draw_search import DrawSearch
from icf_gym.models.gaussians import times
from icf_gym.models.pmf import PMF, FittedPMF
from icf_gym.overriding import inherits
from icf_gym.progress import steps_of

if TYPE_CHECKING:
    from scipy.sparse import sparray

_FEWEST_ITEMS_TO_SKIP = 2_000


@dataclass(frozen=True, eq=False)
class FittedGibbsPMF(FittedPMF):
    stored_as = "fitted pmf-gibbs"

    covariances: np.ndarray
    """Items x rank x rank: the paper's Psi. `factors` is its nu."""

    def belief(self, n_users: int) -> UncertainItemsBelief:
        return self._sharing_reader(partial(UncertainItemsBelief, self), n_users)

    @cached_property
    def roots(self) -> np.ndarray:
        return np.linalg.cholesky(self.covariances.astype(np.float64)).astype(np.float32)

    @cached_property
    def search(self) -> DrawSearch:
        return DrawSearch(self.factors, self.roots)

    @cached_property
    def quadratic_form(self) -> np.ndarray:
        """Pairs x items: times the products of a vector's entries, it gives `p' Psi p` for every item."""
        first, second = np.triu_indices(self.factors.shape[1])
        twice_off_diagonal = np.where(first == second, 1, 2).astype(np.float32)
        return np.ascontiguousarray((self.covariances[:, first, second] * twice_off_diagonal).T)


@dataclass(frozen=True)
class GibbsPMF(PMF):
    """PMF's posterior, from a chain that starts at the MAP. Here `noise` shapes the fit too."""

    stored_as = "pmf-gibbs"

    noise: float = 0.05
    burn_in: int = 10
    samples: int = 30
    start: str = field(default="balanced", kw_only=True)
    """"balanced" gives users and items the same scale first, as the MAP has. "raw" doesn't."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("burn_in", self.burn_in, 0)
        check_integer("samples", self.samples)
        check_choice("start", self.start, ("balanced", "raw"))

    def fit(self, ratings: Ratings, seed: int = 0) -> FittedGibbsPMF:
        rng = np.random.default_rng(seed)
        by_user, by_item = self.both_ways(ratings)
        anchor = self.item_factors(by_user, by_item, rng)
        if self.start == "balanced":
            anchor = balanced_items(self.modes(by_user, anchor), anchor)
        items = anchor
        mean, second_moment = np.zeros(items.shape), np.zeros((*items.shape, self.rank))
        for sweep in steps_of("Sampling PMF", self.burn_in + self.samples, len(ratings)):
            # The posterior is the same under any rotation, so the chain would drift round and average to
            # nothing. Turning each sample back towards the MAP (orthogonal Procrustes) removes that.
            left, _, right = np.linalg.svd(items.T @ anchor)
            users = _draw(*self.conditionals(by_user, items @ (left @ right)), rng)
            means, roots = self.conditionals(by_item, users)
            items = _draw(means, roots, rng)
            if sweep >= self.burn_in:
                mean += means
                second_moment += roots @ roots.mT + np.einsum("ik,il->ikl", means, means, dtype=np.float64)
        mean /= self.samples
        covariances = second_moment / self.samples - np.einsum("ik,il->ikl", mean, mean)
        factors, covariances = mean.astype(np.float32), covariances.astype(np.float32)
        prior = self.fit_prior(ratings, by_user, factors)
        return FittedGibbsPMF(factors, self.ridge, self.noise, covariances, fitted_prior=prior)

    def conditionals(self, signed: "sparray", others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean and a square root of its covariance, given the columns' vectors (Eq. 13 to 18).

        Where all rows have the same covariance, there is one root for them all.
        """
        means, roots = signed @ others, []
        for rows, precision in self.precisions(signed, others):
            root = np.linalg.inv(np.linalg.cholesky(precision)).mT
            means[rows] = times(root, times(root.mT, means[rows]))
            roots.append(root * np.float32(self.noise))
        return means, np.concatenate(roots)


class _Sample(NamedTuple):
    vectors: np.ndarray
    offsets: np.ndarray
    """How far each score that was drawn lies from its mean."""
    items: np.ndarray | None
    """Each user's items that have an offset, unless all do."""
    rng: np.random.Generator


class UncertainItemsBelief(GaussianBelief):
    """Samples draw the items' vectors too, and an update uses the vectors drawn (ICF Algorithm 1)."""

    def __init__(self, fitted: FittedGibbsPMF, n_users: int) -> None:
        super().__init__(*fitted._prior(n_users))
        self._fitted = fitted
        self._pairs = np.triu_indices(fitted.factors.shape[1])
        self._drawn: _Sample | None = None

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        # Given the user's vector p, an item's score is a Gaussian with variance p' Psi p: one draw each.
        vectors = self.users.sample(rng)
        offsets = (vectors[:, self._pairs[0]] * vectors[:, self._pairs[1]]) @ self._fitted.quadratic_form
        np.sqrt(np.abs(offsets, out=offsets), out=offsets)
        offsets *= rng.standard_normal(offsets.shape, np.float32)
        self._drawn = _Sample(vectors, offsets, None, rng)
        scores = self.scores(vectors)
        scores += offsets
        return scores

    def sample_top(self, allowed: np.ndarray, slate_size: int, rng: np.random.Generator) -> np.ndarray | None:
        """The best allowed items of a `sample` that draws few of them, or None where that doesn't pay."""
        is_small = len(allowed) < FEWEST_USERS or len(self.features) < _FEWEST_ITEMS_TO_SKIP
        if is_small or not inherits(self, UncertainItemsBelief, "sample", "scores"):
            return None
        vectors = self.users.sample(rng)
        slates, scores = self._fitted.search.top(vectors, allowed, slate_size, rng)
        self._drawn = _Sample(vectors, scores - times(self.features[slates], vectors), slates, rng)
        return slates if slates.min() >= 0 else None

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        if self._drawn is None:
            super().update(items, feedback)
            return
        for shown, signed in zip(items.T, feedback.signed.T, strict=True):
            noise = self.channels[0].noise[shown]
            self._scorer.narrow(self.users.observe(self.drawn_vectors(shown), signed, noise))
        self._drawn = None

    def only_narrows(self) -> bool:
        return inherits(self, UncertainItemsBelief, "update")

    def drawn_vectors(self, items: np.ndarray) -> np.ndarray:
        """A vector for each user's item, drawn given the score that the last sample gave it, if any."""
        assert self._drawn is not None
        vectors, offsets, scored, rng = self._drawn
        deviation = _draw(np.zeros_like(vectors), self._fitted.roots[items], rng)
        gain = times(self._fitted.covariances[items], vectors)
        own = np.vecdot(deviation, vectors)
        if scored is None:
            miss = offsets[np.arange(len(items)), items] - own
        else:
            miss = np.where(scored == items[:, None], offsets - own[:, None], 0).sum(axis=1)
        return self.features[items] + deviation + gain * (miss / np.vecdot(gain, vectors))[:, None]

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Self:
        branch = super().branch(user, items, n_copies)
        covariances = self._fitted.covariances[items]
        branch._fitted = replace(self._fitted, factors=branch.features, covariances=covariances)
        branch._drawn = None
        return branch


def balanced_items(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The items' half of the shortest factors with the same product: `V sqrt(S)`, where that is `U S V'`.

    Least squares gets there very slowly, and a chain would take the drift on the way for uncertainty.
    """
    basis, triangle = np.linalg.qr(items)
    users_triangle = np.asarray(np.linalg.qr(users, "r"))
    left, values, _ = np.linalg.svd(triangle @ users_triangle.T, full_matrices=False)
    return np.pad(basis @ (left * np.sqrt(values)), ((0, 0), (0, items.shape[1] - len(values))))


def _draw(means: np.ndarray, roots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return means + times(roots, rng.standard_normal(means.shape, np.float32))
