"""The steps of CMA-ES with diagonal decoding. Products of large matrices are left to NumPy.

A sample is x = m + σ · d ⊙ y with y = z M, for a row z ~ N(0, I) and MᵀM = C. Equation numbers
are those of Hansen's tutorial (arXiv 1604.00772); d and the learning rates follow Akimoto and
Hansen (arXiv 1905.05885). Callers pass C-contiguous float64 arrays of matching shapes.
"""

import math
from typing import Any

import numpy as np

from asktell_kernels._compile import kernel
from asktell_kernels._random import child_state, fill_normal
from asktell_kernels._scalar import scalar

# Rows of the array of evolution paths: for σ, for C and for d.
P_SIGMA, P_C, P_D = 0, 1, 2
_ORTHOGONAL_UP_TO = 32  # dimensions; in more, a generation's samples are nearly so by themselves
_HASTE = 1.35  # of a full matrix's learning rates, over the paper's


@kernel
def draw_normals(z: Any, stream: int, first: int) -> None:
    """Fill row i with the normal numbers of sample `first` + i.

    In few dimensions, each block of n samples is made orthogonal and keeps its lengths. Every
    sample is still standard normal, and a generation wastes none on a direction it already has.
    """
    count, n = z.shape
    block = n if 0 < n <= _ORTHOGONAL_UP_TO else 1
    drawn, rows, squares = np.empty(n, np.float32), np.empty((block, n)), np.empty(block)
    for sample in range(first - first % block, first + count):
        fill_normal(drawn, 0, np.int64(child_state(stream, sample)), np.float32(0), np.float32(1))
        at, length = sample % block, 1e-300
        for j in range(n):
            rows[at, j] = drawn[j]
            length += rows[at, j] ** 2
        for k in range(at):
            shared = 0.0
            for j in range(n):
                shared += rows[at, j] * rows[k, j]
            shared /= squares[k]
            for j in range(n):
                rows[at, j] -= shared * rows[k, j]
        square = 1e-300
        for j in range(n):
            square += rows[at, j] ** 2
        squares[at], factor = square, math.sqrt(length / square)
        for j in range(n if sample >= first else 0):
            z[sample - first, j] = factor * rows[at, j]


@kernel
def place(y: Any, m: Any, sigma: float, d: Any) -> None:
    """Turn steps y into points x, in place."""
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            y[i, j] = m[j] + sigma * d[j] * y[i, j]


@kernel
def steps_to(x: Any, m: Any, sigma: float, d: Any) -> Any:
    """The inverse of `place`."""
    y = np.empty(x.shape)
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            y[i, j] = (x[i, j] - m[j]) / (sigma * d[j])
    return y


@kernel
def rank_weights(losses: Any, tiers: Any, w: Any) -> tuple[int, int, float]:
    """Fill `w` by rank (eq. 49), its positive part summing to 1 and its negative part to −1.

    Results rank by tier, then by loss. Ties share their mean rank, so the worst group never
    attracts. Returns the indices of the best and the median result, and μ_eff, which is 0 when
    all are tied.
    """
    count = losses.size
    best, median, best_rank, median_rank = 0, 0, math.inf, 0.0
    positive, negative, squares = 0.0, 0.0, 0.0
    for i in range(count):
        rank = 0.5
        for k in range(count):
            level = tiers[k] == tiers[i]
            ahead = (tiers[k] < tiers[i]) | (level & (losses[k] < losses[i]))
            rank += ahead + 0.5 * (level & (losses[k] == losses[i]))
        w[i] = math.log((count + 1) / 2 / rank) if 2 * rank != count + 1 else 0.0
        if w[i] > 0:
            positive += w[i]
            squares += w[i] ** 2
        else:
            negative -= w[i]
        if rank < best_rank:
            best, best_rank = i, rank
        if median_rank < rank <= (count + 1) / 2:
            median, median_rank = i, rank
    if positive == 0:
        return best, median, 0.0
    for i in range(count):
        w[i] /= positive if w[i] > 0 else negative
    return best, median, positive**2 / squares


@scalar
def learning_rates(n: int, freedom: float, count: int, mu_eff: float) -> Any:
    """c₁, c_μ, c_c and the total negative weight, for a matrix with `freedom` entries a row."""
    haste = _HASTE if freedom > 1 else 1.0
    c_1 = haste / (2 * (freedom + 1) * (n + 1) ** 0.75 + haste * mu_eff / 2)
    c_mu = min(1 - c_1, c_1 * (mu_eff + 1 / mu_eff - 2 + count / (2 * count + 10)))
    return c_1, c_mu, math.sqrt(mu_eff * c_1) / 2, min(1 + c_1 / c_mu, 2.5)


@kernel
def clip_steps(y: Any, z: Any, w: Any) -> None:
    """Shorten steps that are too long to be samples: late or injected ones (arXiv 1110.4181).

    Steps of negative weight all get the length √n (eq. 46).
    """
    n = y.shape[1]
    longest = math.sqrt(n) + 2 * n / (n + 2)
    for i in range(y.shape[0]):
        square = 1e-300
        for j in range(n):
            square += z[i, j] ** 2
        length = math.sqrt(square)
        if w[i] < 0 or length > longest:
            factor = (math.sqrt(n) if w[i] < 0 else longest) / length
            for j in range(n):
                y_ij, z_ij = y[i, j], z[i, j]  # read both first: without C, z is y
                y[i, j], z[i, j] = factor * y_ij, factor * z_ij


