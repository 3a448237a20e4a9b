"""What Numba lacks for one number at a time, in forms that LLVM can vectorise."""

from collections.abc import Callable
from typing import Any, TypeVar

from asktell_kernels._compile import defer, intrinsic
from asktell_kernels._llvm import call

Function = TypeVar("Function", bound=Callable[..., Any])


def scalar(function: Function) -> Function:
    """Compile a helper that LLVM inlines, with arithmetic as written whatever its caller allows.

    Unlike `inline`, it is typed once however many kernels call it, which keeps compilation short.
    """
    return defer(function, forceinline=True, fastmath=False, no_cpython_wrapper=True)


@intrinsic
def muladd(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in the float type of `a`, fused where the processor can."""
    return a(a, a, a), lambda context, builder, signature, args: call(builder, "fmuladd", *args)
