"""Independent categorical distributions, end to end: variable j owns q[edges[j]:edges[j+1]]."""

from typing import Any

import numpy as np

from asktell_kernels._compile import kernel
from asktell_kernels._random import child_state, uniform_at


@kernel
def draw_choices(q: Any, edges: Any, stream: int, first: int, count: int) -> Any:
    """The category of each variable in samples `first` to `first` + `count`, as floats."""
    drawn = np.empty((count, edges.size - 1))
    for i in range(count):
        state = child_state(stream, first + i)
        for j in range(edges.size - 1):
            k = edges[j]
            left = uniform_at(state, j) - q[k]
            while left >= 0 and k + 1 < edges[j + 1]:
                k += 1
                left -= q[k]
            drawn[i, j] = k - edges[j]
    return drawn


@kernel
def adapt_choices(q: Any, edges: Any, drawn: Any, w: Any, rate: float, margin: float) -> None:
    """Take a natural gradient step in place, then restore the margin (arXiv 2504.07884).

    The other categories of a variable keep at least `margin` between them.
    """
    for j in range(edges.size - 1):
        own = q[edges[j] : edges[j + 1]]
        for k in range(own.size):
            own[k] *= 1 - rate
        for i in range(w.size):
            if w[i] > 0:
                own[min(max(int(drawn[i, j]), 0), own.size - 1)] += rate * w[i]
        floor, excess = margin / (own.size - 1), 0.0
        for k in range(own.size):
            own[k] = max(own[k] - floor, 0.0)
            excess += own[k]
        for k in range(own.size):
            own[k] = floor + own[k] * (1 - floor * own.size) / excess
