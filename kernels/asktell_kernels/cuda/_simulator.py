"""The backend for Numba's simulator. Its docstrings say what both backends do."""

import operator
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cuda import jit
from numba.cuda.simulator.kernel import _get_kernel_context

# A simulated thread is a real one, so blocks are small; tiny inputs then span several of them.
BLOCK = 4
WARP = 2

_lock = threading.Lock()
_shared: dict[tuple[Any, ...], np.ndarray] = {}
_exchanged: list[Any] = [None] * BLOCK


class _OnGpu(np.ndarray):
    """An array that passes for one on the GPU."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.__array_interface__


class _Library:
    """NumPy in CuPy's place: the arrays that its functions return are on the GPU."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            result = getattr(np, name)(*arguments, **keywords)
            return result.view(_OnGpu) if isinstance(result, np.ndarray) else result

        return call


class _RunningKernel:
    """`numba.cuda` inside a kernel. The simulator's own swap of it races across modules."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_get_kernel_context(), name)


xp: Any = _Library()
cuda: Any = _RunningKernel()


def launch(kernel: Callable[..., None], blocks: int, *arguments: Any) -> None:
    """Queue `blocks` blocks of BLOCK threads. A C-contiguous array arrives as a flat pointer.

    The other arguments are ints, and tuples of ints or of arrays.
    """
    if blocks:
        jit(kernel)[blocks, BLOCK](*_pointers(arguments))


def _pointers(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return np.asarray(argument).ravel()
    return tuple(map(_pointers, argument)) if isinstance(argument, tuple) else argument


def view(array: Any, name: str) -> Any:
    """An `xp` view of any library's array on the GPU, once the stream that it names is done."""
    return array


def upload(array: np.ndarray) -> Any:
    """Copy a host array to the GPU, C-contiguous."""
    return np.array(array, order="C").view(_OnGpu)


def download(array: Any) -> np.ndarray:
    """Copy a GPU array to the host."""
    return np.array(array)


def resident_blocks() -> int:
    """How many blocks run at once, for a kernel whose blocks loop over the work."""
    return 2


def free_bytes() -> int:
    """How much more can be allocated on the GPU."""
    return 2**30


def release() -> None:
    """Return to the driver the memory that freed arrays have left in the pool."""


def device_function(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it."""
    return function


def shared_array(size: int, dtype: Any) -> Any:
    """A pointer to shared memory, aligned for `load4`. Each call site has its own."""
    caller = sys._getframe(1)
    return _shared.setdefault((caller.f_code, caller.f_lineno, size, dtype), np.empty(size, dtype))


def advance(pointer: Any, index: int) -> Any:
    """A pointer to `pointer[index]`."""
    return pointer[index:]


def load(pointer: Any, index: int) -> Any:
    """`pointer[index]`, with a float16 widened to float32."""
    value = pointer[index]
    return np.float32(value) if value.dtype == np.float16 else value


def store(pointer: Any, index: int, value: Any) -> None:
    """`pointer[index] = value`, for float16 too."""
    pointer[index] = value


def load4(pointer: Any, index: int) -> tuple[Any, ...]:
    """Four values of a shared array in one access; `index` is a multiple of four."""
    return tuple(pointer[index + i] for i in range(4))


def store4(pointer: Any, index: int, values: tuple[Any, ...]) -> None:
    """The reverse of `load4`."""
    pointer[index : index + 4] = values


def prefetch(pointer: Any, index: int) -> None:
    """Start loading `pointer[index]` into the L2 cache."""
    assert 0 <= index < len(pointer)


def exchange(value: Any, distance: int) -> Any:
    """The `value` of thread `threadIdx.x ^ distance`. The whole block must call it."""
    _exchanged[cuda.threadIdx.x] = value
    cuda.syncthreads()
    other = _exchanged[cuda.threadIdx.x ^ distance]
    cuda.syncthreads()
    return other


def shuffle(value: Any, distance: int) -> Any:
    """`exchange` within a warp, which takes no shared memory."""
    assert distance < WARP
    return exchange(value, distance)


def _atomic(combine: Callable[[Any, Any], Any]) -> Callable[[Any, int, Any], None]:
    def update(pointer: Any, index: int, value: Any) -> None:
        with _lock:
            pointer[index] = combine(pointer[index], value)

    return update


atomic_add, atomic_min, atomic_max = _atomic(operator.add), _atomic(min), _atomic(max)
