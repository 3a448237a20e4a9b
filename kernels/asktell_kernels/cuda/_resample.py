"""Resampling, with the CPU's taps and its order of arithmetic, so that integers round alike."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from asktell_kernels._arrays import as_bits, native
from asktell_kernels._resample.api import working_dtype
from asktell_kernels._resample.forward import three_axes
from asktell_kernels._resample.steps import Add, Multiply, Step
from asktell_kernels._resample.taps import Mode, axis_taps
from asktell_kernels.cuda._arrays import apart_from, ceil_div, hand_back, on_gpu, write_back
from asktell_kernels.cuda._backend import (
    BLOCK,
    cuda,
    device_function,
    launch,
    load,
    store,
    upload,
    xp,
)
from asktell_kernels.cuda._resample_backward import resample_backward
from asktell_kernels.cuda._resample_steps import lower_steps, run_steps, store_rounded

__all__ = ["resample", "resample_backward"]

_BATCH = 32  # items that a thread resamples at one position, with the same taps
_AHEAD = 8  # of them, those loaded before any is stored, so that the loads overlap
_KEPT_TAPS = 1 << 16


def resample(
    x: Any, size: tuple[int, ...], mode: Mode, align_corners: bool, post: tuple[Step, ...], out: Any
) -> Any:
    shape = x.shape[: -len(size)] + size
    result = xp.empty(shape, native(x.dtype)) if out is None else on_gpu(out)
    if result.size:
        _run(apart_from(result, x), result, len(size), mode, align_corners, post)
    if out is not None:
        return write_back(out, result)
    return hand_back(result, x, *(step.array for step in post if isinstance(step, Add | Multiply)))


def _run(x: Any, out: Any, axes: int, mode: Mode, align_corners: bool, post: Any) -> None:
    before, after = three_axes(x.shape[-axes:]), three_axes(out.shape[-axes:])
    real: Any = working_dtype(x.dtype, out.dtype)
    tables = _taps if sum(after) <= _KEPT_TAPS else _taps.__wrapped__
    lower, upper, fractions = tables(before, after, mode, align_corners, real, str(out.device))
    if mode == "nearest" and not post and x.dtype == out.dtype:
        x, out = as_bits(x), as_bits(out)
        kernel = _resampler(x.dtype.type, 0, False, None)
    else:
        x = x.view(np.uint8) if x.dtype == bool else x
        whole: Any = out.dtype.type if out.dtype.kind != "f" else None
        kernel = _resampler(real.type, axes if mode == "linear" else 0, bool(post), whole)
    items = out.size // math.prod(after)
    blocks = ceil_div(ceil_div(items, _BATCH) * math.prod(after), BLOCK)
    steps = lower_steps(post, out, axes, real) if post else (lower, (fractions,))  # not read
    launch(kernel, blocks, x, out, (lower, upper), fractions, items, before, after, *steps)


@functools.lru_cache(64)
def _taps(before: Any, after: Any, mode: Mode, align_corners: bool, real: Any, device: str) -> Any:
    """The three axes' taps, end to end. Uploading them can take as long as using them."""
    taps = [axis_taps(*ends, mode, align_corners, real) for ends in zip(before, after, strict=True)]
    return [upload(np.concatenate(parts)) for parts in zip(*taps, strict=True)]


@functools.cache
def _resampler(real: Any, blended: int, stepped: bool, whole: Any) -> Callable[..., None]:
    """A kernel that blends the last `blended` axes, and rounds to the type `whole`, if any."""
    rounds = whole is not None
    ends = (whole(np.iinfo(whole).min), whole(np.iinfo(whole).max)) if rounds else None

    def resample(
        x: Any, out: Any, taps: Any, fractions: Any, items: int, before: Any, after: Any,
        program: Any, operands: Any,
    ) -> None:  # fmt: skip
        (depth, height, width), area = after, after[0] * after[1] * after[2]
        batch, position = divmod(cuda.blockIdx.x * BLOCK + cuda.threadIdx.x, area)
        line, column = divmod(position, width)
        plane, row = divmod(line, height)
        zs = _tap(taps, fractions, plane, before[1] * before[2])
        ys = _tap(taps, fractions, depth + row, before[2])
        xs = _tap(taps, fractions, depth + height + column, 1)
        volume, end = before[0] * before[1] * before[2], min((batch + 1) * _BATCH, items)
        values = cuda.local.array(_AHEAD, real)
        for start in range(batch * _BATCH, end, _AHEAD):
            for i in range(_AHEAD):
                first = min(start + i, end - 1) * volume
                if blended:
                    values[i] = _sample(real, blended, x, first, zs, ys, xs)
                else:
                    values[i] = load(x, first + zs[0] + ys[0] + xs[0])
            for i in range(_AHEAD):
                item, value = start + i, values[i]
                if stepped and item < end:
                    where = item, plane, row, column
                    values[i] = run_steps(real, value, program, operands, items, where)
                if rounds and item < end:
                    store_rounded(out, item * area + position, values[i], ends)
                elif item < end:
                    store(out, item * area + position, values[i])

    return resample


@device_function
def _tap(taps: Any, fractions: Any, index: int, stride: int) -> tuple[Any, Any, Any]:
    """The offsets of an output's two inputs along an axis, and the second one's share."""
    return np.int64(taps[0][index]) * stride, np.int64(taps[1][index]) * stride, fractions[index]


@device_function
def _sample(real: Any, blended: int, x: Any, first: int, zs: Any, ys: Any, xs: Any) -> Any:
    if blended == 1:
        return _line(real, x, first, xs)
    near = _plane(real, x, first + zs[0], ys, xs)
    if blended == 2 or zs[0] == zs[1]:
        return near
    return _blend(real, near, _plane(real, x, first + zs[1], ys, xs), zs[2])


@device_function
def _blend(real: Any, a: Any, b: Any, fraction: Any) -> Any:
    return cuda.fma(fraction, b, (real(1) - fraction) * a)


@device_function
def _line(real: Any, x: Any, first: int, xs: Any) -> Any:
    return _blend(real, real(load(x, first + xs[0])), real(load(x, first + xs[1])), xs[2])


@device_function
def _plane(real: Any, x: Any, first: int, ys: Any, xs: Any) -> Any:
    return _blend(real, _line(real, x, first + ys[0], xs), _line(real, x, first + ys[1], xs), ys[2])
