"""The loops of a search with several objectives. A row holds one point's losses.

One row beats another if it is nowhere higher and somewhere lower.
"""

from typing import Any

import numpy as np

from asktell_kernels._compile import exact_kernel, kernel


@exact_kernel
def standings(rows: Any, point: Any) -> Any:
    """For each row: 1 if it beats the point, -1 if the point beats it, and else 0."""
    out = np.empty(rows.shape[0], np.int64)
    for i in range(rows.shape[0]):
        lower, higher = False, False
        for j in range(rows.shape[1]):
            lower |= rows[i, j] < point[j]
            higher |= rows[i, j] > point[j]
        out[i] = int(lower) - int(higher)
    return out


@exact_kernel
def depths(rows: Any) -> Any:
    """For rows in lexical order: 0 if none beats it, else 1 more than the deepest that does."""
    out = np.zeros(rows.shape[0], np.int64)
    for i in range(rows.shape[0]):
        earlier = standings(rows[:i], rows[i])
        for k in range(i):
            if earlier[k] > 0:
                out[i] = max(out[i], out[k] + 1)
    return out


@kernel
def departures(rows: Any, spared: Any) -> Any:
    """When each row goes, from 0, if that which another comes closest to beating always goes next.

    The distance counts only the objectives in which the other is worse (Li, Yang and Liu 2014).
    The `spared` rows go last.
    """
    n = rows.shape[0]
    gaps, nearest, turns = np.zeros((n, n)), np.empty(n, np.int64), np.full(n, -1)
    for i in range(n):
        for k in range(n):
            for j in range(rows.shape[1]):
                gaps[i, k] += max(rows[k, j] - rows[i, j], 0.0) ** 2
            gaps[i, k] += 1e6 * spared[i]
        gaps[i, i] = 1e9
        nearest[i] = _least(gaps[i])
    for turn in range(n):
        gone = -1
        for i in range(n):
            if turns[i] < 0 and (gone < 0 or gaps[i, nearest[i]] < gaps[gone, nearest[gone]]):
                gone = i
        turns[gone] = turn
        for i in range(n):
            gaps[i, gone] = 1e9
            if turns[i] < 0 and nearest[i] == gone:
                nearest[i] = _least(gaps[i])
    return turns


@exact_kernel
def _least(values: Any) -> int:
    least = 0
    for k in range(values.size):
        if values[k] < values[least]:
            least = k
    return least


@exact_kernel
def carve(boxes: Any, point: Any) -> Any:
    """Disjoint boxes, (n, 2, m) lower and upper corners, without what the point beats."""
    n, _, m = boxes.shape
    out, count, rest = np.empty((n * m, 2, m)), 0, np.empty((2, m))
    for i in range(n):
        touched = True
        for j in range(m):
            rest[0, j], rest[1, j] = boxes[i, 0, j], boxes[i, 1, j]
            touched &= point[j] < rest[1, j]
        for j in range(m if touched else 1):
            if not touched or rest[0, j] < point[j]:
                for k in range(m):
                    out[count, 0, k], out[count, 1, k] = rest[0, k], rest[1, k]
                if touched:
                    out[count, 1, j] = rest[0, j] = point[j]
                count += 1
    return out[:count]


@kernel
def expected_gains(outcomes: Any, weights: Any, levels: Any, owners: Any, corners: Any) -> Any:
    """The mean volume of the boxes that each candidate beats.

    `outcomes` is (k, m, q): each objective's q possible losses, whose chances are the `weights`.
    `corners` is (n, 2, m) indices into `levels`, and `owners` holds each level's objective.
    Objectives are independent, so a box's mean is a product (Yang et al. 2019).
    """
    gains, below = np.zeros(outcomes.shape[0]), np.empty(levels.size)
    for i in range(outcomes.shape[0]):
        for level in range(levels.size):
            total, own = 0.0, outcomes[i, owners[level]]
            for q in range(weights.size):
                total += weights[q] * max(levels[level] - own[q], 0.0)
            below[level] = total
        for box in range(corners.shape[0]):
            volume = 1.0
            for j in range(corners.shape[2]):
                volume *= below[corners[box, 1, j]] - below[corners[box, 0, j]]
            gains[i] += volume
    return gains
