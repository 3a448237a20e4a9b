"""Filters over a sliding window along one axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asktell_kernels._arguments import integer, real
from asktell_kernels._arrays import Array, around_axis, as_input, checked_axis, floats, numbers
from asktell_kernels._compile import exact_kernel, inline
from asktell_kernels._half import narrowed, widened
from asktell_kernels._scalar import muladd
from asktell_kernels._threads import run_spans

_GRAIN = 1 << 16
_BLOCK = 2048


def gaussian_filter(x: ArrayLike, std: float, axis: int = -1) -> Array:
    """Smooth `x` with weights close to exp(−(offset / std)²), out to 3 std on each side.

    That is narrower than SciPy's filter of the same std. Near the ends, the weights that remain
    are scaled to sum to 1.
    """
    return _smooth(floats(np.asarray(x), "x"), real(std, "std"), axis, adjoint=False)


def gaussian_filter_backward(grad: ArrayLike, std: float, axis: int = -1) -> Array:
    """Turn a gradient by `gaussian_filter`'s output into one by its input."""
    return _smooth(floats(np.asarray(grad), "grad"), real(std, "std"), axis, adjoint=True)


def majority_filter(x: ArrayLike, half_width: int, axis: int = -1) -> Array:
    """Return 1 where nonzero values outnumber zeros within ±`half_width`, else 0, in x's type."""
    x = numbers(np.asarray(x), "x")
    return _slide(_majorities, x != 0, half_width, axis).astype(x.dtype, order="C")


def mode_filter(labels: ArrayLike, half_width: int, axis: int = -1) -> Array:
    """Return the most frequent integer label within ±`half_width`, the lowest on a tie.

    On zeros and ones this is `majority_filter`.
    """
    labels = np.asarray(labels)
    if labels.dtype.kind not in "biu":
        raise ValueError(f"labels must be integers, not {labels.dtype}")
    if labels.size and labels.min() >= 0 and labels.max() < 256:
        names, codes = np.arange(int(labels.max()) + 1).astype(labels.dtype), labels
    else:
        names = np.unique(labels)
        codes = np.searchsorted(names, labels)
    modes = _slide(_modes, codes.astype(np.uint32), half_width, axis, len(names))
    return names.take(modes)


def _smooth(x: Array, std: float, axis: int, adjoint: bool) -> Array:
    """Convolve, then renormalise the ends. Both are symmetric, so the adjoint swaps their order."""
    outer, length, inner = shape = around_axis(x.shape, checked_axis(axis, x))
    if not 0 <= std < math.inf:
        raise ValueError(f"std must be finite and not negative, got {std}")
    radius = int(min(3 * std + 0.5, length - 1))
    if radius == 0 or x.size == 0:
        return x.copy()
    t = (np.arange(-radius, radius + 1) / std) ** 2
    weights = 1 / (1 + 1.00746054 * t + 0.45053901 * t**2 + 0.25724632 * t**3)
    weights /= weights.sum()
    values = widened(x).reshape(shape)
    if adjoint:
        values = values.copy()
        _renormalise_ends(values, weights)
    slabs = as_input(values, values.dtype).reshape(outer, -1)
    out, taps = np.empty_like(slabs), weights.astype(slabs.dtype)
    jobs, grain = outer * -(-length * inner // _BLOCK), -(-_GRAIN // min(_BLOCK, length * inner))
    run_spans(lambda start, stop: _convolve(slabs, out, taps, inner, start, stop), jobs, grain)
    if not adjoint:
        _renormalise_ends(out.reshape(shape), weights)
    return narrowed(out.reshape(x.shape), x.dtype)


def _renormalise_ends(out: Array, weights: Array) -> None:
    length, radius = out.shape[1], len(weights) // 2
    running = np.concatenate([[0], np.cumsum(weights)])
    for start, stop in ((0, radius), (max(radius, length - radius), length)):
        at = np.arange(start, stop)
        inside = running[np.minimum(length - at + radius, len(weights))]
        inside -= running[np.maximum(radius - at, 0)]
        out[:, start:stop] /= inside.astype(out.dtype)[:, None]


def _slide(loop: Callable[..., None], x: Array, half_width: int, axis: int, *extra: int) -> Array:
    """Run a window's `loop` over spans of the lines along `axis`."""
    axis, half_width = checked_axis(axis, x), integer(half_width, "half_width")
    if half_width < 0:
        raise ValueError(f"half_width must not be negative, got {half_width}")
    if x.size == 0:
        return x
    moved = as_input(np.moveaxis(x, axis, -1), x.dtype)
    lines = moved.reshape(-1, moved.shape[-1])
    out, reach = np.empty_like(lines), min(half_width, lines.shape[1])
    run_spans(lambda start, stop: loop(lines, out, reach, start, stop, *extra), x.size, _GRAIN)
    return np.moveaxis(out.reshape(moved.shape), -1, axis)


@exact_kernel
def _convolve(x: Any, out: Any, weights: Any, step: int, start: int, stop: int) -> None:
    """Add shifted copies of each row of `x`, a block at a time. Neighbours lie `step` apart."""
    size = x.shape[1]
    for job in range(start, stop):
        row, block = divmod(job, -(-size // _BLOCK))
        first, last = block * _BLOCK, min((block + 1) * _BLOCK, size)
        out[row, first:last] = 0
        for tap in range(len(weights)):
            weight, shift = weights[tap], (tap - len(weights) // 2) * step
            begin = max(first, -shift, 0)
            source = max(begin + shift, 0)  # max() rules out a wrapped index
            for i in range(min(last, size - shift) - begin):
                out[row, begin + i] = muladd(weight, x[row, source + i], out[row, begin + i])


@exact_kernel
def _majorities(x: Any, out: Any, reach: int, start: int, stop: int) -> None:
    length = x.shape[1]
    for row in range(start // length, -(-stop // length)):
        first, last = max(start - row * length, 0), min(stop - row * length, length)
        lead = 0  # ones less zeros, in the window of the position before
        for i in range(max(first - reach - 1, 0), min(first + reach, length)):
            lead += 2 * x[row, i] - 1
        for i in range(first, last):
            if i + reach < length:
                lead += 2 * x[row, i + reach] - 1
            if i > reach:
                lead -= 2 * x[row, i - reach - 1] - 1
            out[row, i] = lead > 0


@exact_kernel
def _modes(x: Any, out: Any, reach: int, start: int, stop: int, kinds: int) -> None:
    length, counts = x.shape[1], np.zeros(kinds, np.int64)
    for row in range(start // length, -(-stop // length)):
        line = x[row]
        first, last = max(start - row * length, 0), min(stop - row * length, length)
        low = high = max(first - reach, 0)  # line[low:high] has been counted
        best = np.int64(line[low])
        for i in range(first, last):
            previous, lead = best, counts[best]
            if i - reach > low:
                counts[line[low]] -= 1
                low += 1
            while high < min(i + reach + 1, length):
                counts[line[high]] += 1
                best = _more_frequent(counts, best, np.int64(line[high]))
                high += 1
            if counts[previous] < lead:  # the leader lost ground, so any label may be ahead
                for j in range(min(kinds, high - low)):
                    rival = j if kinds < high - low else np.int64(line[low + j])
                    best = _more_frequent(counts, best, rival)
            out[row, i] = best
        for i in range(low, high):
            counts[line[i]] = 0


@inline
def _more_frequent(counts: Any, a: Any, b: Any) -> Any:
    return b if counts[b] + (b < a) > counts[a] else a
