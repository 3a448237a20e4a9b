"""The hand-over from the public functions to the GPU. CUDA loads only when it is asked for."""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any, Literal

import numpy as np

Device = Literal["cpu", "cuda"]


def as_array(value: Any, device: Device, name: str) -> np.ndarray:
    """View an argument as an array, where it lies and without a copy.

    One on the GPU becomes a CuPy array, which has NumPy's attributes and methods, so one set of
    argument checks serves both devices.
    """
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")
    if not is_on_gpu(value):
        return np.asarray(value)
    if device == "cpu":
        raise ValueError(f"{name} is on the GPU: pass device='cuda', or copy it to the host")
    return gpu("arrays").view(value, name)


def as_output(value: Any, device: Device, name: str) -> np.ndarray:
    """As `as_array`, for an argument that is written in place."""
    if is_on_gpu(value):
        writable = not value.__cuda_array_interface__["data"][1]
    else:
        writable = isinstance(value, np.ndarray) and value.flags.writeable
    if not writable:
        raise ValueError(f"{name} must be a writable array")
    return as_array(value, device, name)


def is_on_gpu(value: Any) -> bool:
    return hasattr(value, "__cuda_array_interface__")


@functools.cache
def gpu(family: str) -> ModuleType:
    """The module of `asktell_kernels.cuda` that mirrors a family, such as "softmax"."""
    if problem := gpu_problem():
        raise RuntimeError(f"device 'cuda' cannot be used: {problem}")
    return importlib.import_module(f"asktell_kernels.cuda._{family}")


@functools.cache
def gpu_problem() -> str | None:
    """Why no GPU can be used, or None if one can."""
    import numba

    if numba.config.ENABLE_CUDASIM:
        return None
    for module, package in (("numba_cuda", "numba-cuda"), ("cupy", "CuPy")):
        if importlib.util.find_spec(module) is None:
            return f"{package} is not installed (install asktell with its `cuda` extra)"
    try:
        capability = int(importlib.import_module("cupy").cuda.Device().compute_capability)
        importlib.import_module("numba.cuda.cudadrv.nvvm").NVVM()
    except Exception as error:  # the driver, the loader and the compiler each have their own
        return f"no working NVIDIA GPU was found ({' '.join(str(error).split())})"
    if capability < 75:
        return f"the GPU has compute capability {capability / 10}, and CUDA 13 needs 7.5"
    return None
