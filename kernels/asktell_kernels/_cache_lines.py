"""Moving memory a cache line at a time, by address."""

from typing import Any

from asktell_kernels._compile import intrinsic

LINE_BYTES = 64


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start loading a line into the cache. This is only a hint: any address is harmless."""
    from llvmlite import ir
    from numba import types

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(args[0], pointer), word(0), word(3), word(1)])

    return types.void(types.intp), emit


@intrinsic
def stream_line(typing: Any, target: Any, source: Any) -> Any:
    """Copy a line past the cache, to a `target` that starts one. Follow the last with `fence`."""
    from llvmlite import ir
    from numba import types

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        line = ir.VectorType(ir.IntType(64), LINE_BYTES // 8).as_pointer()
        value = builder.load(builder.inttoptr(args[1], line), align=1)
        store = builder.store(value, builder.inttoptr(args[0], line), align=LINE_BYTES)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.void(types.intp, types.intp), emit


@intrinsic
def fence(typing: Any) -> Any:
    """Wait until other threads can see what this one has streamed."""
    from numba import types

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit
