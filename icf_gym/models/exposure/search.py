"""Each user's best chances of a hit, found exactly while working out few of the items' variances.

A chance is Phi(a) Phi(b), where a and b are the two channels' scores over their deviations. Three sieves,
each dearer than the last, find the best:

1. A variance never grows, so it lies between 0 and the prior's, which bounds a and b. A chance of c needs
   each to reach Phi^-1(c), and as log Phi is concave, their mean to reach Phi^-1(sqrt c).
   A block of items isn't even scored if its a fell short before, by more than the user has moved since.
2. The last variance worked out is a closer bound. With it, tables bound a chance on both sides.
3. The items left get their variances, the most hopeful first, until no other can win.
"""

import math
from functools import cached_property
from statistics import NormalDist

import numpy as np

from icf_gym.models.compiling import aligned, compiled, shared
from icf_gym.models.gaussians import Gaussians
from icf_gym.models.kernels import BLOCK, checked_mask, keep_best, project, score_block

_IN_ORDER = 8 * BLOCK  # the likeliest items, which come first and so raise the bar for the rest
_ROUNDING = 0.9999
_REACH, _STEPS = 6, 64
_GRID = np.array([-np.inf, *np.arange(1 - _REACH * _STEPS, 1 + _REACH * _STEPS) / _STEPS, np.inf], np.float32)
_PHI = np.array([NormalDist().cdf(z) for z in _GRID.tolist()], np.float32)
_CHANCES = 1024  # the steps from 0 to 1 in this table of Phi^-1, which is never too high
_Z_BELOW = _GRID[(np.searchsorted(_PHI, np.arange(_CHANCES + 1) / _CHANCES) - 1).clip(0)]


class SearchTables:
    """What a search needs of the items. It is worked out on first use, and a model's beliefs share it."""

    def __init__(self, loadings: np.ndarray, offsets: np.ndarray, noise: np.ndarray) -> None:
        """Each array has the two channels on its first axis."""
        self._items = loadings, offsets, noise

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The items' order; and in it their blocks with their slopes, loadings, offsets, noise and scales."""
        loadings, offsets, noise = self._items
        scales = _ROUNDING / np.sqrt(np.vecdot(loadings, loadings) + noise)  # the prior's are the least
        order = np.argsort(-(offsets * scales).min(axis=0), kind="stable")
        # A third of the offset: a user's vector is about 3 long, so the two then count alike.
        traits = np.column_stack([loadings[0], offsets[0] / 3]) * scales[0, :, None]
        order[_IN_ORDER:] = _alike_together(order[_IN_ORDER:], traits)
        loadings, offsets, noise, scales = (part.take(order, axis=1) for part in (*self._items, scales))
        table = np.dstack([loadings, offsets, scales, 1 / np.sqrt(noise)])
        padding = (0, 0), (0, -len(order) % BLOCK), (0, 0)
        table = np.pad(table, padding, constant_values=np.nan)  # which fails every comparison
        blocks = table.reshape(2, -1, BLOCK, table.shape[-1]).mT
        blocks, loadings = aligned(blocks.shape, blocks), aligned(loadings.shape, loadings)
        # The most that any a of a block can rise, for each unit that a user's mean moves.
        slopes = np.nanmax(np.linalg.norm(blocks[0, :, :-3], axis=1) * blocks[0, :, -1], axis=1) / _ROUNDING
        return order, blocks, slopes, loadings, offsets, noise, scales


