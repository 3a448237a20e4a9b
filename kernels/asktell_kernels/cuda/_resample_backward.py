"""The adjoint of resampling, an axis at a time. Each input gathers its sum, without atomics."""

from typing import Any

import numpy as np

from asktell_kernels._arrays import around_axis, native
from asktell_kernels._resample.backward import readers
from asktell_kernels._resample.taps import Mode, axis_taps
from asktell_kernels.cuda._arrays import ceil_div, hand_back, on_gpu
from asktell_kernels.cuda._backend import BLOCK, cuda, launch, upload, xp


def resample_backward(grad: Any, size: tuple[int, ...], mode: Mode, align_corners: bool) -> Any:
    values = on_gpu(grad, np.promote_types(grad.dtype, np.float32))
    axes = zip(range(grad.ndim - len(size), grad.ndim), size, strict=True)
    # The axes that shrink most go first, which keeps the arrays in between small.
    for axis, n_in in sorted(axes, key=lambda pair: pair[1] / grad.shape[pair[0]]):
        _, n_out, inner = around_axis(values.shape, axis)
        starts, stops, taps = readers(axis_taps(n_in, n_out, mode, align_corners), n_in)
        tables = tuple(map(upload, (starts, stops, *taps)))
        sums = xp.empty((*values.shape[:axis], n_in, *values.shape[axis + 1 :]), values.dtype)
        sizes = (sums.size, n_in, n_out, inner)
        launch(_gather, ceil_div(sums.size, BLOCK), values, sums, tables, sizes)
        values = sums
    return hand_back(on_gpu(values, native(grad.dtype)), grad)


def _gather(grad: Any, sums: Any, tables: Any, sizes: Any) -> None:
    """Carry (outer, n_out, inner) back to (outer, n_in, inner)."""
    starts, stops, lower, upper, fraction = tables
    count, n_in, n_out, inner = sizes
    index = cuda.blockIdx.x * BLOCK + cuda.threadIdx.x
    if index >= count:
        return
    line, column = divmod(index, inner)
    slab, source = divmod(line, n_in)
    total = 0.0
    for y in range(starts[source], stops[source]):
        weight = 1.0 - fraction[y] if lower[y] == source else 0.0
        weight += fraction[y] if upper[y] == source else 0.0
        total += weight * grad[(slab * n_out + y) * inner + column]
    sums[index] = total
