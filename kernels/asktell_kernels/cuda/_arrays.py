"""Moving arguments to the GPU, and results back to where the arguments were."""

from typing import Any

import numpy as np

from asktell_kernels._arrays import native
from asktell_kernels._device import is_on_gpu
from asktell_kernels.cuda._backend import download, upload, view, xp

__all__ = ["view"]


def on_gpu(array: Any, dtype: Any = None) -> Any:
    """`array` on the GPU, C-contiguous and of `dtype`; the array itself if it is all that."""
    if not is_on_gpu(array):
        array = upload(array.astype(native(array.dtype), copy=False))
    return array.astype(dtype or array.dtype, order="C", copy=False)


def apart_from(written: Any, array: Any, dtype: Any = None) -> Any:
    """`on_gpu(array, dtype)`, copied if a kernel that changes `written` could change it too."""
    array = on_gpu(array, dtype)
    return array.copy() if xp.may_share_memory(array, written) else array


def hand_back(result: Any, *arguments: Any) -> Any:
    """Leave a result on the GPU if an argument was there."""
    return result if any(map(is_on_gpu, arguments)) else download(result)


def write_back(out: Any, result: Any) -> Any:
    """Finish work done in place on `result = on_gpu(out)`."""
    if not is_on_gpu(out):
        np.copyto(out, download(result), casting="unsafe")
    elif result is not out:
        xp.copyto(out, result, casting="unsafe")
    return out


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def power_of_two(count: int) -> int:
    """The least power of two that is at least `count`."""
    return 1 << max(count - 1, 0).bit_length()
