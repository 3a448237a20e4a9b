"""A step to the minimum of a quadratic through the best results, where that clearly beats them.

A process has one length for each input, so it is slow along a narrow valley that lies askew.
"""

import numpy as np

from asktell_service.models.covariance import Mask
from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.gp.memory import Sample
from asktell_service.optimizers.protocol import Floats

_MOST_TERMS = 160
_SPARE, _ROWS_A_TERM = 6, 1.5  # results beyond the terms, at least; and for each, at most
_CLEARLY = 3.0  # standard errors
_RANK = 1e-13  # of the largest singular value


def step(sample: Sample, inputs: Inputs, smooth: Mask) -> Floats | None:
    """The input to try, with the choices of the best result. `smooth` inputs have no steps."""
    ordered, rows = ~inputs.unordered, sample.ranking()[: sample.good.sum()]
    size = int(ordered.sum())
    values = [(j, v) for j in np.flatnonzero(~ordered) for v in np.unique(sample.x[rows, j])]
    count = (size + 1) * (size + 2) // 2 + len(values)
    if not size or count > min(_MOST_TERMS, len(rows) - _SPARE):
        return None
    x, losses, *_ = sample.rows(rows[: _SPARE + int(_ROWS_A_TERM * count)])
    gaps, units = losses / 2 - losses[0] / 2, np.ptp(x, axis=0)[ordered] + 1e-100
    if not (unit := np.median(gaps)) > 1e-100 * gaps[-1]:
        return None
    gaps, pairs = gaps / unit, np.triu_indices(size)

    def terms(points: Floats) -> Floats:
        z = (points - x[0])[:, ordered] / units
        choices = [points[:, j] == value for j, value in values]
        return np.column_stack([z, z[:, pairs[0]] * z[:, pairs[1]], np.ones(len(z)), *choices])

    weights = 1 / (1 + gaps)  # errors grow with the loss
    left, singular, right = np.linalg.svd(terms(x) * weights[:, None], full_matrices=False)
    rank = np.count_nonzero(singular > _RANK * singular[0])
    left, right, targets = left[:, :rank], right[:rank].T / singular[:rank], gaps * weights
    coefficients = right @ (targets @ left)
    error = np.linalg.norm(targets - left @ (targets @ left)) / np.sqrt(len(x) - rank)
    hessian = np.zeros((size, size))
    hessian[pairs] = coefficients[size : size + len(pairs[0])]
    hessian += hessian.T
    point = _minimum(x[0], coefficients[:size], hessian, units, inputs, smooth)
    if point is None:
        return None
    there = terms(point[None])[0]
    doubt = error * np.hypot(1, np.linalg.norm(there @ right))
    return point if -there @ coefficients > _CLEARLY * doubt else None


def _minimum(
    best: Floats, slope: Floats, hessian: Floats, units: Floats, inputs: Inputs, smooth: Mask
) -> Floats | None:
    """Inputs that a bound or a step moves are held there, and the others then give way."""
    ordered, point = ~inputs.unordered, best.copy()
    free, move = np.ones(slope.size, bool), np.zeros(slope.size)
    while free.any():
        block = hessian[np.ix_(free, free)]
        if not np.linalg.eigvalsh(block)[0] > _RANK * np.abs(block).max():
            return None
        move[free] -= np.linalg.solve(block, (slope + hessian @ move)[free])
        point[ordered] = best[ordered] + move * units
        held = (~smooth | (point < inputs.low) | (point > inputs.high))[ordered] & free
        point = inputs.legal(point[None])[0]
        if not held.any():
            break
        free, move = free & ~held, (point - best)[ordered] / units
    return point
