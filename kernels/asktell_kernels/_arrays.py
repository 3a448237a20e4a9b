"""Argument checks, and the few array layouts that kernels are compiled for."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike, NDArray

from asktell_kernels._arguments import integer

Array = NDArray[Any]

_HUGE_PAGE = 1 << 21


def numbers(values: Array, name: str) -> Array:
    """Return `values` if they are booleans, integers or floats of at most 64 bits."""
    if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
        raise ValueError(f"{name} must hold real numbers of at most 64 bits, not {values.dtype}")
    return values


def floats(values: Array, name: str) -> Array:
    """Return floats as they are, and other numbers as float64."""
    return values if numbers(values, name).dtype.kind == "f" else values.astype(np.float64)


def check_broadcast(values: Array, shape: tuple[int, ...], name: str) -> None:
    pairs = zip(reversed(values.shape), reversed(shape), strict=False)
    if values.ndim > len(shape) or any(have not in (1, want) for have, want in pairs):
        raise ValueError(f"{name} has shape {values.shape}, which does not broadcast to {shape}")


def checked_axis(axis: int, values: Array) -> int:
    return normalize_axis_index(integer(axis, "axis"), values.ndim)


def around_axis(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    """The sizes before, along and after an axis."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def as_input(values: ArrayLike, dtype: DTypeLike) -> Array:
    """A contiguous, read-only array, copied only if it must be.

    Numba compiles a kernel again for each layout, and for read-only arrays; this makes it one.
    """
    array = np.asarray(values, dtype, order="C")
    array = array.view() if array.flags.aligned else array.copy()
    array.flags.writeable = False
    return array


def new_result(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """As `np.empty`, but a large array starts on a huge page, which spares it page faults."""
    size = math.prod(shape) * dtype.itemsize
    if size < 4 * _HUGE_PAGE:
        return np.empty(shape, dtype)
    memory = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    start = -memory.ctypes.data % _HUGE_PAGE
    return memory[start : start + size].view(dtype).reshape(shape)


def native(dtype: np.dtype) -> np.dtype:
    """The same type in this machine's byte order."""
    return dtype.newbyteorder("=")


def as_bits(values: Array) -> Array:
    """View numbers as unsigned integers, so that one copying kernel serves all of a width."""
    return values.view(f"u{values.itemsize}")


class Block(NamedTuple):
    """Elements `start` to `stop` of an array in C order, which `array[where]` also selects."""

    where: tuple[int | slice, ...]
    start: int
    stop: int


def blocks(shape: tuple[int, ...], size: int) -> Iterator[Block]:
    """Cut an array that is not empty into blocks of at most `size` elements.

    NumPy can then move each between a cached buffer and an array of any strides and type.
    """
    axis = next(i for i in range(len(shape)) if math.prod(shape[i + 1 :]) <= size)
    _, length, inner = around_axis(shape, axis)
    step = size // inner
    for slab, leading in enumerate(itertools.product(*map(range, shape[:axis]))):
        for first in range(0, length, step):
            last = min(first + step, length)
            start, stop = (slab * length + first) * inner, (slab * length + last) * inner
            yield Block((*leading, slice(first, last)), start, stop)
