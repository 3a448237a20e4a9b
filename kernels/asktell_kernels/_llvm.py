"""Helpers for intrinsics, the small pieces of kernels that are written in LLVM's own terms.

They run only while a kernel compiles, and import the compiler then.
"""

from typing import Any


def call(builder: Any, name: str, *args: Any) -> Any:
    """Call one of LLVM's float functions, on numbers or on vectors of them."""
    from llvmlite import ir
    from numba.core import cgutils

    kind = args[0].type
    if isinstance(kind, ir.VectorType):
        suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    else:
        suffix = kind.intrinsic_name
    declaration = ir.FunctionType(kind, [kind] * len(args))
    function = cgutils.get_or_insert_function(builder.module, declaration, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    """The lanes `picks` of the vectors `a` and `b` laid end to end."""
    from llvmlite import ir

    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(picks))(picks))


def address(context: Any, builder: Any, kind: Any, array: Any, at: list[Any], count: int) -> Any:
    """A pointer to `count` numbers of a C-contiguous array, from the element `at` on."""
    from llvmlite import ir
    from numba.core import cgutils, config

    view = context.make_array(kind)(context, builder, array)
    shape = cgutils.unpack_tuple(builder, view.shape)
    if config.BOUNDSCHECK:
        last = builder.add(at[-1], at[-1].type(count - 1))
        for index, length in zip([*at, last], [*shape, shape[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, index, length)
    first = cgutils.get_item_pointer(context, builder, kind, view, at)
    return builder.bitcast(first, ir.VectorType(first.type.pointee, count).as_pointer())
