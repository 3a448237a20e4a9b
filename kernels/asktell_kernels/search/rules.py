"""Move rows of numbers into the region that linear rules allow, and onto their steps.

A region is given by `weights` (m, n), `limits` (m, 3) and `box` (2, n). A row of `limits` holds the
lowest and highest weighted sum, then 1 if the sum must stay clear of them by its rounding error.
Distances are counted in `spreads`, one for each number.
"""

import functools
import math
from typing import Any

import numpy as np

from asktell_kernels._compile import defer, exact_kernel
from asktell_kernels._scalar import scalar

FOUND, IMPOSSIBLE, GAVE_UP = 0, 1, 2
# A number that is next to 0 still carries the rounding errors of this share of its spread.
LEAST_SIZE = 1e-3
# The margin of a fold, in spreads. As at a bound, an optimum on a face becomes a smooth minimum.
MARGIN = 0.25

_EPSILON = 2.0**-52
_PASSES = 4  # each removes the rounding errors of the one before
_DEPENDENT = 1e-10  # the part of a unit normal that lies outside the span of the active ones

# Compiles a helper that only kernels call, with arithmetic as written.
_routine: Any = functools.partial(defer, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@exact_kernel
def confine(
    rows: Any,
    spreads: Any,
    weights: Any,
    limits: Any,
    box: Any,
    steps: Any,
    fold: bool,
    nodes: int,
    outcomes: Any,
) -> None:
    """Move each row to the nearest allowed one, or with `fold` on inside, the further out it was.

    Then, if `nodes` may be searched, onto the `steps` (see `_round`).
    """
    pushes, start = np.empty(rows.shape[1]), np.empty(rows.shape[1])
    for i in range(rows.shape[0]):
        row, inside = rows[i], True
        for again in range(2 if fold else 1):
            for j in range(row.size if again else 0):
                row[j] += pushes[j]
            inside = inside and _project(row, spreads[i], weights, limits, box, pushes, start)
        outcomes[i] = FOUND if inside else IMPOSSIBLE
        if inside and nodes:
            outcomes[i] = _round(row, spreads[i], weights, limits, box, steps, nodes)


@exact_kernel
def pool_violators(rows: Any) -> None:
    """Replace each row with the nearest that never falls (pool adjacent violators)."""
    means, ends = np.empty(rows.shape[1]), np.zeros(rows.shape[1] + 1, np.int64)
    for i in range(rows.shape[0]):
        pools = 0
        for j in range(rows.shape[1]):
            mean = rows[i, j]
            while pools and means[pools - 1] > mean:
                pools -= 1
                share = (ends[pools + 1] - ends[pools]) / (j + 1 - ends[pools])
                mean += share * (means[pools] - mean)
            means[pools], ends[pools + 1] = mean, j + 1
            pools += 1
        for pool in range(pools):
            for j in range(ends[pool], ends[pool + 1]):
                rows[i, j] = means[pool]


@_routine
def _round(
    row: Any, spreads: Any, weights: Any, limits: Any, box: Any, steps: Any, nodes: int
) -> int:
    """Fix the stepped numbers of an allowed row one by one, and let the others give way.

    `steps` is (4, n): base, stride and divisor as in `axes`, then a rank; high ones go first. A
    dead end is left by trying further steps, few at first (limited discrepancy search; Harvey
    and Ginsberg 1995). The region is convex, so a step that leaves it ends that direction.
    """
    n = row.size
    held, pushes, start = box.copy(), np.empty(n), np.empty(n)
    rows, chosen = np.empty((n + 1, n)), np.empty(n, np.int64)
    untried = np.empty((n, 3))  # the next step below, the unrounded place, the next step above
    spent, tried = np.zeros(n + 1, np.int64), np.zeros(n, np.int64)
    _copy(row, rows[0])
    allowance, cut = 0, True
    while cut:
        depth, cut, descended = 0, False, True
        while depth >= 0:
            if descended:
                j = _next_to_round(rows[depth], held, steps)
                if j < 0:
                    _copy(rows[depth], row)
                    return FOUND
                place = (rows[depth, j] * steps[2, j] - steps[0, j]) / steps[1, j]
                chosen[depth], tried[depth], descended = j, 0, False
                untried[depth, 0], untried[depth, 1] = np.floor(place), place
                untried[depth, 2] = np.floor(place) + 1
            j = chosen[depth]
            below, above = (
                untried[depth, 1] - untried[depth, 0],
                untried[depth, 2] - untried[depth, 1],
            )
            side = 0 if below <= above else 2
            is_open = min(below, above) < math.inf
            if not is_open or spent[depth] + tried[depth] > allowance:
                cut = cut or is_open
                held[0, j], held[1, j] = box[0, j], box[1, j]
                depth -= 1
                continue
            nodes -= 1
            if nodes < 0:
                return GAVE_UP
            value = (steps[0, j] + untried[depth, side] * steps[1, j]) / steps[2, j] + 0.0
            untried[depth, side] += side - 1
            slack = steps[1, j] / steps[2, j] / 2
            if box[0, j] - slack < value < box[1, j] + slack:
                child = rows[depth + 1]
                _copy(rows[depth], child)
                child[j] = held[0, j] = held[1, j] = min(max(value, box[0, j]), box[1, j])
                descended = _project(child, spreads, weights, limits, held, pushes, start)
            if descended:
                spent[depth + 1] = spent[depth] + tried[depth]
                tried[depth] += 1
                depth += 1
            else:
                untried[depth, side] = (side - 1) * math.inf
        allowance = max(1, 2 * allowance)
    return IMPOSSIBLE


@scalar
def _next_to_round(row: Any, box: Any, steps: Any) -> int:
    """Of the free stepped numbers of the highest rank, that nearest to a step; -1 for none."""
    best, best_merit = -1, -math.inf
    for j in range(row.size):
        if steps[1, j] > 0 and box[0, j] < box[1, j]:
            place = (row[j] * steps[2, j] - steps[0, j]) / steps[1, j]
            merit = steps[3, j] - abs(place - np.rint(place))
            if merit > best_merit:
                best, best_merit = j, merit
    return best


@_routine
def _project(
    row: Any, spreads: Any, weights: Any, limits: Any, box: Any, pushes: Any, start: Any
) -> bool:
    """Move `row` to the nearest allowed one, if there is any (Goldfarb and Idnani 1983).

    Constraint c is a rule if c < m, else the bounds of number c - m. The unit normals of the
    active ones are `triangle`ᵀ `basis`. `pushes` gets the move that folds the row inside.
    """
    m, n = weights.shape
    for j in range(n):
        pushes[j] = 0
    states = np.zeros(m + n, np.int64)  # 0 to be checked, else active or tolerated
    if _most_broken(row, spreads, weights, limits, box, states, 0.0)[0] < 0:
        return True
    normals, basis, triangle = np.empty((n + 1, n)), np.empty((n + 1, n)), np.empty((n + 1, n + 1))
    active, forces, errors = np.empty(n + 1, np.int64), np.empty(n + 1), np.empty(n + 1)
    shares, limits = np.empty(n + 1), limits.copy()
    for attempt in range(_PASSES):
        _copy(row, start)
        k, moved = np.int64(0), 0.0  # a literal 0 would compile `_orthogonalize` twice
        for c in range(m + n):
            states[c] = 0
        for _ in range(10 * (m + n)):
            c, gap, error = _most_broken(row, spreads, weights, limits, box, states, moved)
            if c < 0:
                break
            length = 0.0
            for j in range(n):
                weight = weights[c, j] if c < m else 1.0 * (j == c - m)
                normals[k, j] = weight * spreads[j] * (box[0, j] < box[1, j])
                length += normals[k, j] ** 2
            length = math.sqrt(length) or 1.0
            for j in range(n):
                normals[k, j] /= math.copysign(length, gap)
            gap, states[c] = abs(gap) / length, 1
            active[k], forces[k], errors[k] = c, 0.0, error / length
            while True:
                outside = _orthogonalize(normals, basis, triangle, k)
                full = gap / outside**2 if outside > _DEPENDENT and k < n else math.inf
                stride, blocker, doubt = full, -1, errors[k]
                for a in range(k - 1, -1, -1):
                    shares[a] = triangle[a, k]
                    for b in range(a + 1, k):
                        shares[a] -= triangle[a, b] * shares[b]
                    shares[a] /= triangle[a, a]
                    doubt += abs(shares[a]) * errors[a]
                    if shares[a] > _DEPENDENT and forces[a] / shares[a] < stride:
                        stride, blocker = forces[a] / shares[a], a
                if stride == math.inf:
                    if gap > 4 * doubt:
                        return False
                    # These constraints leave a single value, and no room to stay clear of them.
                    for a in range(k + 1):
                        if active[a] < m and (a == k or abs(shares[a]) > _DEPENDENT):
                            limits[active[a], 2] = 0
                    break
                if full < math.inf:
                    for j in range(n):
                        row[j] += stride * outside * basis[k, j] * spreads[j]
                    gap -= stride * outside**2
                    moved += stride * outside
                forces[k] += stride
                for a in range(k):
                    forces[a] -= stride * shares[a]
                if blocker < 0:
                    k += 1
                    break
                states[active[blocker]] = 0
                for a in range(blocker, k):
                    _copy(normals[a + 1], normals[a])
                    active[a], forces[a], errors[a] = active[a + 1], forces[a + 1], errors[a + 1]
                    _orthogonalize(normals, basis, triangle, a)
                k -= 1
        for a in range(k):
            j, force = active[a] - m, forces[a]
            if j >= 0:
                row[j] = box[0 if normals[a, j] > 0 else 1, j]
            if attempt == 0 and (j >= 0 or limits[active[a], 0] < limits[active[a], 1]):
                depth = force**2 / (4 * MARGIN) if force < 2 * MARGIN else force - MARGIN
                for j in range(n):
                    pushes[j] += depth * normals[a, j] * spreads[j]
        changed = False
        for j in range(n):
            row[j] = min(max(row[j], box[0, j]), box[1, j])
            changed = changed or row[j] != start[j]
        if not changed:
            break
    return True


@_routine
def _most_broken(
    row: Any, spreads: Any, weights: Any, limits: Any, box: Any, states: Any, moved: float
) -> tuple[int, float, float]:
    """A constraint or -1, how far its sum must rise, and the error that rounding may give that."""
    m, n = weights.shape
    worst, worst_gap, worst_error, furthest = -1, 0.0, 0.0, 0.0
    for c in range(m + n):
        if states[c]:
            continue
        if c < m:
            total, size, length, terms = 0.0, 0.0, 0.0, 2
            for j in range(n):
                if weights[c, j] != 0:
                    total += weights[c, j] * row[j]
                    size += abs(weights[c, j]) * (abs(row[j]) + LEAST_SIZE * spreads[j])
                    length += abs(weights[c, j]) * spreads[j]
                    terms += 1
            error = terms * _EPSILON * size
            clearance = 2 * error * limits[c, 2]
            low, high = limits[c, 0] + clearance, limits[c, 1] - clearance
        else:
            total, length, error = row[c - m], spreads[c - m], 0.0
            low, high = box[0, c - m], box[1, c - m]
        gap = low - total if total < low else min(0.0, high - total)
        error += 1e-13 * moved * length
        if abs(gap) > error and abs(gap) / length > furthest:
            worst, worst_gap, worst_error, furthest = c, gap, error, abs(gap) / length
    return worst, worst_gap, worst_error


@_routine
def _orthogonalize(normals: Any, basis: Any, triangle: Any, k: int) -> float:
    """Extend the factors by normal k (Gram-Schmidt). Gives the length that it adds."""
    n, new, along = normals.shape[1], basis[k], np.empty(k)
    _copy(normals[k], new)
    for sweep in range(2):
        for a in range(k):
            along[a] = 0
        for j in range(n):
            for a in range(k if new[j] else 0):  # a bound's normal has one entry
                along[a] += basis[a, j] * new[j]
        for a in range(k):
            for j in range(n):
                new[j] -= along[a] * basis[a, j]
            triangle[a, k] = along[a] + (triangle[a, k] if sweep else 0.0)
        length = 0.0
        for j in range(n):
            length += new[j] ** 2
        if length > 0.25:  # little has cancelled, so a second sweep would find nothing
            break
    triangle[k, k] = length = math.sqrt(length)
    for j in range(n):
        basis[k, j] /= length or 1.0
    return length


@scalar
def _copy(source: Any, target: Any) -> None:
    """Numba's slice assignment takes seconds to compile."""
    for j in range(source.size):
        target[j] = source[j]
