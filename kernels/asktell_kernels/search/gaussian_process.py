"""The loops of a Gaussian process with a Matérn 5/2 kernel. Products of matrices are left to NumPy.

The squared distance between two inputs is q = Σ wⱼ gⱼ², where the gap gⱼ is their difference or,
for an unordered input, 1 if they differ. Known inputs come as columns, (d, n), so loops vectorise.
"""

import math
from typing import Any

import numpy as np

from asktell_kernels._compile import inline, kernel


@kernel
def correlations(rows: Any, columns: Any, weights: Any, unordered: Any) -> Any:
    """The kernel between (k, d) rows and n columns, and its derivative by q: both (k, n)."""
    values = np.zeros((rows.shape[0], columns.shape[1]))
    slopes = np.empty_like(values)
    for i in range(rows.shape[0]):
        _fill(rows[i], columns, weights, unordered, values[i], slopes[i])
    return values, slopes


@kernel
def own_correlations(columns: Any, weights: Any, unordered: Any) -> Any:
    """As `correlations`, of the columns with themselves: the lower triangles only."""
    n = columns.shape[1]
    values, slopes = np.zeros((n, n)), np.zeros((n, n))
    for i in range(n):
        _fill(columns[:, i], columns, weights, unordered, values[i, : i + 1], slopes[i, : i + 1])
    return values, slopes


@kernel
def squared_gap_sums(columns: Any, unordered: Any, factors: Any) -> Any:
    """For each input, Σ factorsᵢₖ gᵢₖ² over the pairs k < i."""
    sums = np.zeros(columns.shape[0])
    for j in range(columns.shape[0]):
        column, total = columns[j], 0.0
        for i in range(column.size):
            own, row = column[i], factors[i]
            if unordered[j]:
                for k in range(i):
                    total += row[k] * (own != column[k])
            else:
                for k in range(i):
                    total += row[k] * (own - column[k]) ** 2
        sums[j] = total
    return sums


@kernel
def pull_back(rows: Any, columns: Any, weights: Any, unordered: Any, factors: Any) -> Any:
    """Σₙ factorsᵢₙ ∂qᵢₙ/∂rowᵢ, as (k, d); 0 for unordered inputs."""
    out = np.zeros(rows.shape)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            if not unordered[j]:
                total = 0.0
                for k in range(columns.shape[1]):
                    total += factors[i, k] * (rows[i, j] - columns[j, k])
                out[i, j] = 2 * weights[j] * total
    return out


@kernel
def invert_lower(lower: Any) -> Any:
    """The inverse of a lower triangular matrix."""
    n = lower.shape[0]
    inverse = np.zeros((n, n))
    for i in range(n):
        row = inverse[i]
        row[i] = 1.0
        for k in range(i):
            factor, earlier = lower[i, k], inverse[k]
            for j in range(k + 1):
                row[j] -= factor * earlier[j]
        for j in range(i + 1):
            row[j] /= lower[i, i]
    return inverse


@inline
def _fill(row: Any, columns: Any, weights: Any, unordered: Any, values: Any, slopes: Any) -> None:
    for j in range(row.size):
        own, weight, column = row[j], weights[j], columns[j]
        if unordered[j]:
            for k in range(values.size):
                values[k] += weight * (own != column[k])
        else:
            for k in range(values.size):
                values[k] += weight * (own - column[k]) ** 2
    for k in range(values.size):
        r = math.sqrt(5 * min(values[k], 1e3))  # further out, subnormal numbers would slow BLAS
        decay = math.exp(-r)
        values[k] = (1 + r + r * r / 3) * decay
        slopes[k] = -5 / 6 * (1 + r) * decay
