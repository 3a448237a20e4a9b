"""Softmax in integer arithmetic alone, which gives the same bits on every machine."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asktell_kernels._arguments import integer
from asktell_kernels._arrays import Array, as_input, checked_axis, native
from asktell_kernels._compile import kernel
from asktell_kernels._threads import run_spans

_GRAIN = 1 << 17
# Weights have 46 fraction bits, so that a billion tiny ones still add up to the right share.
# They are summed in two parts, since that many large ones would overflow.
_WEIGHT_BITS = 46
_LOW_BITS = 16
_ONE_BITS = 62
_EXACT_BITS = 128


def softmax_fixed(q: ArrayLike, fraction_bits: int, axis: int = -1) -> Array:
    """Softmax of int8 or int16 values that stand for q / 2^fraction_bits, in the same format.

    Results are rounded to the nearest unit, and stop at the type's largest value.
    """
    q = np.asarray(q)
    dtype, fraction_bits = native(q.dtype), integer(fraction_bits, "fraction_bits")
    if dtype not in (np.int8, np.int16):
        raise ValueError(f"q must be int8 or int16, not {q.dtype}")
    info = np.iinfo(dtype)
    if not 0 <= fraction_bits <= info.bits:
        raise ValueError(f"fraction_bits must be from 0 to {info.bits}, got {fraction_bits}")
    axis = checked_axis(axis, q)
    if q.size == 0:
        return np.empty(q.shape, dtype)
    moved = np.moveaxis(q, axis, -1)
    rows = as_input(moved, dtype).reshape(-1, moved.shape[-1])
    out, weights = np.empty(rows.shape, dtype), _weights(fraction_bits, info.bits)

    def work(start: int, stop: int) -> None:
        _rows(rows[start:stop], out[start:stop], weights, fraction_bits, info.max)

    run_spans(work, len(rows), -(-_GRAIN // rows.shape[1]))
    return np.ascontiguousarray(np.moveaxis(out.reshape(moved.shape), -1, axis))


@functools.cache
def _weights(fraction_bits: int, bits: int) -> Array:
    """round(2⁴⁶ exp(−d / 2^fraction_bits)) for each distance d below a row's maximum."""
    ratio = term = 1 << _EXACT_BITS
    for k in range(1, 40):  # the series of exp(−1 / 2^fraction_bits)
        term = (term >> fraction_bits) // k
        ratio += -term if k % 2 else term
    weights = np.empty(1 << bits, np.int64)
    power, spare = 1 << _EXACT_BITS, _EXACT_BITS - _WEIGHT_BITS
    for distance in range(len(weights)):
        weights[distance] = (power + (1 << spare - 1)) >> spare
        power = power * ratio >> _EXACT_BITS
    return weights


@kernel
def _rows(q: Any, out: Any, weights: Any, fraction_bits: int, ceiling: int) -> None:
    shift = _ONE_BITS - fraction_bits
    for row in range(len(q)):
        top, high, low = q[row, 0], 0, 0
        for i in range(q.shape[1]):
            top = max(top, q[row, i])
        for i in range(q.shape[1]):
            weight = weights[np.uint16(top - q[row, i])]
            high += weight >> _LOW_BITS
            low += weight & ((1 << _LOW_BITS) - 1)
        inverse = (1 << _ONE_BITS) // (high + (low >> _LOW_BITS))
        for i in range(q.shape[1]):
            share = (weights[np.uint16(top - q[row, i])] >> _LOW_BITS) * inverse
            out[row, i] = min((share + (1 << shift - 1)) >> shift, ceiling)
