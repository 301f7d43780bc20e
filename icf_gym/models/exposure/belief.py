"""A fitted exposure model, and its online updates for new users."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from icf_gym.data.scale import Feedback
from icf_gym.models.base import FittedModel
from icf_gym.models.belief import Belief, Channel, GaussianBelief, Preview
from icf_gym.models.compiling import compiled, filled
from icf_gym.models.exposure.search import ChanceSearch, SearchTables
from icf_gym.models.gaussians import Gaussians, log_density, times
from icf_gym.models.ordinal import Levels, centred_phi
from icf_gym.models.scorer import Scorer
from icf_gym.overriding import inherits

CERTAIN = 8.0
"""The offset of a channel that the data doesn't have: everything is seen, or whatever is seen is a hit."""
_CELLS_AT_ONCE = 1 << 16  # of candidates by items, so that previews stay in the processor's cache
_NO_OR_YES = Levels(np.array([0.0, 1.0]), np.zeros(1))


@dataclass(frozen=True, eq=False)
class FittedExposure(FittedModel):
    """Each array has two channels on its first axis: being seen, and the rating less `cut`.

    An item is a hit if both its noisy scores are positive.
    """

    stored_as = "fitted exposure"

    loadings: np.ndarray
    offsets: np.ndarray
    noise: np.ndarray
    sees: str
    """The field of `Feedback` that says whether an item was seen."""
    cut: float

    def belief(self, n_users: int) -> ExposureBelief:
        belief = self._sharing_reader(self._belief, n_users)
        belief.tables = self._tables
        return belief

    @cached_property  # so it is not saved
    def _tables(self) -> SearchTables:
        return SearchTables(self.loadings, self.offsets, self.noise)

    def _belief(self, n_users: int) -> ExposureBelief:
        rank = self.loadings.shape[-1]
        channels = map(Channel, (self.sees, "rating"), self.loadings, self.offsets, self.noise, strict=True)
        users = Gaussians.prior(n_users, np.zeros(rank), np.eye(rank))
        return ExposureBelief(list(channels), users, self.cut)


