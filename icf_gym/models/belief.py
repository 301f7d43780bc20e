"""Beliefs about a batch of users: all that a policy needs from a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from icf_gym.data.features import FeatureColumns
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.errors import InputError
from icf_gym.models.bound_search import FEWEST_USERS, BoundSearch
from icf_gym.models.gaussians import Gaussians, log_density, times
from icf_gym.models.ranking import top_items
from icf_gym.models.recalling import PastReader
from icf_gym.models.scorer import Scorer
from icf_gym.overriding import inherits

Preview = tuple[np.ndarray, np.ndarray]
_MOST_REPLAYED = 20
_LEAST_NOISE = 0.03  # or one answer to a rare item would outweigh all others


class Belief(ABC):
    """What is known of each user's reward for each item: write `mean`, `variance`, `sample` and `update`.

    `branch`, `imagine` and `preview` are optional, and let `voi` look ahead.
    """

    @abstractmethod
    def mean(self) -> np.ndarray:
        """Give the expected rewards, as a new users x items array."""

    @abstractmethod
    def variance(self) -> np.ndarray:
        """Give their variances, as a new users x items array."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Give the expected rewards under one draw of all that is uncertain, users x items."""

    @abstractmethod
    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        """Take in the answers to `items`. It and each field of `feedback` are users x slate."""

    def read_user_features(self, features: FeatureColumns) -> None:  # noqa: B027
        """Take in the users' features, before any past or answer. This one ignores them."""

    def recall(self, past: Ratings) -> None:
        """Take in the users' pasts, before any answer. `past` has a row for each user; a new one's is empty.

        This one serves a single user, whose latest 20 ratings it gives to `update`. So unless you write
        your own, a `BeliefAgent` keeps a separate belief for each user.
        """
        if past.n_users != 1:
            raise InputError(
                f"{type(self).__name__} can recall the past of one user only. "
                "Make a belief for each user, or write its recall."
            )
        if not len(past):
            return
        by_time = np.argsort(past.complete_timestamps("Recalling a past"), kind="stable")
        for entry in by_time[-_MOST_REPLAYED:].reshape(-1, 1, 1):
            feedback = past.scale.feedback(past.values[entry], np.ones((1, 1), bool))
            self.update(past.item_indices[entry].astype(np.intp), feedback)

    def log_chance(self, items: np.ndarray, feedback: Feedback) -> np.ndarray:
        """Give the log likelihood of each user's answer to one item. Each array has an entry a user."""
        raise InputError(
            f"{type(self).__name__} can't say how likely an answer is. "
            "Write its log_chance, or use another model."
        )

    def std(self) -> np.ndarray:
        return np.sqrt(self.variance())

    def upper_bound(self, width: float) -> np.ndarray:
        """The mean plus `width` standard deviations (ICF Eq. 26)."""
        return self.mean() + width * self.std() if width else self.mean()

    def top(self, width: float, allowed: np.ndarray, slate_size: int, popularity: np.ndarray) -> np.ndarray:
        """Each user's allowed items of highest `upper_bound`, users x slate. Ties go to the more popular."""
        return top_items(self.upper_bound(width), allowed, slate_size, popularity)

    def upper_bound_among(self, width: float, items: np.ndarray) -> np.ndarray:
        """`upper_bound` of a row of items for each user. Write your own if it can be quicker."""
        return np.take_along_axis(self.upper_bound(width), items, axis=1)

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Belief:
        """Give copies of the belief about one user, over these items alone, to look ahead with."""
        raise self._no_lookahead()

    def imagine(self, item: int, rng: np.random.Generator) -> None:
        """Update with an answer to `item`, drawn for each user from what the belief expects."""
        raise self._no_lookahead()

    def preview(self, candidates: np.ndarray, rng: np.random.Generator) -> Preview:
        """Say what showing each candidate could teach, without changing the belief.

        Returns the chances of its outcomes, outcomes x users x candidates, and `mean()` after each,
        outcomes x users x candidates x items. Sampled outcomes are the same for all candidates.
        """
        raise self._no_lookahead()

    def copies_to_preview(self, samples: int) -> int:
        """How many copies a `preview` needs: `samples` if it draws outcomes, or 1 if it lists them all."""
        return samples

    def preview_pools(self, pools: np.ndarray, n_candidates: int) -> Iterator[Preview] | None:
        """Give an exact `preview` for a run of users at a time, or None to get a slower `branch` for each.

        Each user has a row of `pools` for items, of which the first `n_candidates` are the candidates.
        """
        return None

    def _no_lookahead(self) -> InputError:
        return InputError(
            f"{type(self).__name__} can't look ahead. Write its branch, imagine and preview, "
            "or use another policy."
        )


