"""Softmax in floating point."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asktell_kernels._arrays import Array, around_axis, checked_axis, floats, new_result
from asktell_kernels._compile import inline, kernel
from asktell_kernels._device import Device, as_array, gpu
from asktell_kernels._exp import exp, larger, largest
from asktell_kernels._half import narrowed, widened
from asktell_kernels._scalar import scalar
from asktell_kernels._threads import run_spans

_GRAIN = 1 << 17  # elements worth a thread
_SHORT = 48  # narrower rows do not fill the vector lanes
_CHUNK = 1 << 14  # longer rows are reduced in pieces, which stay in the cache
_LANES = 128  # softmaxes computed side by side
_DEPTH = 64  # terms added before their sum moves to float64
_RUN = 2048  # the same along a row, where the vector lanes share them


def softmax(x: ArrayLike, axis: int = -1, *, device: Device = "cpu") -> Array:
    """Return exp(x) / Σ exp(x) along `axis`, in the float type of `x`.

    −inf gets 0, even where nothing else is in its row. A row with NaN or +inf is all NaN.
    """
    x = floats(as_array(x, device, "x"), "x")
    axis = checked_axis(axis, x)
    if device == "cuda":
        return gpu("softmax").softmax(x, axis)
    values = widened(x)
    out = new_result(x.shape, values.dtype)
    if x.size:
        shape = around_axis(x.shape, axis)
        _run(values.reshape(shape), out.reshape(shape))
    return narrowed(out, x.dtype)


def _run(x: Array, out: Array) -> None:
    """Softmax along the middle of three axes, by the loop that suits their sizes."""
    outer, width, inner = x.shape
    if inner > 1:
        tiles, grain = outer * -(-inner // _LANES), -(-_GRAIN // (width * min(inner, _LANES)))
        run_spans(lambda start, stop: _columns(x, out, start, stop), tiles, grain)
        return
    x, out = x.reshape(outer, width), out.reshape(outer, width)
    if width > _CHUNK:
        _long_rows(x, out)
        return
    loop = _short_rows if width < _SHORT else _rows
    grain = -(-_GRAIN // width // _LANES) * _LANES
    run_spans(lambda start, stop: loop(x[start:stop], out[start:stop]), outer, grain)


def _long_rows(x: Array, out: Array) -> None:
    """Exponentiate each chunk about its own maximum, then bring a row's chunks to one scale."""
    tops = np.empty((len(x), -(-x.shape[1] // _CHUNK)))
    sums = np.empty_like(tops)
    grain = _GRAIN // _CHUNK
    run_spans(lambda start, stop: _raise_chunks(x, out, tops, sums, start, stop), tops.size, grain)
    with np.errstate(invalid="ignore", over="ignore"):
        top = tops.max(axis=1, keepdims=True)
        scales = np.exp(tops - np.where(top == -np.inf, 0, top))
        scales /= np.maximum((scales * sums).sum(axis=1, keepdims=True), 0.5)
    factors = scales.astype(out.dtype)
    run_spans(lambda start, stop: _scale_chunks(out, factors, start, stop), tops.size, grain)


@scalar
def _shift(top: Any) -> Any:
    """What to subtract from a row whose maximum is `top`: −inf − (−inf) would be NaN."""
    return type(top)(0) if top == -np.inf else top


@scalar
def _inverse(total: Any) -> Any:
    """1 / total. The maximum alone adds 1, so only a row of −inf sums to 0."""
    return type(total)(0) if total == 0 else type(total)(1) / total


@kernel
def _raise(x: Any, out: Any) -> Any:
    """Write exp(x − max x), and return that maximum and the sum."""
    top = largest(x)
    shift, total = _shift(top), 0.0
    for first in range(0, x.size, _RUN):
        source, target, part = x[first : first + _RUN], out[first : first + _RUN], x.dtype.type(0)
        for i in range(source.size):
            term = exp(source[i] - shift)
            target[i] = term
            part += term
        total += part
    return top, x.dtype.type(total)


@kernel
def _rows(x: Any, out: Any) -> None:
    for row in range(len(x)):
        factor = _inverse(_raise(x[row], out[row])[1])
        for i in range(x.shape[1]):
            out[row, i] *= factor


@kernel
def _raise_chunks(x: Any, out: Any, tops: Any, sums: Any, start: int, stop: int) -> None:
    for job in range(start, stop):
        row, chunk = divmod(job, tops.shape[1])
        first, last = chunk * _CHUNK, (chunk + 1) * _CHUNK
        tops[row, chunk], sums[row, chunk] = _raise(x[row][first:last], out[row][first:last])


@kernel
def _scale_chunks(out: Any, factors: Any, start: int, stop: int) -> None:
    for job in range(stop - 1, start - 1, -1):  # the last chunks written are still in the cache
        row, chunk = divmod(job, factors.shape[1])
        piece, factor = out[row][chunk * _CHUNK : (chunk + 1) * _CHUNK], factors[row, chunk]
        for i in range(piece.size):
            piece[i] *= factor


@kernel
def _short_rows(x: Any, out: Any) -> None:
    """Turn rows into the columns of a tile, so that each vector lane works on a row."""
    width = x.shape[1]
    tile, result = np.empty((width, _LANES), x.dtype), np.empty((width, _LANES), x.dtype)
    spare, totals = np.empty((2, _LANES), x.dtype), np.empty(_LANES)
    for first in range(0, len(x), _LANES):
        source, target = x[first : first + _LANES], out[first : first + _LANES]
        _transpose(source, tile, len(source), width)
        _side_by_side(tile, result, 0, len(source), spare, totals)
        _transpose(result, target, width, len(source))


@inline
def _transpose(x: Any, out: Any, rows: int, columns: int) -> None:
    """Four rows a turn, since one number a turn is mostly the cost of the loop."""
    whole = rows & ~3
    for i in range(0, whole, 4):
        for j in range(columns):
            for k in range(4):
                out[j, np.uintp(i + k)] = x[np.uintp(i + k), j]
    for i in range(whole, rows):
        for j in range(columns):
            out[j, i] = x[i, j]


@kernel
def _columns(x: Any, out: Any, start: int, stop: int) -> None:
    inner = x.shape[2]
    spare, totals = np.empty((2, _LANES), x.dtype), np.empty(_LANES)
    for job in range(start, stop):
        slab, tile = divmod(job, -(-inner // _LANES))
        first = tile * _LANES
        _side_by_side(x[slab], out[slab], first, min(_LANES, inner - first), spare, totals)


@kernel
def _side_by_side(x: Any, out: Any, first: int, lanes: int, spare: Any, totals: Any) -> None:
    """Softmax down `lanes` columns of a matrix, from column `first`."""
    shifts, sums, offset = spare[0], spare[1], max(first, 0)  # max() rules out a wrapped index
    for lane in range(lanes):
        shifts[lane], sums[lane], totals[lane] = -np.inf, 0, 0
    for i in range(len(x)):
        for lane in range(lanes):
            shifts[lane] = larger(shifts[lane], x[i, offset + lane])
    for i in range(len(x)):
        for lane in range(lanes):
            term = exp(x[i, offset + lane] - _shift(shifts[lane]))
            out[i, offset + lane] = term
            sums[lane] += term
        if i % _DEPTH == _DEPTH - 1:
            for lane in range(lanes):
                totals[lane], sums[lane] = totals[lane] + sums[lane], 0
    for lane in range(lanes):
        sums[lane] = _inverse(x.dtype.type(totals[lane] + sums[lane]))
    for i in range(len(x)):
        for lane in range(lanes):
            out[i, offset + lane] *= sums[lane]
