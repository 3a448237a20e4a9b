"""Particle swarm optimization: one particle's move."""

from typing import Any

from asktell_kernels._compile import kernel


@kernel
def pso_move(
    x: Any,
    v: Any,
    own_best: Any,
    swarm_best: Any,
    u: Any,
    momentum: float,
    local_gain: float,
    global_gain: float,
) -> None:
    """Update `v`, then `x`, in place. `u` holds two rows of uniform numbers: local, global."""
    for j in range(x.size):
        local = local_gain * u[0, j] * (own_best[j] - x[j])
        v[j] = momentum * v[j] + local + global_gain * u[1, j] * (swarm_best[j] - x[j])
        x[j] += v[j]


@kernel
def stop_at_bounds(x: Any, v: Any, low: Any, high: Any) -> None:
    """Put a particle that flew out back on the bound, with half its speed, heading inward."""
    for j in range(x.size):
        if x[j] < low[j] or x[j] > high[j]:
            x[j] = min(max(x[j], low[j]), high[j])
            v[j] *= -0.5