def _alike_together(items: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """The items, halved again and again along their principal direction. A user then needs few blocks."""
    if len(items) <= BLOCK:
        return items
    centred = traits[items] - traits[items].mean(axis=0)
    direction = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    halfway = math.ceil(len(items) / BLOCK) // 2 * BLOCK
    halves = np.split(items[np.argsort(centred @ direction)], [halfway])
    return np.concatenate([_alike_together(half, traits) for half in halves])


class ChanceSearch:
    def __init__(self, users: Gaussians, tables: SearchTables, popularity: np.ndarray) -> None:
        self._users, self._tables = users, tables.arrays
        self._order, _, slopes, *_ = self._tables
        # For each block and user: the mean when it was last scored, and the highest a then.
        self._last_means = np.zeros((len(slopes), *users.mean.shape), np.float32)
        self._last_highest = np.full((len(slopes), len(users.mean)), np.inf, np.float32)
        # From each variance that has been worked out. Most stay 0, and so take no memory.
        self._scales = np.zeros((len(users.mean), len(self._order), 2), np.float32)
        self._scratch = aligned((5, max(BLOCK, users.mean.shape[1])), 0)
        # A user's row starts with the items that pass two sieves, and the most that their chances can be.
        self._hopefuls = np.empty((len(users.mean), len(self._order)), np.uint32)
        self._hopes = np.empty(self._hopefuls.shape, np.float32)
        self._standing = popularity - np.arange(len(popularity)) / len(popularity)

    def top(self, allowed: np.ndarray, slate_size: int) -> np.ndarray:
        users, slates = self._users, np.zeros((len(allowed), slate_size), np.int64)
        allowed = checked_mask(allowed, len(users.mean), len(self._order))
        tables = *self._tables, self._standing
        memory = (
            self._last_means,
            self._last_highest,
            self._scales,
            self._hopefuls,
            self._hopes,
            self._scratch,
        )
        _search(users.mean, users.root, allowed, *tables, *memory, slates)
        return slates


@shared
def _larger(x: float, y: float) -> float:
    return x if x > y else y  # unlike max, this is vectorised


@shared
def _step_of(z: float) -> np.uint32:
    """The last place in the grid that is not above z."""
    reach = np.float32(_REACH)
    return np.uint32(np.int32(min(_larger(z + reach, np.float32(0)), reach + reach) * np.float32(_STEPS)))


@shared
def _just_above(bounds: np.ndarray) -> float:
    """A little more than a block's highest. It goes by integers, since their maximum is vectorised."""
    highest, lowest = np.int32(-(2**20)), np.float32(-1000)
    for place in range(BLOCK):
        highest = max(highest, np.int32(_larger(bounds[place], lowest) * np.float32(1024)))
    return (highest + 2) / 1024


@shared
def _bound(mean: np.ndarray, block: np.ndarray, scores: np.ndarray, bounds: np.ndarray) -> None:
    """Write a block's scores in one channel, and the highest that each can be over its deviation."""
    score_block(mean, block, scores)
    for place in range(BLOCK):
        bounds[place] = _larger(scores[place] * block[-2, place], scores[place] * block[-1, place])


@compiled(
    "void(f4[:,::1], f4[:,:,::1], b1[:,::1], i8[::1], f4[:,:,:,::1], f4[::1], f4[:,:,::1], f4[:,::1], "
    "f4[:,::1], f4[:,::1], f8[::1], f4[:,:,::1], f4[:,::1], f4[:,:,::1], u4[:,::1], f4[:,::1], f4[:,::1], "
    "i8[:,::1])"
)
def _search(
    means: np.ndarray,
    roots: np.ndarray,
    allowed: np.ndarray,
    order: np.ndarray,
    blocks: np.ndarray,
    slopes: np.ndarray,
    loadings: np.ndarray,
    offsets: np.ndarray,
    noise: np.ndarray,
    bluntest: np.ndarray,
    standing: np.ndarray,
    last_means: np.ndarray,
    last_highest: np.ndarray,
    scales: np.ndarray,
    hopefuls: np.ndarray,
    hopes: np.ndarray,
    scratch: np.ndarray,
    slates: np.ndarray,
) -> None:
    n_users, rank = means.shape
    a, b, projected, scores = scratch[0], scratch[1], scratch[2], scratch[3:]
    floors, ceilings = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    passes, passed = np.empty(BLOCK, np.uint8), np.empty(BLOCK, np.uint32)
    eights = passes.view(np.uint64)
    best, n_hopefuls = np.full(slates.shape, -1.0), np.zeros(n_users, np.int64)
    leasts = np.full((n_users, 2), -np.inf, np.float32)  # what a and b must reach, and their sum

    def score(user: int, channel: int, at: int) -> float:
        total = np.float32(0)
        for k in range(rank):
            total += loadings[channel, at, k] * means[user, k]
        return total + offsets[channel, at]

    for block in range(blocks.shape[1]):  # outermost, so that a block stays in the cache for all users
        for user in range(n_users):
            least, least_sum, squares = leasts[user, 0], leasts[user, 1], np.float32(0)
            for k in range(rank):
                squares += (means[user, k] - last_means[block, user, k]) ** 2
            if last_highest[block, user] + slopes[block] * np.sqrt(squares) < least:
                continue
            _bound(means[user], blocks[0, block], scores[0], a)
            for k in range(rank):
                last_means[block, user, k] = means[user, k]
            last_highest[block, user] = _just_above(a)
            if last_highest[block, user] < least:
                continue
            _bound(means[user], blocks[1, block], scores[1], b)
            for place in range(BLOCK):
                passes[place] = (a[place] >= least) & (b[place] >= least) & (a[place] + b[place] >= least_sum)
            n_passed = 0
            for eight in range(BLOCK // 8):  # few pass, so most are skipped eight at a time
                for place in range(8 * eight, 8 * eight + 8 if eights[eight] else 0):
                    passed[n_passed] = block * BLOCK + place
                    n_passed += passes[place]

            n_found, n_passed = n_passed, 0
            for place in range(n_found):  # many have been shown already
                passed[n_passed] = passed[place]
                n_passed += allowed[user, order[passed[place]]]

            # The second sieve. Its short loops let the processor work on many items at once.
            for place in range(n_passed):
                at, floor, ceiling = passed[place], np.float32(_ROUNDING), np.float32(1)
                for channel in range(2):
                    scale = _larger(scales[user, at, channel], bluntest[channel, at])
                    sharp = scores[channel, at % BLOCK] * blocks[channel, block, -1, at % BLOCK]
                    blunt = scores[channel, at % BLOCK] * scale
                    floor *= _PHI[_step_of(min(sharp, blunt))]
                    ceiling *= _PHI[_step_of(_larger(sharp, blunt)) + 1]
                floors[place], ceilings[place] = floor, ceiling
            for place in range(n_passed):
                at, count = passed[place], n_hopefuls[user]
                if ceilings[place] >= best[user, -1]:
                    hopefuls[user, count], hopes[user, count] = at, ceilings[place]
                    n_hopefuls[user] += 1
                    if floors[place] > best[user, -1]:
                        keep_best(order[at], floors[place], slates[user], best[user], standing)
            assured = max(best[user, -1], 0)
            leasts[user, 0] = _Z_BELOW[int(assured * _CHANCES)]
            leasts[user, 1] = 2 * _Z_BELOW[int(math.sqrt(assured) * _CHANCES)]

    best[:] = -1.0  # it held floors, and in the third sieve it holds chances
    for user in range(n_users):
        for _ in range(n_hopefuls[user]):
            first = hopes[user, : n_hopefuls[user]].argmax()
            if hopes[user, first] < _ROUNDING * best[user, -1]:
                break
            at, chance = hopefuls[user, first], 1.0
            hopes[user, first] = -np.inf
            for channel in range(2):
                spread = noise[channel, at] + project(loadings[channel, at], roots[user], projected)
                scales[user, at, channel] = _ROUNDING / np.sqrt(spread)
                chance *= math.erfc(-score(user, channel, at) / np.sqrt(2 * spread)) / 2
                if chance < best[user, -1]:
                    break
            keep_best(order[at], chance, slates[user], best[user], standing)
