"""The backend for Numba's simulator. Its docstrings say what both backends do."""

import operator
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cuda import jit
from numba.cuda.simulator.kernel import _get_kernel_context

# A simulated thread is a real one, so blocks are small; tiny inputs then span several of them.
BLOCK = 4
WARP = 2
QUAD = 1  # neighbouring threads that share a row in `add_products`; a warp has 2 QUAD of these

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
        # A GPU overflows in silence.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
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


def pin(array: np.ndarray) -> Callable[[], None]:
    """Lock a host array's pages, so that a `Channel` copies it at the speed of the bus.

    Returns the function that unlocks them.
    """
    return lambda: None


class Channel:
    """A queue of copies between C-contiguous arrays, which runs beside the queue of kernels."""

    def send(self, source: np.ndarray, target: Any) -> None:
        """Queue a copy to the GPU."""
        target[...] = source

    def fetch(self, source: Any, target: np.ndarray) -> None:
        """Queue a copy to the host."""
        target[...] = source

    def before_kernels(self) -> None:
        """Make the kernels launched from now on wait for the copies queued so far."""

    def after_kernels(self) -> None:
        """Make the copies queued from now on wait for the kernels launched so far."""

    def finish(self) -> None:
        """Wait for the copies."""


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
    """Four values of an aligned array in one access; `index` is a multiple of four."""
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


def to_half(value: Any) -> Any:
    """A float32, rounded to the nearest float16."""
    return np.float32(np.float16(value))


def pack_halves(first: Any, second: Any) -> Any:
    """Two float32 values as float16, in one uint32."""
    return np.array([to_half(first), to_half(second)], np.float16).view(np.uint32)[0]


def add_products(sums: Any, left: Any, right: Any) -> tuple[Any, ...]:
    """A warp's matrix product on the tensor cores. The whole block must call it.

    There are three matrices of 2 QUAD rows and 4 QUAD columns: upper, lower and right. Thread
    QUAD i + j of the warp gives the j-th four values of each one's row i, as two results of
    `pack_halves`; in `left`, upper and lower take turns. To its four `sums` are added the dot
    products of the upper row i, then of the lower, with the right rows 2 j and 2 j + 1.
    """
    other = exchange(right, 1)
    rights = (other, right) if cuda.threadIdx.x % WARP else (right, other)
    words = np.array([(left[::2], left[1::2]), rights], np.uint32)
    a, b = words.view(np.float16).astype(np.float32)
    return tuple(np.array(sums, np.float32) + (a @ b.T).ravel())


def _atomic(combine: Callable[[Any, Any], Any]) -> Callable[[Any, int, Any], None]:
    def update(pointer: Any, index: int, value: Any) -> None:
        with _lock:
            pointer[index] = combine(pointer[index], value)

    return update


atomic_add, atomic_min, atomic_max = _atomic(operator.add), _atomic(min), _atomic(max)
