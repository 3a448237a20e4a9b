"""Softmax with each row held in registers: by one thread, a warp, a block or several blocks."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from asktell_kernels.cuda._arrays import ceil_div, hand_back, on_gpu, power_of_two
from asktell_kernels.cuda._backend import (
    BLOCK,
    WARP,
    cuda,
    device_function,
    launch,
    load,
    store,
    xp,
)
from asktell_kernels.cuda._reduce import group_max, group_sum

_FEW = 4  # values a thread holds while a row needs no more than a warp
_MOST = 32  # values a thread can hold without running out of registers
_PIECE_HELD = 16
_PIECE = BLOCK * _PIECE_HELD  # one block's share of a row that is too long for it


def softmax(x: Any, axis: int) -> Any:
    last = axis == x.ndim - 1
    rows = on_gpu(x) if last else on_gpu(xp.moveaxis(on_gpu(x), axis, -1))
    y = xp.empty(rows.shape, rows.dtype)
    if y.size:
        width = y.shape[-1]
        real = np.float64 if y.dtype == np.float64 else np.float32
        run = _run_whole_rows if width <= BLOCK * _MOST else _run_split_rows
        run(rows, y, y.size // width, width, real)
    return hand_back(y if last else on_gpu(xp.moveaxis(y, -1, axis)), x)


def _run_whole_rows(x: Any, y: Any, rows: int, width: int, real: type) -> None:
    lanes = min(power_of_two(ceil_div(width, _FEW)), WARP) if width <= WARP * _MOST else BLOCK
    kernel = _whole_rows(real, lanes, power_of_two(ceil_div(width, lanes)))
    launch(kernel, ceil_div(rows, BLOCK // lanes), x, y, rows, width)


def _run_split_rows(x: Any, y: Any, rows: int, width: int, real: type) -> None:
    pieces = ceil_div(width, _PIECE)
    tops, totals = xp.empty((2, rows, pieces), real)
    summarize, merge, finish = _split_rows(real)
    launch(summarize, rows * pieces, x, tops, totals, width, pieces)
    launch(merge, rows, tops, totals, pieces)
    launch(finish, rows * pieces, x, y, tops, totals, width, pieces)


@functools.cache
def _whole_rows(real: Any, lanes: int, held: int) -> Callable[..., None]:
    def whole_rows(x: Any, y: Any, rows: int, width: int) -> None:
        row = cuda.blockIdx.x * (BLOCK // lanes) + cuda.threadIdx.x // lanes
        lane = cuda.threadIdx.x % lanes
        first, left = row * width + lane, (width - lane if row < rows else 0)
        values = cuda.local.array(held, real)
        top = group_max(_read(real, values, x, first, left, lanes), lanes)
        total = group_sum(_exponentiate(real, values, top), lanes)
        _write(real, values, total, y, first, left, lanes)

    return whole_rows


@functools.cache
def _split_rows(real: Any) -> tuple[Callable[..., None], ...]:
    def summarize(x: Any, tops: Any, totals: Any, width: int, pieces: int) -> None:
        first, left = _piece(width, pieces)
        values = cuda.local.array(_PIECE_HELD, real)
        top = group_max(_read(real, values, x, first, left, BLOCK), BLOCK)
        total = group_sum(_exponentiate(real, values, top), BLOCK)
        if cuda.threadIdx.x == 0:
            tops[cuda.blockIdx.x], totals[cuda.blockIdx.x] = top, total

    def merge(tops: Any, totals: Any, pieces: int) -> None:
        """Leave each row's maximum and total in the place of its first piece's."""
        first = cuda.blockIdx.x * pieces
        top, total = real(-np.inf), real(0)
        for i in range(first + cuda.threadIdx.x, first + pieces, BLOCK):
            top = max(top, tops[i])
        top = group_max(top, BLOCK)
        for i in range(first + cuda.threadIdx.x, first + pieces, BLOCK):
            total += totals[i] * math.exp(tops[i] - _shift(real, top))
        total = group_sum(total, BLOCK)
        if cuda.threadIdx.x == 0:
            tops[first], totals[first] = top, total

    def finish(x: Any, y: Any, tops: Any, totals: Any, width: int, pieces: int) -> None:
        first, left = _piece(width, pieces)
        merged = cuda.blockIdx.x // pieces * pieces
        values = cuda.local.array(_PIECE_HELD, real)
        _read(real, values, x, first, left, BLOCK)
        _exponentiate(real, values, tops[merged])
        _write(real, values, totals[merged], y, first, left, BLOCK)

    return summarize, merge, finish


@device_function
def _piece(width: int, pieces: int) -> tuple[int, int]:
    """This thread's first element, and how far it lies from the row's end."""
    column = cuda.blockIdx.x % pieces * _PIECE + cuda.threadIdx.x
    return cuda.blockIdx.x // pieces * width + column, width - column


@device_function
def _read(real: Any, values: Any, x: Any, first: int, left: int, lanes: int) -> Any:
    """Read every `lanes`-th value, with −inf past the row's end, and return the greatest."""
    top = real(-np.inf)
    for i in range(len(values)):
        values[i] = load(x, first + i * lanes) if i * lanes < left else real(-np.inf)
    for i in range(len(values)):
        top = max(top, values[i])
    return top


@device_function
def _shift(real: Any, top: Any) -> Any:
    """What to subtract. A row of −inf alone gives zeros, not NaN."""
    return real(0) if top == real(-np.inf) else top


@device_function
def _exponentiate(real: Any, values: Any, top: Any) -> Any:
    shift, total = _shift(real, top), real(0)
    for i in range(len(values)):
        values[i] = math.exp(values[i] - shift)
        total += values[i]
    return total


@device_function
def _write(real: Any, values: Any, total: Any, y: Any, first: int, left: int, lanes: int) -> None:
    scale = real(0) if total == real(0) else real(1) / total
    for i in range(len(values)):
        if i * lanes < left:
            store(y, first + i * lanes, values[i] * scale)
