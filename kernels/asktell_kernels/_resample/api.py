"""Resize the last one to three axes of an array, and carry a gradient back through that."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asktell_kernels._arguments import integer
from asktell_kernels._arrays import Array, floats, native, new_result, numbers
from asktell_kernels._device import Device, as_array, as_output, gpu
from asktell_kernels._half import narrowed, widened
from asktell_kernels._resample import backward, forward
from asktell_kernels._resample.steps import Step, checked_steps
from asktell_kernels._resample.taps import Mode

_LONGEST_AXIS = 2**31 - 1


def resample(
    x: ArrayLike,
    size: Sequence[int] | int,
    mode: Mode = "linear",
    *,
    align_corners: bool = False,
    post: Iterable[Step] = (),
    out: Array | None = None,
    device: Device = "cpu",
) -> Array:
    """Resize the last `len(size)` axes of `x` to `size`; the axes before them are a batch.

    This is PyTorch's `interpolate` with its linear modes or `nearest-exact`. The `post` steps run
    in order on the result, which has the type of `out`, or else of `x`. Integers are rounded and
    saturate.
    """
    x = numbers(as_array(x, device, "x"), "x")
    size = _checked_size(size, mode, x, "x")
    shape = x.shape[: -len(size)] + size
    if out is not None:
        out = numbers(as_output(out, device, "out"), "out")
        if out.shape != shape:
            raise ValueError(f"out must have shape {shape}, not {out.shape}")
    post = checked_steps(post, shape, out is not None, device)
    result = native(x.dtype if out is None else out.dtype)
    copies = mode == "nearest" and not post and native(x.dtype) == result
    if result.kind == "b" and not copies:
        raise ValueError("booleans can only be copied: mode 'nearest', no post steps, x boolean")
    if device == "cuda":
        return gpu("resample").resample(x, size, mode, bool(align_corners), post, out)
    if out is None:
        out = new_result(shape, result)
    if out.size:
        dtype = result if copies else working_dtype(x.dtype, result)
        x = x.astype(dtype, copy=np.may_share_memory(x, out))
        forward.run(x, out, len(size), mode, align_corners, post)
    return out


def resample_backward(
    grad: ArrayLike,
    size: Sequence[int] | int,
    mode: Mode = "linear",
    *,
    align_corners: bool = False,
    device: Device = "cpu",
) -> Array:
    """Turn a gradient by `resample`'s output into one by its input, whose last axes are `size`."""
    grad = floats(as_array(grad, device, "grad"), "grad")
    size = _checked_size(size, mode, grad, "grad")
    if device == "cuda":
        return gpu("resample").resample_backward(grad, size, mode, bool(align_corners))
    values = widened(grad)
    out = new_result(grad.shape[: -len(size)] + size, values.dtype)
    if out.size:
        backward.run(values, out, len(size), mode, align_corners)
    return narrowed(out, grad.dtype)


def working_dtype(source: np.dtype, result: np.dtype) -> np.dtype:
    """float32 where it holds every value of both types, else float64."""
    return np.promote_types(np.promote_types(source, np.float32), result)


def _checked_size(size: Sequence[int] | int, mode: str, array: Array, name: str) -> tuple[int, ...]:
    if mode not in ("linear", "nearest"):
        raise ValueError(f"mode must be 'linear' or 'nearest', not {mode!r}")
    given: Any = size if np.iterable(size) else [size]
    lengths = tuple(integer(length, "size") for length in given)
    if not 1 <= len(lengths) <= 3:
        raise ValueError(f"size must have 1 to 3 lengths, got {len(lengths)}")
    if array.ndim < len(lengths):
        raise ValueError(f"size has {len(lengths)} lengths, but {name} has shape {array.shape}")
    for label, axes in (
        ("size", lengths),
        (f"the resized axes of {name}", array.shape[-len(lengths) :]),
    ):
        if not 1 <= min(axes) <= max(axes) <= _LONGEST_AXIS:
            raise ValueError(f"{label} must be from 1 to {_LONGEST_AXIS} long, got {axes}")
    return lengths
