"""A stand-in for something of Numba's, so that Numba is imported only when a kernel runs."""

import functools
import importlib
from collections.abc import Callable
from typing import Any


class Deferred:
    """Behaves as `build(jit)` does, where `jit` is the module `_jit`. Builds it on first use."""

    def __init__(self, function: Callable[..., Any], build: Callable[[Any], Any]) -> None:
        self._build = build
        self._built: Any = None
        functools.update_wrapper(self, function)

    @property
    def built(self) -> Any:
        if self._built is None:
            jit = importlib.import_module("asktell_kernels._jit")
            with jit.lock:  # the compiler's own: it builds callees while it holds that
                if self._built is None:
                    self._built = self._build(jit)
        return self._built

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self._built or self.built)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """Numba inlines by a callee's `targetoptions` and `py_func`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.built, name)
