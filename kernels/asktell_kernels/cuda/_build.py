"""Compiling a kernel for the current GPU, and the disk cache behind it.

CuPy launches the machine code: numba-cuda's own launcher takes as long as a short kernel, and its
cache misses edits to callees.
"""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numba_cuda
import numpy as np
from cuda.core import Program, ProgramOptions
from numba.cuda import compile_ptx, types
from platformdirs import user_cache_dir

from asktell_kernels.cuda._intrinsics import BLOCK

RESIDENT = 2  # blocks on a multiprocessor at least, which leaves a thread 128 registers
_DIGEST_BYTES = 32

# numba-cuda 0.30 cannot compile anything without this alias, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)


@functools.cache
def load_kernel(kernel: Callable[..., None], kinds: tuple[Any, ...], device: int) -> Any:
    """A kind is a pointer's dtype character, None for an int, or a tuple of kinds."""
    capability = cupy.cuda.Device(device).compute_capability
    constants = [cell.cell_contents for cell in kernel.__closure__ or ()]
    key = (kernel.__module__, kernel.__qualname__, constants, kinds, capability)
    path = _cache_folder() / hashlib.sha256(repr(key).encode()).hexdigest()
    code = _read(path)
    if code is None:
        code = _compile(kernel, kinds, capability)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(code).digest() + code)
    module = cupy.cuda.Module()
    module.load(code)
    return module.get_function(_entry_name(kernel))


def _read(path: Path) -> bytes | None:
    """Cached code, unless it is missing, damaged or still being written."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def _compile(kernel: Callable[..., None], kinds: tuple[Any, ...], capability: str) -> bytes:
    signature, version = tuple(map(_numba_type, kinds)), divmod(int(capability), 10)
    ptx, _ = compile_ptx(kernel, signature, cc=version, launch_bounds=(BLOCK, RESIDENT))
    (mangled,) = re.findall(r"\.entry (\w+)", ptx)
    ptx = ptx.replace(mangled, _entry_name(kernel))
    # The driver could assemble this too, but not if the toolkit is newer than it.
    return bytes(Program(ptx, "ptx", ProgramOptions(arch=f"sm_{capability}")).compile("cubin").code)


def _entry_name(kernel: Callable[..., None]) -> str:
    return f"asktell_{kernel.__name__}"


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, tuple):
        return types.BaseTuple.from_types([_numba_type(part) for part in kind])
    return types.int64 if kind is None else types.CPointer(getattr(types, np.dtype(kind).name))


@functools.cache
def _cache_folder() -> Path:
    digest = hashlib.sha256(numba_cuda.__version__.encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("asktell")
    return Path(root, f"cuda-{digest.hexdigest()[:16]}")
