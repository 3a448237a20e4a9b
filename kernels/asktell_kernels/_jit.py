"""Numba's side of `_compile`: its dispatchers, and the disk cache behind them."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock as lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload, typeof_impl
from platformdirs import user_cache_dir

from asktell_kernels._deferred import Deferred

__all__ = ["dispatcher", "intrinsic", "lock", "overload"]

_CHECKSUM_BYTES = hashlib.sha256().digest_size

log = logging.getLogger("asktell.kernels")


@typeof_impl.register(Deferred)
def _type_of_deferred(deferred: Deferred, context: Any) -> Any:
    """So that a kernel can call one as it would call what it stands for."""
    built = deferred.built
    cpu_target.typing_context.refresh()  # building may have declared an intrinsic or an overload
    return cpu_target.typing_context.resolve_value_type(built)


def dispatcher(function: Callable[..., Any], sources: str | None = None, **options: Any) -> Any:
    """`function`, compiled on its first call. Given a hash of its `sources`, it is cached."""
    compiled = numba.njit(error_model="numpy", **options)(function)
    if sources and not numba.config.DISABLE_JIT:
        # Numba raises where no folder is writable; the kernel then compiles in every process.
        with contextlib.suppress(RuntimeError):
            compiled._cache = _open_cache(function, sources)
    return compiled


class _FileForEachSignature(IndexDataCacheFile):
    """Cache files that are named after what they hold, and begin with its checksum.

    Numba's own are numbered through an index, and after a failed write or a race between two
    processes that index can point at another signature's code.
    """

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        stored_key, compiled = pickle.loads(payload)
        return compiled if stored_key == key else None

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((key, data))
        with self._open_for_write(self._path(key)) as file:
            file.write(hashlib.sha256(payload).digest() + payload)

    def _path(self, key: Any) -> Path:
        name = hashlib.sha256(f"{numba.__version__} {key}".encode()).hexdigest()[:16]
        return Path(self._index_path).with_suffix(f".{name}.nbc")


class _ForgivingCache(FunctionCache):
    """A cache in which a damaged file or a full disk costs a compilation, not an exception."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # No source stamp: the folder is named after the sources.
        self._cache_file = _FileForEachSignature(self.cache_path, self._impl.filename_base, None)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):  # whatever is wrong with the file, compiling mends it
            if (compiled := super().load_overload(sig, target_context)) is not None:
                return compiled
        _announce_compilation()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _announce_compilation() -> None:
    log.info("Compiling kernels for this machine. They are cached, so later starts are quick.")


def _open_cache(function: Callable[..., Any], sources: str) -> _ForgivingCache:
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("asktell")
    folder = Path(root, sources + ("-checked" if numba.config.BOUNDSCHECK else ""))
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return _ForgivingCache(function)
    finally:
        numba.config.CACHE_DIR = previous
