"""From scores to a slate."""

import numpy as np

from icf_gym.errors import InputError


def top_items(scores: np.ndarray, allowed: np.ndarray, slate_size: int, popularity: np.ndarray) -> np.ndarray:
    """Each user's best allowed items, best first. Ties go to the more popular, then to the lower index.

    `scores` is users x items, in floats, and is overwritten.
    """
    rows, blocked = np.arange(len(scores)), np.flatnonzero(~allowed)
    scores = np.ascontiguousarray(scores)
    scores.reshape(-1)[blocked] = -np.inf
    slate = np.empty((len(scores), slate_size), np.intp)
    best = scores.argmax(axis=1)
    for position in range(slate_size):
        top = scores[rows, best]
        if np.isnan(top).any():
            raise InputError("An agent gave an item the score NaN. Scores must be numbers.")
        scores[rows, best] = -np.inf
        runner_up = scores.argmax(axis=1)
        tied = np.flatnonzero(scores[rows, runner_up] == top)
        if len(tied):
            scores[tied, best[tied]] = top[tied]
            rivals = (scores[tied] == top[tied, None]) & allowed[tied]
            np.put_along_axis(rivals, slate[tied, :position], False, axis=1)
            best[tied] = (rivals * (popularity.astype(np.float32) + 1)).argmax(axis=1)
            scores[tied, best[tied]] = -np.inf
            if position + 1 < slate_size:
                runner_up[tied] = scores[tied].argmax(axis=1)
        slate[:, position], best = best, runner_up
    return slate


def random_items(allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One allowed item for each user, uniformly."""
    items = rng.integers(allowed.shape[1], size=len(allowed))
    redraw = np.flatnonzero(~allowed[np.arange(len(allowed)), items])
    while 0 < 4 * len(redraw) <= len(allowed):  # redrawing is cheap for as long as it mostly succeeds
        items[redraw] = rng.integers(allowed.shape[1], size=len(redraw))
        redraw, before = redraw[~allowed[redraw, items[redraw]]], len(redraw)
        if len(redraw) == before:
            break
    items[redraw] = (rng.random((len(redraw), allowed.shape[1]), np.float32) + allowed[redraw]).argmax(axis=1)
    return items


def random_slates(allowed: np.ndarray, slate_size: int, rng: np.random.Generator) -> np.ndarray:
    """Users x slate distinct allowed items, uniformly."""
    allowed, slate = allowed.copy(), []
    for _ in range(slate_size):
        slate.append(random_items(allowed, rng))
        allowed[np.arange(len(allowed)), slate[-1]] = False
    return np.stack(slate, axis=1)


def shortlists_in(allowed: np.ndarray) -> np.ndarray | None:
    """Users x items, if all the users are allowed equally few. Scoring just those is then quicker."""
    n_users, n_items = allowed.shape
    size = np.count_nonzero(allowed[0])
    if not 0 < size <= n_items // 8:
        return None
    cells = np.flatnonzero(allowed)
    if len(cells) != n_users * size:
        return None
    items = cells.reshape(n_users, size) - n_items * np.arange(n_users)[:, None]
    return items if items.min() >= 0 and items.max() < n_items else None


def top_among(scores: np.ndarray, items: np.ndarray, slate_size: int, popularity: np.ndarray) -> np.ndarray:
    """As `top_items`, from the scores of each user's row of items in rising order."""
    places = np.lexsort((-popularity[items], -scores))[:, :slate_size]
    return np.take_along_axis(items, places, axis=1)
