"""The decorators that turn loops into kernels. None imports Numba until a kernel is called."""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from asktell_kernels._deferred import Deferred

Function = TypeVar("Function", bound=Callable[..., Any])

# Never "nnan" or "ninf": with them LLVM folds isnan() and isinf() to false.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from asktell_kernels\.([\w.]+) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL and may reorder and fuse float arithmetic."""
    return _compile(function, fastmath=_FAST_MATH)


def exact_kernel(function: Function) -> Function:
    """As `kernel`, with float arithmetic done as written."""
    return _compile(function, fastmath=False)


def inline(function: Function) -> Function:
    """Compile a helper that is pasted into the kernels that call it, so their loops vectorise."""
    return defer(function, inline="always")


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Numba's `intrinsic`: a piece of a kernel that is written in LLVM's own terms."""
    return Deferred(definition, lambda jit: jit.intrinsic(definition))


def by_type(choose: Callable[[Any], Callable[[Any], Any]]) -> Any:
    """A `scalar` of one argument, whose code `choose` gives for that argument's Numba type."""

    def build(jit: Any) -> Any:
        def declared(x: Any) -> Any:
            raise NotImplementedError(f"only a kernel can call {choose.__name__}")

        jit.overload(declared, jit_options={"forceinline": True, "fastmath": False})(choose)
        return declared

    return Deferred(choose, build)


def _compile(function: Function, fastmath: set[str] | bool) -> Function:
    # Hashed now: by the first call, an upgrade may have replaced the files.
    sources = _fingerprint(Path(function.__code__.co_filename))
    return defer(function, sources=sources, nogil=True, fastmath=fastmath)


def defer(function: Function, **options: Any) -> Function:
    """`function` as Numba compiles it with these options."""
    return cast(Function, Deferred(function, lambda jit: jit.dispatcher(function, **options)))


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
    digest = hashlib.sha256()
    for text in sorted(texts.values()):
        digest.update(text.encode())
    return digest.hexdigest()[:16]