class Channel(NamedTuple):
    """A number that an answer reveals: `offsets[item] + features[item] @ user`, plus Gaussian noise."""

    reads: str
    """The field of `Feedback` that holds it."""
    features: np.ndarray
    offsets: np.ndarray
    noise: np.ndarray
    """Each item's noise variance."""

    def over(self, items: np.ndarray) -> Channel:
        return Channel(self.reads, self.features.take(items, axis=0), self.offsets[items], self.noise[items])

    @classmethod
    def matching(
        cls, reads: str, slopes: np.ndarray, means: np.ndarray, variances: np.ndarray, users: Gaussians
    ) -> Channel:
        """The channel with these features whose answers, for the first of `users`, have these moments."""
        spread = slopes @ users.root[0]
        unexplained = (variances - np.vecdot(spread, spread)).clip(0)
        return cls(reads, slopes, means - slopes @ users.mean[0], unexplained + _LEAST_NOISE)


class GaussianBelief(Belief):
    """A Gaussian vector per user, seen through linear channels (ICF Eq. 20 and 21).

    The first channel is the reward. `users` has the vectors' means and covariances.
    """

    past_reader: PastReader | None = None
    """A model may give its beliefs one to share, which spares each `recall` a pass over the items."""

    def __init__(self, channels: Sequence[Channel], users: Gaussians) -> None:
        self.channels = list(channels)
        self.users = users
        self._scorer = Scorer(users, self.features, self.channels[0].offsets)
        self._search: BoundSearch | None = None
        self._has_ranked = False

    @property
    def features(self) -> np.ndarray:
        """Items x rank: how each item's reward depends on the user's vector."""
        return self.channels[0].features

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """The score of every item for users with these vectors."""
        return self._scorer.scores(vectors)

    def mean(self) -> np.ndarray:
        return self.scores(self.users.mean)

    def variance(self) -> np.ndarray:
        return np.abs(self._scorer.variance())

    def upper_bound(self, width: float) -> np.ndarray:
        return self._scorer.upper_bound(width) if self._is_linear() else super().upper_bound(width)

    def top(self, width: float, allowed: np.ndarray, slate_size: int, popularity: np.ndarray) -> np.ndarray:
        search_pays = self._has_ranked or len(allowed) >= FEWEST_USERS
        self._has_ranked = True
        is_plain = inherits(self, GaussianBelief, "upper_bound") and self._is_linear() and self.only_narrows()
        if search_pays and is_plain and width >= 0:
            if self._search is None:
                self._search = BoundSearch(self.users, self.features, self.channels[0].offsets, popularity)
            slates = self._search.top(width, allowed, slate_size)
            if slates.min() >= 0:
                return slates
        return super().top(width, allowed, slate_size, popularity)

    def upper_bound_among(self, width: float, items: np.ndarray) -> np.ndarray:
        if not (inherits(self, GaussianBelief, "upper_bound") and self._is_linear()):
            return super().upper_bound_among(width, items)
        reward = self.channels[0].over(items)
        means = times(reward.features, self.users.mean) + reward.offsets
        return means + width * np.sqrt(self._variances(reward)) if width else means

    def _variances(self, channel: Channel) -> np.ndarray:
        """Of the scores in a channel that has a row of items for each user."""
        projected = channel.features @ self.users.root
        return np.vecdot(projected, projected)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return self.scores(self.users.sample(rng))

    def update(self, items: np.ndarray, feedback: Feedback) -> None:
        for reads, features, offsets, noise in self.channels:
            values = getattr(feedback, reads)
            for position in range(items.shape[1]):
                shown = items[:, position]
                value = values[:, position] - offsets[shown]
                self._scorer.narrow(self.users.observe(features.take(shown, axis=0), value, noise[shown]))

    def log_chance(self, items: np.ndarray, feedback: Feedback) -> np.ndarray:
        users, total = Gaussians(self.users.mean.copy(), self.users.root.copy()), np.zeros(len(items))
        for channel in self.channels:  # each given those before it
            reads, features, offsets, noise = channel.over(items)
            value = getattr(feedback, reads) - offsets
            total += log_density(value, *users.predict(features, noise))
            users.observe(features, value, noise)
        return total

    def recall(self, past: Ratings) -> None:
        """Move each mean towards the past's. The spread stays the prior's, since the taste may have moved."""
        if len(past):
            self.users.mean += self._shifts(self.past_reader or PastReader(lambda: self), past)

    def _shifts(self, reader: PastReader, past: Ratings) -> np.ndarray:
        return reader.shifts(past)

    def linear_channels(self) -> list[Channel]:
        """The channels through which a past is read. Where answers aren't linear, the nearest that are."""
        return self.channels

    def only_narrows(self) -> bool:
        """Whether `update` does nothing but narrow `users`, as the searches and `update_unevenly` assume."""
        return inherits(self, GaussianBelief, "update")

    def update_unevenly(self, items: np.ndarray, feedback: Feedback, counts: np.ndarray) -> None:
        """For a new belief: take in each user's first `counts` answers alone."""
        users, mean, root = self.users, self.users.mean.copy(), self.users.root.copy()
        for start, stop in pairwise(np.union1d(0, counts)):
            self.update(items[:, start:stop], Feedback(*(part[:, start:stop] for part in feedback)))
            done = counts == stop
            mean[done], root[done] = users.mean[done], users.root[done]
        users.mean[:], users.root[:] = mean, root

    def branch(self, user: int, items: np.ndarray, n_copies: int) -> Self:
        branch = copy(self)
        channels = [channel.over(items) for channel in self.channels]
        GaussianBelief.__init__(branch, channels, self.users.copies(user, n_copies))
        return branch

    def imagine(self, item: int, rng: np.random.Generator) -> None:
        vectors = self.users.sample(rng)
        for channel in self.channels:
            features, noise = channel.features[item], channel.noise[item]
            value = vectors @ features + np.sqrt(noise) * rng.standard_normal(len(vectors))
            self._scorer.narrow(self.users.observe(np.tile(features, (len(vectors), 1)), value, noise))

    def preview(self, candidates: np.ndarray, rng: np.random.Generator) -> Preview:
        # In closed form, an answer moves the mean along a fixed direction by a standard normal amount.
        directions: list[np.ndarray] = []
        users = self.users.copies(0, 1) if self.users.are_alike else self.users
        covariance = users.covariance
        for channel in self.channels:
            features = channel.features[candidates]
            gain = features @ covariance
            gain -= sum(earlier * np.vecdot(earlier, features)[..., None] for earlier in directions)
            deviation = np.sqrt(np.vecdot(gain, features) + channel.noise[candidates])
            directions.append(gain / deviation[..., None])
        amounts = rng.standard_normal((len(directions), len(self.users.mean)), np.float32)
        means = np.empty((2, len(self.users.mean), len(candidates), len(self.features)), np.float32)
        if users is self.users:
            moves = (amounts[..., None, None] * directions).sum(axis=0)
            np.matmul(moves, self._scorer.basis[:-1], out=means[1])
        else:  # copies of one belief differ only in their amounts
            effects = np.concatenate(directions) @ self._scorer.basis[:-1]
            np.matmul(amounts.T, effects.reshape(len(effects), -1), out=means[1].reshape(len(means[1]), -1))
        # Each draw is paired with its opposite, so that what is linear in the answer cancels exactly.
        mean = self.mean()[:, None]
        np.add(mean, means[1], out=means[0])
        np.subtract(mean, means[1], out=means[1])
        return np.full(means.shape[:3], 0.5), means

    def _is_linear(self) -> bool:
        """Whether the rewards are still the first channel's scores, which the fast paths work on."""
        return inherits(self, GaussianBelief, "scores", "mean", "variance", "std")