class ExposureBelief(GaussianBelief):
    """An answer is a moment-matched probit update for being seen, then if it was, a Gaussian one."""

    def __init__(self, channels: list[Channel], users: Gaussians, cut: float) -> None:
        super().__init__(channels, users)
        self._cut = cut
        self.tables: SearchTables | None = None
        self._chances: ChanceSearch | None = None
        self._scorers = [Scorer(users, channel.features, channel.offsets) for channel in channels]

    def mean(self) -> np.ndarray:
        return _chance(*self._predictive(0)) * _chance(*self._predictive(1))

    def variance(self) -> np.ndarray:
        """Of the chance, over the user's vector, to first order in each channel."""
        predictive = self._predictive(0), self._predictive(1)
        parts = (
            np.exp(-(mean**2) / spread) / (2 * np.pi) * (1 - channel.noise / spread) * _chance(*other) ** 2
            for channel, (mean, spread), other in zip(
                self.channels, predictive, predictive[::-1], strict=True
            )
        )
        return np.abs(sum(parts))

    def knows_ratings(self) -> bool:
        """Whether the second channel is a rating. With data such as clicks it is only a placeholder."""
        return bool(self.channels[1].features.any())

    def expected_pay(self, ratings: np.ndarray, pays: np.ndarray) -> np.ndarray:
        """Users x items: the mean pay, if each of the rising `ratings` has its own and unseen pays 0."""
        levels = Levels(pays, (ratings[1:] + ratings[:-1]) / 2 - self._cut)
        return _chance(*self._predictive(0)) * levels.expected(*self._predictive(1))

    def upper_bound_among(self, width: float, items: np.ndarray) -> np.ndarray:
        if width or not inherits(self, ExposureBelief, "upper_bound", "mean"):
            return Belief.upper_bound_among(self, width, items)
        seen, liked = (
            _chance(times(some.features, self.users.mean) + some.offsets, self._variances(some) + some.noise)
            for some in (channel.over(items) for channel in self.channels)
        )
        return seen * liked

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        vectors = self.users.sample(rng)
        seen, liked = (
            _chance(scorer.scores(vectors), channel.noise)
            for scorer, channel in zip(self._scorers, self.channels, strict=True)
        )
        return seen * liked

    def top(self, width: float, allowed: np.ndarray, slate_size: int, popularity: np.ndarray) -> np.ndarray:
        if width or not inherits(self, ExposureBelief, "mean", "upper_bound", "update"):
            return Belief.top(self, width, allowed, slate_size, popularity)
        if self._chances is None:
            if self.tables is None:  # as in a branch, whose items are its own
                _, loadings, offsets, noise = map(np.array, zip(*self.channels, strict=True))
                self.tables = SearchTables(loadings, offsets, noise)
            self._chances = ChanceSearch(self.users, self.tables, popularity)
        return self._chances.top(allowed, slate_size)

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        for position, shown in enumerate(items.T):
            seen = getattr(feedback, self.channels[0].reads)[:, position].astype(bool)
            self._take(shown, seen, feedback.rating[:, position] - self._cut)

    def log_chance(self, items: np.ndarray, feedback: Feedback) -> np.ndarray:
        """Being seen and the rating count as independent, as they do in `mean`."""
        from scipy.special import log_ndtr

        sight, rating = (channel.over(items) for channel in self.channels)
        seen = getattr(feedback, sight.reads).astype(bool)
        mean, spread = self.users.predict(sight.features, sight.noise)
        probit = (mean + sight.offsets) / np.sqrt(spread)
        value = feedback.rating - self._cut - rating.offsets
        of_rating = log_density(value, *self.users.predict(rating.features, rating.noise))
        return np.where(seen, log_ndtr(probit) + of_rating, log_ndtr(-probit))

    def linear_channels(self) -> list[Channel]:
        """Being seen and being a hit, each to first order in the user's vector."""
        chances, slopes = [], []
        for at, channel in enumerate(self.channels):
            mean, spread = (part[0] for part in self._predictive(at))
            chances.append(_chance(mean, spread))
            slopes.append(_NO_OR_YES.slope(mean, spread)[:, None] * channel.features)
        seen, liked = chances
        hit, hit_slopes = seen * liked, liked[:, None] * slopes[0] + seen[:, None] * slopes[1]
        return [
            Channel.matching(self.channels[0].reads, slopes[0], seen, seen * (1 - seen), self.users),
            Channel.matching("hit", hit_slopes, hit, hit * (1 - hit), self.users),
        ]

    def only_narrows(self) -> bool:
        return inherits(self, ExposureBelief, "update")

    def copies_to_preview(self, samples: int) -> int:
        return 1 if inherits(self, ExposureBelief, "preview") else samples

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Self:
        branch, channels = copy(self), [channel.over(items) for channel in self.channels]
        ExposureBelief.__init__(branch, channels, self.users.copies(user, n_copies), self._cut)
        return branch

    def imagine(self, item: int, rng: np.random.Generator) -> None:
        vectors = self.users.sample(rng)
        seen, rating = (
            vectors @ features[item]
            + offsets[item]
            + np.sqrt(noise[item]) * rng.standard_normal(len(vectors))
            for _, features, offsets, noise in self.channels
        )
        self._take(np.full(len(vectors), item), seen > 0, rating)

    def preview(self, candidates: np.ndarray, rng: np.random.Generator) -> Preview:
        features = [channel.features[None] for channel in self.channels]
        return _outcomes(features, [self._predictive(0), self._predictive(1)], self.users.root, candidates)

    def preview_pools(self, pools: np.ndarray, n_candidates: int) -> Iterator[Preview] | None:
        is_plain = inherits(self, ExposureBelief, "branch", "preview")
        return self._previews(pools, n_candidates) if is_plain else None

    def _previews(self, pools: np.ndarray, n_candidates: int) -> Iterator[Preview]:
        spreads = [
            np.take_along_axis(scorer.variance(), pools, axis=1) + channel.noise[pools]
            for scorer, channel in zip(self._scorers, self.channels, strict=True)
        ]
        n_users = max(1, _CELLS_AT_ONCE // (n_candidates * pools.shape[1]))
        for start in range(0, len(pools), n_users):
            users = slice(start, start + n_users)
            channels = [channel.over(pools[users]) for channel in self.channels]
            predictive = [
                (times(channel.features, self.users.mean[users]) + channel.offsets, spread[users])
                for channel, spread in zip(channels, spreads, strict=True)
            ]
            features = [channel.features for channel in channels]
            yield _outcomes(features, predictive, self.users.root[users], slice(n_candidates))

    def _take(self, items: np.ndarray, seen: np.ndarray, rating: np.ndarray) -> None:
        for at, channel in enumerate(self.channels):
            _, features, offsets, noise = channel.over(items)
            projected = self.users.project(features)
            mean = offsets + np.vecdot(features, self.users.mean)
            spread = np.vecdot(projected, projected) + noise
            if at == 0:
                pull, shrink = _NO_OR_YES.evidence(seen.astype(np.intp), mean, spread)
            else:
                pull, shrink = seen * (rating - mean) / spread, seen / spread
            narrowing = self.users.match(projected, pull, shrink)
            for scorer in (self._scorer, *self._scorers):
                scorer.narrow(narrowing)

    def _predictive(self, at: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of a channel's noisy scores, users x items."""
        scorer = self._scorers[at]
        return scorer.scores(self.users.mean), scorer.variance() + self.channels[at].noise


def _outcomes(
    features: list[np.ndarray],
    predictive: list[tuple[np.ndarray, np.ndarray]],
    roots: np.ndarray,
    candidates: np.ndarray | slice,
) -> Preview:
    """`preview`, from each channel's features (users x items x rank) and the moments of its scores.

    The outcomes are unseen, a miss and a hit. Each moves the mean by a probit update in each channel.
    """
    asked = [(mean[:, candidates], spread[:, candidates]) for mean, spread in predictive]
    (unseen, seen), (miss, hit) = (
        _NO_OR_YES.evidence(np.arange(2)[:, None, None], *some)[0].astype(np.float32) for some in asked
    )
    pulls = np.array([[unseen, seen, seen], [np.zeros_like(miss), miss, hit]])
    gains = np.concatenate([part[:, candidates] for part in features], axis=1) @ roots @ roots.mT
    sees, likes = (
        _chances_after(pulls, gains @ part.mT, *(filled(moments[0].shape, some) for some in moments))
        for part, moments in zip(features, predictive, strict=True)
    )
    sees *= likes
    is_seen, is_liked = (_chance(*some) for some in asked)
    return np.array([1 - is_seen, is_seen * (1 - is_liked), is_seen * is_liked]), sees


@compiled("f4[:,:,:,::1](f4[:,:,:,::1], f4[:,:,::1], f4[:,::1], f4[:,::1])")
def _chances_after(
    pulls: np.ndarray, covariances: np.ndarray, means: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """Outcomes x users x candidates x items: the chance that one channel's score is positive.

    `pulls` is channels x outcomes x users x candidates. `covariances` has the candidates for each channel.
    """
    _, n_outcomes, n_users, n_candidates = pulls.shape
    n_items, scales = means.shape[1], np.float32(1) / np.sqrt(spreads)
    chances = np.empty((n_outcomes, n_users, n_candidates, n_items), np.float32)
    for outcome, user, asked in np.ndindex(n_outcomes, n_users, n_candidates):
        by_seeing, by_rating = pulls[0, outcome, user, asked], pulls[1, outcome, user, asked]
        for item in range(n_items):
            shift = by_seeing * covariances[user, asked, item]
            shift += by_rating * covariances[user, n_candidates + asked, item]
            chances[outcome, user, asked, item] = (means[user, item] + shift) * scales[user, item]
    cells = chances.reshape(-1)
    for at in range(len(cells)):
        cells[at] = np.float32(0.5) + centred_phi(cells[at])
    return chances


def _chance(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """That a Gaussian is positive."""
    return _NO_OR_YES.expected(mean, variance)
