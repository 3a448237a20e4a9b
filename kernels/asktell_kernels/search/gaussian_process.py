"""The loops of a Gaussian process. Products of matrices are left to NumPy.

Between inputs x and y, let gⱼ be xⱼ − yⱼ or, for an unordered input, 1 if they differ. With
q = Σ wⱼ gⱼ², s = Σ vⱼ xⱼ yⱼ and r(x) = Σ vⱼ xⱼ² − 1, the covariance is

    a₀ Matérn(q) + a₁ Σ 1 / (1 + ρ wⱼ gⱼ²) + a₂ s + a₃ Σ (vⱼ xⱼ yⱼ)² + a₄ s² + a₅ r(x) r(y)

`table` holds the rows w, v and "is unordered", and `a` ends with ρ. If a₁ is 0, so are a₂ to a₅.
Known inputs come as columns, (d, n), so that loops vectorise.
"""

import math
from typing import Any

import numpy as np

from asktell_kernels._compile import kernel


@kernel
def covariances(rows: Any, columns: Any, table: Any, a: Any, lower: bool) -> Any:
    """(4, k, n): the covariance, Matérn(q), its derivative and s; if `lower`, one triangle."""
    parts, radii = np.zeros((4, rows.shape[0], columns.shape[1])), _radii(columns, table)
    for i in range(rows.shape[0]):
        count, radius = i + 1 if lower else columns.shape[1], -1.0
        total, q, slope, s = parts[0, i], parts[1, i], parts[2, i], parts[3, i]
        for j in range(rows.shape[1]):
            own, column, w, v, most = (
                rows[i, j],
                columns[j],
                table[0, j],
                table[1, j],
                _most(table, j),
            )
            for k in range(count):
                q[k] += w * min((own - column[k]) ** 2, most)
            if a[1]:
                additive, diagonal, short = a[1], a[3], a[6] * w
                radius += v * own**2
                for k in range(count):
                    square, product = min((own - column[k]) ** 2, most), v * own * column[k]
                    total[k] += additive / (1 + short * square) + diagonal * product**2
                    s[k] += product
        for k in range(count):
            r = math.sqrt(5 * min(q[k], 1e3))  # further out, subnormal numbers would slow BLAS
            decay = math.exp(-r)
            q[k], slope[k] = (1 + r + r * r / 3) * decay, -5 / 6 * (1 + r) * decay
            total[k] += a[0] * q[k] + (a[2] + a[4] * s[k]) * s[k] + a[5] * radius * radii[k]
    return parts


@kernel
def variances(rows: Any, table: Any, a: Any) -> Any:
    """The covariance of each row with itself, (k,), and its derivatives by the row, (k, d)."""
    values, slopes = np.empty(rows.shape[0]), np.empty(rows.shape)
    for i in range(rows.shape[0]):
        s, fourths = 0.0, 0.0
        for j in range(rows.shape[1]):
            square = table[1, j] * rows[i, j] ** 2
            s, fourths = s + square, fourths + square**2
        values[i] = a[0] + a[1] * rows.shape[1] + (a[2] + a[4] * s) * s + a[3] * fourths
        values[i] += a[5] * (s - 1) ** 2
        for j in range(rows.shape[1]):
            square = table[1, j] * rows[i, j] ** 2
            by_square = a[2] + 2 * (a[4] * s + a[3] * square + a[5] * (s - 1))
            slopes[i, j] = 2 * table[1, j] * rows[i, j] * by_square
    return values, slopes


@kernel
def by_rows(rows: Any, columns: Any, table: Any, a: Any, parts: Any, factors: Any) -> Any:
    """The derivatives of Σₖ factorsᵢₖ covarianceᵢₖ by row i, as (k, d); 0 for unordered inputs."""
    out, radii = np.zeros(rows.shape), _radii(columns, table)
    for i in range(rows.shape[0]):
        f, slope, s = factors[i], parts[2, i], parts[3, i]
        for j in range(rows.shape[1]):
            if table[2, j]:
                continue
            own, column, w, v, total = rows[i, j], columns[j], table[0, j], table[1, j], 0.0
            for k in range(f.size):
                total += 2 * w * a[0] * f[k] * slope[k] * (own - column[k])
            for k in range(f.size if a[1] else 0):
                gap = own - column[k]
                term = -2 * a[1] * a[6] * w * gap / (1 + a[6] * w * gap**2) ** 2
                term += v * column[k] * (a[2] + 2 * a[4] * s[k] + 2 * a[3] * v * own * column[k])
                total += f[k] * (term + 2 * a[5] * v * own * radii[k])
            out[i, j] = total
    return out


