"""The backend for a real GPU. `_simulator.py` says what each function does."""

import functools
from collections.abc import Callable
from typing import Any

import cupy
import cupyx
import numpy as np
from numba import cuda

from asktell_kernels._threads import run_spans
from asktell_kernels.cuda._build import RESIDENT, load_kernel
from asktell_kernels.cuda._intrinsics import (
    BLOCK,
    QUAD,
    WARP,
    add_products,
    advance,
    atomic_add,
    atomic_max,
    atomic_min,
    device_function,
    exchange,
    load,
    load4,
    pack_halves,
    prefetch,
    shared_array,
    shuffle,
    store,
    store4,
    to_half,
)

__all__ = [
    "BLOCK", "QUAD", "WARP", "add_products", "advance", "atomic_add", "atomic_max", "atomic_min",
    "cuda", "device_function", "exchange", "load", "load4", "pack_halves", "prefetch",
    "shared_array", "shuffle", "store", "store4", "to_half",
]  # fmt: skip

_STAGE_BYTES = 1 << 22
_STAGING_THREADS = 8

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
    array, copy = np.asarray(array, order="C"), cupy.empty(array.shape, array.dtype)
    if array.nbytes < 2 * _STAGE_BYTES:
        copy.set(array)
    else:
        _upload_staged(array.reshape(-1).view(np.uint8), copy.data)
    return copy


def _upload_staged(source: np.ndarray, target: Any) -> None:
    """The driver stages pageable memory on one thread, which cannot keep the bus busy."""
    stream = cupy.cuda.get_current_stream()

    def send(start: int, stop: int) -> None:
        with cupy.cuda.Device(target.device_id):
            stage = cupyx.empty_pinned(_STAGE_BYTES, np.uint8)
            for first in range(start, stop, _STAGE_BYTES):
                size = min(_STAGE_BYTES, stop - first)
                stage[:size] = source[first : first + size]
                (target + first).copy_from_host_async(stage.ctypes.data, size, stream)
                stream.synchronize()

    run_spans(send, source.size, max(_STAGE_BYTES, source.size // _STAGING_THREADS + 1))


def download(array: Any) -> np.ndarray:
    return array.get()


def pin(array: np.ndarray) -> Callable[[], None]:
    runtime = cupy.cuda.runtime
    try:
        runtime.hostRegister(array.ctypes.data, array.nbytes, 0)
    except runtime.CUDARuntimeError:  # locked by its owner, or a read-only file: copies still work
        return lambda: None
    return lambda: runtime.hostUnregister(array.ctypes.data)


class Channel:
    def __init__(self) -> None:
        self._stream = cupy.cuda.Stream(non_blocking=True)

    def send(self, source: np.ndarray, target: Any) -> None:
        target.data.copy_from_host_async(source.ctypes.data, source.nbytes, self._stream)

    def fetch(self, source: Any, target: np.ndarray) -> None:
        source.data.copy_to_host_async(target.ctypes.data, target.nbytes, self._stream)

    def before_kernels(self) -> None:
        cupy.cuda.get_current_stream().wait_event(self._stream.record())

    def after_kernels(self) -> None:
        self._stream.wait_event(cupy.cuda.get_current_stream().record())

    def finish(self) -> None:
        self._stream.synchronize()


@functools.cache
def resident_blocks() -> int:
    return RESIDENT * cupy.cuda.Device().attributes["MultiProcessorCount"]


def free_bytes() -> int:
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    limit = pool.get_limit()  # CUPY_GPU_MEMORY_LIMIT, or 0
    return min(free, limit - pool.used_bytes()) if limit else free


def release() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
