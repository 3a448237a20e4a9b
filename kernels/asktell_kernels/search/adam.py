"""Adam on an estimated gradient. Sample noise is drawn again from its seed, and never stored."""

import math
from typing import Any

import numpy as np

from asktell_kernels._compile import kernel
from asktell_kernels._random import fill_normal

_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def perturb(
    centre: Any, spread: Any, low: Any, high: Any, seed: int, sign: float, out: Any
) -> None:
    """out = centre + sign · spread · ε, clipped to the bounds, with ε drawn from `seed`."""
    noise = np.empty(centre.size, np.float32)
    fill_normal(noise, 0, seed, _ZERO, _ONE)
    for j in range(centre.size):
        out[j] = min(max(centre[j] + sign * spread[j] * noise[j], low[j]), high[j])


@kernel
def estimate_gradient(seeds: Any, differences: Any, one_sided: bool, gradient: Any) -> None:
    """Add the estimate from L(+ε) − L(−ε), or from L(ε) − L(0), for the ε of each seed."""
    noise = np.empty(gradient.size, np.float32)
    for i in range(seeds.size):
        fill_normal(noise, 0, seeds[i], _ZERO, _ONE)
        share = differences[i] / seeds.size
        if one_sided:
            add_one_sided(noise, share, gradient)
        else:
            for j in range(gradient.size):
                gradient[j] += 0.5 * share * noise[j]


@kernel
def add_one_sided(d: Any, share: float, gradient: Any) -> None:
    """One term of D / (N − 1) · Σ (Lᵢ − L₀) dᵢ / |dᵢ|², where `share` is (Lᵢ − L₀) / (N − 1)."""
    square = 0.0
    for j in range(d.size):
        square += np.float64(d[j]) * d[j]
    weight = d.size * share / max(square, 1e-16)
    for j in range(d.size):
        gradient[j] += weight * d[j]


@kernel
def adam_step(
    x: Any, m: Any, v: Any, v_max: Any, t: Any, g: Any, rate: Any, beta1: float, beta2: float
) -> None:
    """AMSGrad in place, with a step count `t` and a learning rate for each dimension."""
    count, unbias1, unbias2 = -1, 1.0, 1.0
    for j in range(x.size):
        t[j] += 1
        if t[j] != count:  # counts are mostly equal, and a power costs more than all the rest
            count = t[j]
            unbias1, unbias2 = 1 / (1 - beta1 ** float(count)), 1 / (1 - beta2 ** float(count))
        m[j] = beta1 * m[j] + (1 - beta1) * g[j]
        v[j] = beta2 * v[j] + (1 - beta2) * g[j] * g[j]
        v_max[j] = max(v_max[j], v[j] * unbias2)
        x[j] -= rate[j] * m[j] * unbias1 / (math.sqrt(v_max[j]) + 1e-8)
