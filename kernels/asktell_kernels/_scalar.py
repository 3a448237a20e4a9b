"""What Numba lacks for one number at a time, in forms that LLVM can vectorise."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

from asktell_kernels._llvm import call

Function = TypeVar("Function", bound=Callable[..., Any])


def scalar(function: Function) -> Function:
    """Compile a helper that LLVM inlines, with arithmetic as written whatever its caller allows.

    Unlike `inline`, it is typed once however many kernels call it, which keeps compilation short.
    """
    options = {"forceinline": True, "fastmath": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


@intrinsic
def muladd(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in the float type of `a`, fused where the processor can."""
    return a(a, a, a), lambda context, builder, signature, args: call(builder, "fmuladd", *args)