@kernel
def adapt_mean(
    y: Any, z: Any, w: Any, mu_eff: float, age: int, m: Any, sigma: float, d: Any, paths: Any
) -> float:
    """Move m (eq. 42) and the paths (43, 45) in place, and return the new σ (44)."""
    count, n = y.shape
    y_w, z_w = np.zeros(n), np.zeros(n)
    for i in range(count):
        if w[i] > 0:
            for j in range(n):
                y_w[j] += w[i] * y[i, j]
                z_w[j] += w[i] * z[i, j]
    c_s = (mu_eff + 2) / (n + mu_eff + 5)
    gain, square = math.sqrt(c_s * (2 - c_s) * mu_eff), 0.0
    for j in range(n):
        m[j] += sigma * d[j] * y_w[j]
        paths[P_SIGMA, j] = (1 - c_s) * paths[P_SIGMA, j] + gain * z_w[j]
        square += paths[P_SIGMA, j] ** 2
    warmth = 1 - (1 - c_s) ** (2.0 * (age + 1))  # the variance of a path that began at 0
    h_sigma = square < warmth * n * (2 + 4 / (n + 1))
    for row in range(P_C, P_D + 1):
        c_c = learning_rates(n, (n + 1) / 2 if row == P_C else 1.0, count, mu_eff)[2]
        gain = h_sigma * math.sqrt(c_c * (2 - c_c) * mu_eff)
        for j in range(n):
            paths[row, j] = (1 - c_c) * paths[row, j] + gain * d[j] * y_w[j]
    expected = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
    damping = 1 + c_s + 2 * max(0.0, math.sqrt(max(0.0, mu_eff - 1) / (n + 1)) - 1)
    change = c_s / damping * (math.sqrt(square) / expected - math.sqrt(warmth))
    return sigma * math.exp(min(1.0, change))


@kernel
def adapt_covariance(
    y: Any, w: Any, mu_eff: float, paths: Any, d: Any, c: Any, new_c: Any
) -> float:
    """Write the next C (eq. 47) to `new_c`, and return the learning rate c₁ + c_μ."""
    count, n = y.shape
    c_1, c_mu, _, negative = learning_rates(n, (n + 1) / 2, count, mu_eff)
    negative = min(negative, (1 - c_1 - c_mu) / (n * c_mu))  # keeps C positive definite (52)
    decay = 1 - c_1 - c_mu * (1 - negative)
    p = np.empty(n)
    for j in range(n):
        p[j] = paths[P_C, j] / d[j]
    for j in range(n):
        row = new_c[j]
        for k in range(n):
            row[k] = decay * c[j, k] + c_1 * p[j] * p[k]
        for i in range(count):
            factor = c_mu * w[i] * (negative if w[i] < 0 else 1.0) * y[i, j]
            for k in range(n):
                row[k] += factor * y[i, k]
    return c_1 + c_mu


@kernel
def adapt_scales(
    z: Any, w: Any, mu_eff: float, paths: Any, inverse_root: Any, rate: float, d: Any
) -> None:
    """Update d in place. An empty `inverse_root` stands for the identity."""
    count, n = z.shape
    c_1, c_mu, _, negative = learning_rates(n, 1.0, count, mu_eff)
    change = np.zeros(n)
    for j in range(n):
        p_j = paths[P_D, j] / d[j]
        if inverse_root.size == 0:
            change[j] = p_j
        else:
            for k in range(n):
                change[k] += p_j * inverse_root[j, k]
    for j in range(n):
        change[j] = c_1 * (change[j] ** 2 - 1)
    for i in range(count):
        factor = c_mu * w[i] * (negative if w[i] < 0 else 1.0)
        for j in range(n):
            change[j] += factor * (z[i, j] ** 2 - 1)
    for j in range(n):
        d[j] *= math.exp(rate * min(change[j], 2.0) / 2)


@kernel
def confine(m: Any, sigma: float, d: Any, low: Any, high: Any) -> float:
    """Keep m inside the box and its spread under a third of the box. Returns the widest spread."""
    widest = 0.0
    for j in range(m.size):
        m[j] = min(max(m[j], low[j]), high[j])
        spread = min(sigma * d[j], max(1.0, (high[j] - low[j]) / 3))
        spread = max(spread, 1e-14 * max(1.0, abs(m[j])))  # or rounding would swallow the step
        d[j] = spread / sigma
        widest = max(widest, spread)
    return widest


@kernel
def normalize(c: Any, d: Any) -> None:
    """Move the variances of C into d, in place, which leaves a correlation matrix."""
    n = d.size
    inverse = np.empty(n)
    for j in range(n):
        inverse[j] = 1 / math.sqrt(max(c[j, j], 1e-6))
        d[j] /= inverse[j]
    for j in range(n):
        for k in range(n):
            c[j, k] *= inverse[j] * inverse[k]


@kernel
def reflect(x: Any, c: Any, d: Any, low: Any, high: Any) -> None:
    """Mirror points at the walls they cross, in place and in the metric of C.

    Unlike a mirror image along one axis, this one stays in the valley that C has learned.
    """
    for i in range(x.shape[0]):
        for _ in range(8):
            worst, excess = 0, 0.0
            for j in range(d.size):
                beyond = (x[i, j] - min(max(x[i, j], low[j]), high[j])) / d[j]
                if abs(beyond) > abs(excess):
                    worst, excess = j, beyond
            if excess == 0:
                break
            for j in range(d.size):
                x[i, j] -= 2 * excess * d[j] * c[worst, j] / c[worst, worst]
