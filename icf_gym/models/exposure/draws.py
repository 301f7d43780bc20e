"""The two inner loops of the Gibbs sampler."""

import numpy as np

from icf_gym.models.compiling import compiled


@compiled("void(f4[:,::1], b1[:,::1], npy_rng)")
def draw_latents(scores: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> None:
    """Add unit noise to each score, so that the sum is positive just where seen (Albert and Chib, 1993)."""
    for row in range(scores.shape[0]):
        for column in range(scores.shape[1]):
            sign = 1.0 if seen[row, column] else -1.0
            least = -sign * scores[row, column]
            if least < 0.3:
                noise = rng.standard_normal()
                while noise <= least:
                    noise = rng.standard_normal()
            else:  # in the tail, by rejection from an exponential (Robert, 1995)
                rate = (least + np.sqrt(least * least + 4)) / 2
                noise = least + rng.standard_exponential() / rate
                while (noise - rate) ** 2 > 2 * rng.standard_exponential():
                    noise = least + rng.standard_exponential() / rate
            scores[row, column] += sign * noise


@compiled("void(f4[:,::1], f4[:,::1], f4[:,::1], f4[:,::1], f4[::1], i4[::1], i4[::1])")
def draw_vectors(
    shifts: np.ndarray,
    noise: np.ndarray,
    shared: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Replace each row's shift `h` by a draw from N(P^-1 h, P^-1), given standard normal `noise`.

    P is `shared`, plus the row's weight times the outer products of the `others` that it has a rating with.
    """
    rank = shifts.shape[1]
    for row in range(len(shifts)):
        partners = others[indices[indptr[row] : indptr[row + 1]]]
        precision = shared + weights[row] * (partners.T @ partners) if len(partners) else shared.copy()
        root, vector = np.linalg.cholesky(precision), shifts[row]
        for i in range(rank):
            total = vector[i]
            for j in range(i):
                total -= root[i, j] * vector[j]
            vector[i] = total / root[i, i]
        vector += noise[row]
        for i in range(rank - 1, -1, -1):
            vector[i] /= root[i, i]
            for j in range(i):
                vector[j] -= root[i, j] * vector[i]
