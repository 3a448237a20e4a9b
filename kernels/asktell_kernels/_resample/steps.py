"""The steps that `resample` can run on its result before storing it."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asktell_kernels._arguments import real
from asktell_kernels._arrays import Array, check_broadcast, numbers
from asktell_kernels._device import Device, as_array


@dataclass(frozen=True)
class ScaleShift:
    """value · scale + shift."""

    scale: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True)
class Clip:
    """Keep the value from `low` to `high`. NaN stays NaN."""

    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if not real(self.low, "low") <= real(self.high, "high"):
            raise ValueError(f"low must not exceed high, got {self.low} and {self.high}")


@dataclass(frozen=True)
class Relu(Clip):
    """max(value, 0)."""

    low: float = field(default=0.0, init=False, repr=False)
    high: float = field(default=math.inf, init=False, repr=False)


@dataclass(frozen=True, eq=False)
class Add:
    """Add an array that broadcasts to the result."""

    array: ArrayLike


@dataclass(frozen=True, eq=False)
class Multiply:
    """Multiply by an array that broadcasts to the result."""

    array: ArrayLike


@dataclass(frozen=True)
class Accumulate:
    """Add what `out` held before the call."""


Step = ScaleShift | Clip | Add | Multiply | Accumulate


def checked_steps(
    post: Iterable[Step], shape: tuple[int, ...], has_out: bool, device: Device
) -> tuple[Step, ...]:
    """Check the steps for a result of `shape`, and turn their operands into floats and arrays."""
    if not np.iterable(post):
        raise ValueError(f"post must be a list such as [Clip(0, 1)], not {type(post).__name__}")
    steps: list[Step] = []
    for position, step in enumerate(post):
        name = f"post[{position}]"
        if isinstance(step, Add | Multiply):
            array = numbers(as_array(step.array, device, name), name)
            check_broadcast(array, shape, name)
            step = dataclasses.replace(step, array=array)
        elif isinstance(step, ScaleShift):
            step = ScaleShift(real(step.scale, f"{name}.scale"), real(step.shift, f"{name}.shift"))
        elif isinstance(step, Clip):
            step = Clip(float(step.low), float(step.high))
        elif not isinstance(step, Accumulate):
            raise ValueError(f"{name} must be a step such as Clip(0, 1), not {type(step).__name__}")
        elif not has_out:
            raise ValueError(f"{name} adds to out, but no out was given")
        steps.append(step)
    return tuple(steps)


def bound_to(step: Step, out: Array) -> Step:
    """Give a step's array the shape of `out`, and copy it if writing `out` could change it."""
    if not isinstance(step, Add | Multiply):
        return step
    array = np.array(step.array, copy=np.may_share_memory(step.array, out) or None)
    return dataclasses.replace(step, array=np.broadcast_to(array, out.shape))


def finish(values: Array, steps: Iterable[Step], out: Array, where: tuple[Any, ...]) -> None:
    """Run bound `steps` on a block while it is in the cache, and store it in `out[where]`."""
    with np.errstate(all="ignore"):
        for step in steps:
            match step:
                case ScaleShift(scale, shift):
                    values *= scale
                    values += shift
                case Clip(low=low, high=high):
                    values.clip(low, high, out=values)
                case Add(array):
                    values += np.asarray(array)[where]
                case Multiply(array):
                    values *= np.asarray(array)[where]
                case Accumulate():
                    values += out[where]
        if out.dtype.kind == "f" or values.dtype.kind != "f":
            out[where] = values
        else:
            _store_rounded(values, out[where])


def _store_rounded(values: Array, target: Array) -> None:
    """Round halves to even and saturate; NaN becomes 0."""
    info = np.iinfo(target.dtype)
    np.rint(values, out=values).clip(info.min, info.max, out=values)
    values[np.isnan(values)] = 0
    target[...] = values
    if info.bits == 64:  # the largest value is no float, and the float above it does not convert
        target[values >= float(info.max)] = info.max
