"""The Gibbs sampler's inner loops."""

import math
from functools import cache

import numpy as np

from icf_gym.models.compiling import compiled

_LEVELS = 2**16  # of a uniform draw
_TAIL, _CERTAIN = np.float32(-2), np.float32(5)  # the range of scores whose chances are looked up
_STEPS_PER_UNIT = np.float32(512)


def draw_latents(scores: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> None:
    """Add unit noise to each score, so that the sum is positive just where seen (Albert and Chib, 1993)."""
    _add_noise(scores, seen, _draw_levels(scores.shape, rng), *_normal_tables(), rng)


def draw_normals(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Looked up, which is several times as fast as `rng.standard_normal`."""
    return _normal_tables()[1].take(_draw_levels(shape, rng))


def draw_wishart_root(degrees: int, scatter: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`root @ root.T` is Wishart with the scale `scatter`^-1 (Bartlett, 1933). SciPy's takes far longer."""
    triangle = np.tril(rng.standard_normal(scatter.shape))
    np.fill_diagonal(triangle, np.sqrt(rng.chisquare(degrees - np.arange(len(scatter)))))
    return np.linalg.solve(np.linalg.cholesky(scatter).T, triangle)


def _draw_levels(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Uniform integers below `_LEVELS`, four from each 64 random bits."""
    size = math.prod(shape)
    return rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size].reshape(shape)


@cache
def _normal_tables() -> tuple[np.ndarray, np.ndarray]:
    """The normal distribution function from `_TAIL` to `_CERTAIN`, and its inverse."""
    from scipy.special import ndtr, ndtri

    chances = ndtr(np.arange(_TAIL, _CERTAIN + 1, 1 / _STEPS_PER_UNIT))
    quantiles = ndtri((np.arange(_LEVELS) + 0.5) / _LEVELS)
    return chances.astype(np.float32), quantiles.astype(np.float32)


@compiled("void(f4[:,::1], b1[:,::1], u2[:,::1], f4[::1], f4[::1], npy_rng)")
def _add_noise(
    scores: np.ndarray,
    seen: np.ndarray,
    uniform: np.ndarray,
    chances: np.ndarray,
    quantiles: np.ndarray,
    rng: np.random.Generator,
) -> None:
    places = np.empty(scores.shape[1], np.uint32)
    for row in range(len(scores)):
        for column in range(len(places)):  # in a loop of its own, which the compiler can vectorise
            score = scores[row, column] if seen[row, column] else -scores[row, column]
            places[column] = np.int32((min(max(score, _TAIL), _CERTAIN) - _TAIL) * _STEPS_PER_UNIT)
        for column in range(len(places)):
            if places[column]:  # by inverting the distribution function
                noise = -quantiles[np.uint32(chances[places[column]] * np.float32(uniform[row, column]))]
            else:  # the tables are too coarse here, so by rejection from an exponential (Robert, 1995)
                least = abs(scores[row, column])
                rate = (least + np.sqrt(least * least + 4)) / 2
                drawn = least + rng.standard_exponential() / rate
                while (drawn - rate) ** 2 > 2 * rng.standard_exponential():
                    drawn = least + rng.standard_exponential() / rate
                noise = np.float32(drawn)
            scores[row, column] += noise if seen[row, column] else -noise


@compiled("void(f4[:,::1], f4[:,::1], f4[:,::1], f4[:,::1], f4[::1], f4[::1], i4[::1], i4[::1])")
def draw_coordinates(
    vectors: np.ndarray,
    means: np.ndarray,
    noise: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    errors: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Redraw each coordinate of each row's vector in turn, given the rest and standard normal `noise`.

    A vector's prior is N(its mean, I). Each of its ratings is its product with one of the `others`, and has
    the row's weight as its precision. `errors` comes as the ratings, and is left as their residuals.
    """
    rank = vectors.shape[1]
    partners = np.empty((rank, len(others)), np.float32)
    for row in range(len(vectors)):
        own = errors[indptr[row] : indptr[row + 1]]
        for at in range(len(own)):
            other, predicted = indices[indptr[row] + at], np.float32(0)
            for k in range(rank):
                predicted += others[other, k] * vectors[row, k]
            own[at] -= predicted
            for k in range(rank):
                partners[k, at] = others[other, k]
        for k in range(rank):
            squares, pull = np.float32(0), np.float32(0)
            for at in range(len(own)):
                squares += partners[k, at] * partners[k, at]
                pull += partners[k, at] * own[at]
            variance = np.float32(1) / (np.float32(1) + weights[row] * squares)
            step = variance * (weights[row] * pull + means[row, k] - vectors[row, k])
            step += np.sqrt(variance) * noise[row, k]
            vectors[row, k] += step
            for at in range(len(own)):
                own[at] -= step * partners[k, at]
