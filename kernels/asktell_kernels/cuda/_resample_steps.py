"""Resampling's post steps, as a short program that each thread runs on its values."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from asktell_kernels._resample.forward import three_axes
from asktell_kernels._resample.steps import Accumulate, Add, Clip, Multiply, ScaleShift, Step
from asktell_kernels.cuda._arrays import apart_from, on_gpu
from asktell_kernels.cuda._backend import device_function, upload

_ADD, _MULTIPLY, _AT_LEAST, _AT_MOST = range(4)
_HEAD = 4  # a line of the program: its operation and three strides, then an offset for each item


def lower_steps(post: tuple[Step, ...], out: Any, axes: int, real: np.dtype[Any]) -> Any:
    """The program, and for each of its lines an array that broadcasts to `out`."""
    with np.errstate(over="ignore"):
        lines = [line for step in post for line in _lines(step, out, real)]
    dtype = np.result_type(real, *(array.dtype for _, array in lines))
    program = [np.append(code, _addressing(array.shape, out.shape, axes)) for code, array in lines]
    return upload(np.array(program)), tuple(on_gpu(array, dtype) for _, array in lines)


def _lines(step: Step, out: Any, real: np.dtype[Any]) -> Iterator[tuple[int, Any]]:
    match step:
        case ScaleShift(scale, shift):
            yield _MULTIPLY, np.array([scale], real)
            yield _ADD, np.array([shift], real)
        case Clip(low=low, high=high):
            yield _AT_LEAST, np.array([low], real)
            yield _AT_MOST, np.array([high], real)
        case Add(array):
            yield _ADD, apart_from(out, array)
        case Multiply(array):
            yield _MULTIPLY, apart_from(out, array)
        case Accumulate():
            yield _ADD, out  # a thread reads only the values that it is about to write


def _addressing(own: tuple[int, ...], shape: tuple[int, ...], axes: int) -> np.ndarray:
    """How to read a C-contiguous array as if it had `shape`: strides, then offsets by item."""
    own = (1,) * (len(shape) - len(own)) + own
    strides = tuple(math.prod(own[i + 1 :]) if own[i] > 1 else 0 for i in range(len(own)))
    offsets = np.zeros(1, np.int64)
    for length, stride in zip(shape[:-axes], strides, strict=False):
        offsets = np.add.outer(offsets, np.arange(length) * stride).ravel()
    return np.append(three_axes(strides[-axes:]), offsets)


@device_function
def run_steps(real: Any, value: Any, program: Any, operands: Any, items: int, where: Any) -> Any:
    item, plane, row, column = where
    for step in range(len(operands)):
        line = step * (_HEAD + items)
        within = plane * program[line + 1] + row * program[line + 2] + column * program[line + 3]
        code, operand = program[line], operands[step][program[line + _HEAD + item] + within]
        if code == _ADD:
            value = real(value + operand)
        elif code == _MULTIPLY:
            value = real(value * operand)
        elif value < operand if code == _AT_LEAST else value > operand:
            value = real(operand)
    return value


@device_function
def store_rounded(out: Any, index: int, value: Any, ends: Any) -> None:
    """Round halves to even and saturate at the type's `ends`; NaN becomes 0."""
    if math.isnan(value):
        out[index] = 0
    elif value <= ends[0]:
        out[index] = ends[0]
    elif value >= ends[1]:
        out[index] = ends[1]
    elif value >= 2.0**63:  # whole already, and too large for round()
        out[index] = value
    else:
        out[index] = round(value)
