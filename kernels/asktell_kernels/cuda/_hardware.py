"""The backend for a real GPU. `_simulator.py` says what each function does."""

import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from numba import cuda

from asktell_kernels.cuda._build import RESIDENT, load_kernel
from asktell_kernels.cuda._intrinsics import (
    BLOCK,
    WARP,
    atomic_add,
    atomic_max,
    atomic_min,
    device_function,
    exchange,
    load,
    load4,
    prefetch,
    shared_array,
    shuffle,
    store,
)

__all__ = [
    *(
        "BLOCK",
        "WARP",
        "atomic_add",
        "atomic_max",
        "atomic_min",
        "cuda",
        "device_function",
        "exchange",
    ),
    *("load", "load4", "prefetch", "shared_array", "shuffle", "store"),
]

xp = cupy


def launch(kernel: Callable[..., None], blocks: int, *arguments: Any) -> None:
    if blocks:
        flat: list[Any] = []
        kinds = _flatten(arguments, flat)
        load_kernel(kernel, kinds, cupy.cuda.runtime.getDevice())((blocks,), (BLOCK,), tuple(flat))


def _flatten(arguments: tuple[Any, ...], flat: list[Any]) -> tuple[Any, ...]:
    """List the parameters of the compiled kernel in `flat`, and return the arguments' kinds."""
    kinds: list[Any] = []
    for argument in arguments:
        if isinstance(argument, tuple):
            kinds.append(_flatten(argument, flat))
        else:
            kinds.append(None if isinstance(argument, int) else argument.dtype.char)
            flat.append(argument)
    return tuple(kinds)


def view(array: Any, name: str) -> Any:
    array = cupy.asarray(array)
    if array.device.id != (current := cupy.cuda.runtime.getDevice()):
        raise ValueError(f"{name} is on GPU {array.device.id}, but GPU {current} is current")
    return array


def upload(array: np.ndarray) -> Any:
    # cupy.asarray would first copy it all to page-locked memory, which costs more than it saves.
    copy = cupy.empty(array.shape, array.dtype)
    copy.set(np.asarray(array, order="C"))
    return copy


def download(array: Any) -> np.ndarray:
    return array.get()


@functools.cache
def resident_blocks() -> int:
    return RESIDENT * cupy.cuda.Device().attributes["MultiProcessorCount"]


def free_bytes() -> int:
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    limit = pool.get_limit()  # CUPY_GPU_MEMORY_LIMIT, or 0
    return min(free, limit - pool.used_bytes()) if limit else free
