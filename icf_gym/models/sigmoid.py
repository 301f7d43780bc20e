"""Users' most probable vectors under a sigmoid link (ICF Eq. 30, with a prior)."""

import numpy as np

from icf_gym.models.compiling import compiled
from icf_gym.models.kernels import project

_TOLERANCE = 1e-5
_MOST_ITERATIONS = 200


@compiled("void(f4[:,::1], f4[:,::1], f4[:,::1], f4[:,:,::1], f4, f4[:,:,::1], i8)")
def solve_sigmoid(
    estimates: np.ndarray,
    centres: np.ndarray,
    precision: np.ndarray,
    roots: np.ndarray,
    noise: float,
    answers: np.ndarray,
    n_answers: int,
) -> None:
    """Move each estimate to its root. An answer is the item's vector, its weight and the signed rating.

    A / 4 bounds the curvature (Böhning), so steps by the belief's own inverse of A always converge.
    """
    rank, one, two = len(precision), np.float32(1), np.float32(2)
    gradient, scratch = np.empty(rank, np.float32), np.empty(rank, np.float32)
    residuals = np.empty(n_answers, np.float32)
    for user in range(len(estimates)):
        for _ in range(_MOST_ITERATIONS):
            for k in range(rank):
                scratch[k] = centres[user, k] - estimates[user, k]
            project(scratch, precision, gradient)
            for at in range(n_answers):
                score = np.float32(0)
                for k in range(rank):
                    score += answers[user, at, k] * estimates[user, k]
                residuals[at] = score
            for at in range(n_answers):
                expected = one - two / (one + np.exp(residuals[at]))  # tanh(score / 2), but quicker
                residuals[at] = two * answers[user, at, rank] * (answers[user, at, rank + 1] - expected)
            for at in range(n_answers):
                for k in range(rank):
                    gradient[k] += residuals[at] * answers[user, at, k]
            project(gradient, roots[user], scratch)
            longest = np.float32(0)
            for k in range(rank):
                step = np.float32(0)
                for j in range(rank):
                    step += roots[user, k, j] * scratch[j]
                step /= noise * noise
                estimates[user, k] += step
                longest = max(longest, abs(step))
            if longest < _TOLERANCE:
                break
