"""The adjoint of resampling on the CPU.

Each input row collects what the outputs took from it, so threads never add to the same place.
"""

from typing import Any

import numpy as np

from asktell_kernels._arrays import Array
from asktell_kernels._compile import exact_kernel, inline
from asktell_kernels._resample.forward import TILE, three_axes
from asktell_kernels._resample.taps import Mode, Taps, axis_taps
from asktell_kernels._scalar import muladd
from asktell_kernels._threads import run_spans

_GRAIN = 1 << 17  # elements worth a thread


def run(grad: Array, out: Array, axes: int, mode: Mode, align_corners: bool) -> None:
    """Carry the contiguous `grad` back to the size of `out`, along their last `axes` axes."""
    before, after = three_axes(out.shape[-axes:]), three_axes(grad.shape[-axes:])
    zs, ys = (
        readers(axis_taps(before[i], after[i], mode, align_corners, out.dtype), before[i])
        for i in range(2)
    )
    source, rows = grad.reshape(-1, *after), out.reshape(-1, before[2])

    def work(start: int, stop: int) -> None:
        done = 0  # columns that earlier tiles have started
        for left in range(0, after[2], TILE):
            columns = slice(left, left + TILE)
            xs = axis_taps(before[2], after[2], mode, align_corners, out.dtype, columns)
            reach = before[2] if columns.stop >= after[2] else int(xs.upper[-1]) + 1
            _collect(source, rows[start:stop], start, left, zs, ys, xs, done, reach)
            done = reach

    run_spans(work, len(rows), _GRAIN * len(rows) // max(grad.size, out.size) + 1)


def readers(taps: Taps, n_in: int) -> tuple[Array, Array, Taps]:
    """Outputs `starts[i]` up to `stops[i]` are those that read input i."""
    inputs = np.arange(n_in, dtype=taps.lower.dtype)
    return taps.upper.searchsorted(inputs), taps.lower.searchsorted(inputs, "right"), taps


@inline
def _weight(taps: Any, output: Any, source: Any) -> Any:
    """The share of input `source` in an output that reads it."""
    one = taps.fraction.dtype.type(1)
    if taps.lower[output] == taps.upper[output]:
        return one
    return taps.fraction[output] if taps.upper[output] == source else one - taps.fraction[output]


@exact_kernel
def _collect(
    grad: Any, out: Any, first: int, left: int, zs: Any, ys: Any, xs: Any, done: int, reach: int
) -> None:
    """Sum the gradient rows that read each input row, and fold that sum to the input's width."""
    (z_starts, z_stops, z_taps), (y_starts, y_stops, y_taps) = zs, ys
    depth, height, lines = len(z_starts), len(y_starts), grad.reshape(-1, grad.shape[3])
    total, folded = np.empty(len(xs.lower), out.dtype), np.empty(out.shape[1], out.dtype)
    in_folded, low, high = -1, np.int64(xs.lower[0]), xs.upper[-1] + 1
    for row in range(len(out)):
        item, z = divmod((first + row) // height, depth)
        y = (first + row) % height
        count = (z_stops[z] - z_starts[z]) * (y_stops[y] - y_starts[y])
        out[row][done:reach] = 0
        if count > 1:
            total[:] = 0
        for plane in range(z_starts[z], z_stops[z]):
            for line in range(y_starts[y], y_stops[y]):
                weight = _weight(z_taps, plane, z) * _weight(y_taps, line, y)
                name = (item * grad.shape[1] + plane) * grad.shape[2] + line
                if count > 1:
                    _add_scaled(total, weight, lines[name][left:])
                elif weight == 1:
                    _fold(lines[name][left:], out[row], xs)
                else:  # after shrinking, neighbouring input rows have one reader between them
                    if in_folded != name:
                        in_folded, folded[low:high] = name, 0
                        _fold(lines[name][left:], folded, xs)
                    _add_scaled(out[row][low:high], weight, folded[low:high])
        if count > 1:
            _fold(total, out[row], xs)


@inline
def _add_scaled(total: Any, weight: Any, values: Any) -> None:
    for i in range(len(total)):
        total[i] = muladd(weight, values[i], total[i])


@exact_kernel
def _fold(values: Any, out: Any, taps: Any) -> None:
    """Add each value to its two taps. Runs with the same taps are summed in registers."""
    lower, upper, fraction = taps
    zero, one = out.dtype.type(0), out.dtype.type(1)
    a, b, near, far = lower[0], upper[0], zero, zero
    for i in range(len(lower)):
        if lower[i] != a or upper[i] != b:
            out[a] += near
            out[b] += far
            a, b, near, far = lower[i], upper[i], zero, zero
        near = muladd(one - fraction[i], values[i], near)
        far = muladd(fraction[i], values[i], far)
    out[a] += near
    out[b] += far