@kernel
def by_settings(columns: Any, table: Any, a: Any, parts: Any, factors: Any) -> Any:
    """The derivatives of Σ factorsᵢₖ covarianceᵢₖ over k ≤ i, by the logs of w, v and `a`."""
    size, n = columns.shape
    by_w, by_v, by_a, radii = np.zeros(size), np.zeros(size), np.zeros(7), _radii(columns, table)
    for i in range(n):
        f, matern, slope, s = factors[i], parts[1, i], parts[2, i], parts[3, i]
        smooth, linear, quadratic, bowl = 0.0, 0.0, 0.0, 0.0
        for k in range(i + 1):
            smooth += f[k] * matern[k]
            linear += f[k] * s[k]
            quadratic += f[k] * s[k] ** 2
            bowl += f[k] * radii[k]
        by_a[0] += a[0] * smooth
        by_a[2] += a[2] * linear
        by_a[4] += a[4] * quadratic
        by_a[5] += a[5] * bowl * radii[i]
        for j in range(size):
            own, column, w, v, most = (
                columns[j, i],
                columns[j],
                table[0, j],
                table[1, j],
                _most(table, j),
            )
            total = 0.0
            for k in range(i + 1):
                total += f[k] * slope[k] * min((own - column[k]) ** 2, most)
            by_w[j] += a[0] * w * total
            if not a[1]:
                continue
            additive, shortened, diagonal, trend = 0.0, 0.0, 0.0, 0.0
            for k in range(i + 1):
                near = 1 / (1 + a[6] * w * min((own - column[k]) ** 2, most))
                product = v * own * column[k]
                additive += f[k] * near
                shortened += f[k] * near * (near - 1)
                diagonal += f[k] * product**2
                moved = product * (a[2] + 2 * a[4] * s[k]) + a[5] * v * column[k] ** 2 * radii[i]
                trend += f[k] * moved
            by_w[j] += a[1] * shortened
            by_v[j] += trend + 2 * a[3] * diagonal + a[5] * v * own**2 * bowl
            by_a[1] += a[1] * additive
            by_a[3] += a[3] * diagonal
            by_a[6] += a[1] * shortened
    return by_w, by_v, by_a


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


@kernel
def log_improvement(best: float, means: Any, variances: Any) -> Any:
    """(3, k): the log of the expected improvement, and its derivatives by mean and variance.

    In logs it has a slope even where it rounds to 0 (Ament et al. 2023).
    """
    out = np.empty((3, means.size))
    for i in range(means.size):
        deviation = math.sqrt(variances[i])
        z = (best - means[i]) / deviation
        if z > -20:
            below = math.erfc(-z / math.sqrt(2)) / 2
            gain = z * below + math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
            value, by_z = math.log(gain), below / gain
        else:
            value, by_z = -z * z / 2 - math.log(math.sqrt(2 * math.pi) * z * z), -z - 2 / z
        out[0, i] = value + math.log(deviation)
        out[1, i] = -by_z / deviation
        out[2, i] = (1 - z * by_z) / (2 * variances[i])
    return out


@kernel
def _radii(columns: Any, table: Any) -> Any:
    radii = np.zeros(columns.shape[1])
    for j in range(columns.shape[0]):
        for k in range(radii.size):
            radii[k] += table[1, j] * columns[j, k] ** 2 - (j == 0)
    return radii


@kernel
def _most(table: Any, j: int) -> float:
    """The largest squared gap: the indices of two unordered values differ by 1 or more."""
    return 1.0 if table[2, j] else 1e300
