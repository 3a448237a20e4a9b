"""Keep the best results, and describe where they lie."""

import numpy as np

from asktell_service.optimizers.protocol import Belief, Floats, Integers


def keep_best(
    kept: Floats, kept_losses: Floats, rows: Floats, losses: Floats, count: int
) -> tuple[Floats, Floats] | None:
    """Merge rows into the `count` best kept so far; None if no row is good enough."""
    good = losses < (kept_losses[-1] if len(kept_losses) >= count else np.inf)
    if not good.any():
        return None
    merged = np.concatenate([kept_losses, losses[good]])
    order = np.argsort(merged, kind="stable")[:count]
    return np.concatenate([kept, rows[good]])[order], merged[order]


def summarize(points: Floats, categories: Integers, prior: Floats) -> Belief:
    """The weighted mean and spread of points given best first. Few points lean on `prior`."""
    count, size = points.shape
    weights = np.log(count + 0.5) - np.log(np.arange(1, count + 1))
    weights /= weights.sum()
    centre = weights @ points
    deviations = np.where(categories > 0, 0, np.clip(points - centre, -1e100, 1e100))
    spread = np.sqrt(weights @ deviations**2 + (prior / count) ** 2)
    correlation = None
    if count >= 4 * size:
        scaled = deviations / np.maximum(spread, 1e-100)
        correlation = (scaled.T * weights) @ scaled
        np.fill_diagonal(correlation, 1)
    for j in np.flatnonzero(categories):
        shares = np.bincount(points[:, j].astype(np.int64), weights)
        centre[j] = shares.argmax()
        spread[j] = min(1, 2 * (1 - shares.max()) + prior[j] / count)
    return Belief(centre, spread, correlation)
