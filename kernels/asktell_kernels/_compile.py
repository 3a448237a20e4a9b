"""The one decorator that turns a loop into a kernel, and the disk cache behind it."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

# Never "nnan" or "ninf": with them LLVM folds isnan() and isinf() to false.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from asktell_kernels\.([\w.]+) import", re.MULTILINE)

log = logging.getLogger("asktell.kernels")


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL and may reorder and fuse float arithmetic."""
    return _compile(function, fastmath=_FAST_MATH)


def exact_kernel(function: Function) -> Function:
    """As `kernel`, with float arithmetic done as written."""
    return _compile(function, fastmath=False)


def inline(function: Function) -> Function:
    """Compile a helper that is pasted into the kernels that call it, so their loops vectorise."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def _compile(function: Function, fastmath: set[str] | bool) -> Function:
    dispatcher = numba.njit(nogil=True, fastmath=fastmath, error_model="numpy")(function)
    if not numba.config.DISABLE_JIT:
        # Numba raises where no folder is writable; the kernel then compiles in every process.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = _open_cache(function)
    return cast(Function, dispatcher)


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


def _open_cache(function: Callable[..., Any]) -> _ForgivingCache:
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("asktell")
    folder = Path(root, _fingerprint(Path(function.__code__.co_filename)))
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return _ForgivingCache(function)
    finally:
        numba.config.CACHE_DIR = previous


@functools.cache
def _fingerprint(source: Path) -> str:
    """Hash a module and all it imports from this package: Numba misses edits to callees."""
    texts: dict[Path, str] = {}
    pending = [source]
    while pending:
        path = pending.pop()
        if path in texts or not path.is_file():
            continue
        texts[path] = path.read_text(encoding="utf-8")
        modules = _IMPORT.findall(texts[path])
        pending += [_PACKAGE / f"{module.replace('.', '/')}.py" for module in modules]
    digest = hashlib.sha256(f"bounds checks: {numba.config.BOUNDSCHECK}".encode())
    for text in sorted(texts.values()):
        digest.update(text.encode())
    return digest.hexdigest()[:16]
