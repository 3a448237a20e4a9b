"""The loops behind a quadratic regression model. Its normal equations are left to NumPy."""

import math
from typing import Any

import numpy as np

from asktell_kernels._compile import kernel


@kernel
def expand(z: Any, extra: Any, terms: int) -> Any:
    """Rows of 1, `extra`, z, then the first `terms` of: |z|², each zⱼ², each zⱼ zₖ with k < j."""
    count, n = z.shape
    first = 1 + extra.shape[1]
    rows = np.empty((count, first + n + terms))
    for i in range(count):
        row = rows[i]
        row[0], square = 1.0, 0.0
        for j in range(extra.shape[1]):
            row[1 + j] = extra[i, j]
        for j in range(n):
            row[first + j] = z[i, j]
            square += z[i, j] ** 2
        at = first + n
        if terms < n:
            row[at:] = square
            continue
        for j in range(n):
            row[at + j] = z[i, j] ** 2
        at += n
        for j in range(n if terms > n else 0):
            for k in range(j):
                row[at + k] = z[i, j] * z[i, k]
            at += j
    return rows


@kernel
def hessian(coefficients: Any, n: int) -> Any:
    """The second derivatives, given the coefficients of the second-order terms of `expand`."""
    h = np.zeros((n, n))
    at = n
    for j in range(n if coefficients.size else 0):
        h[j, j] = 2 * coefficients[min(j, coefficients.size - 1)]
        for k in range(j if coefficients.size > n else 0):
            h[j, k] = h[k, j] = coefficients[at + k]
        at += j
    return h


@kernel
def bounded_step(curvatures: Any, gradient: Any, radius: float) -> Any:
    """The s with |s| ≤ `radius` that minimizes Σ gⱼ sⱼ + cⱼ sⱼ² / 2, for ascending curvatures c."""
    step = np.zeros(gradient.size)
    shift, slope = max(0.0, -curvatures[0]), 0.0
    for j in range(gradient.size):
        slope += gradient[j] ** 2
    if slope == 0:
        return step
    high = math.sqrt(slope) / radius  # a damping that is surely enough
    low = 1e-16 * high
    for _ in range(16):
        damping, square = math.sqrt(low) * math.sqrt(high), 0.0
        for j in range(gradient.size):
            step[j] = -gradient[j] / (curvatures[j] + shift + damping)
            square += step[j] ** 2
        low, high = (damping, high) if square > radius**2 else (low, damping)
    return step


@kernel
def kendall_tau(a: Any, b: Any) -> float:
    """The rank correlation τ_b; 0 if either side is constant."""
    agreement, pairs_a, pairs_b = 0, 0, 0
    for i in range(a.size):
        for k in range(i):
            order_a = int(a[i] > a[k]) - int(a[i] < a[k])
            order_b = int(b[i] > b[k]) - int(b[i] < b[k])
            agreement += order_a * order_b
            pairs_a += order_a * order_a
            pairs_b += order_b * order_b
    return agreement / math.sqrt(max(1.0, float(pairs_a) * pairs_b))
