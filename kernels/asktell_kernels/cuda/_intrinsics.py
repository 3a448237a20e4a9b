"""The instructions that kernels use on a real GPU. `_simulator.py` says what each does."""

from typing import Any

import cupy
from llvmlite import ir
from numba import cuda
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic
from numba.cuda.np.numpy_support import carray

BLOCK = 256
WARP = 32
QUAD = 4

_SHARED_SPACE = 3
_WHOLE_WARP = 0xFFFFFFFF

device_function = cuda.jit(device=True, forceinline=True)


@intrinsic
def shared_array(typing: Any, size: Any, dtype: Any) -> Any:
    if not isinstance(size, types.IntegerLiteral):
        return None  # Numba then asks again, with the constant's value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.get_data_type(dtype.dtype)
        layout = ir.ArrayType(element, size.literal_value)
        memory = cgutils.add_global_variable(builder.module, layout, "shared", _SHARED_SPACE)
        memory.linkage, memory.align = "internal", 32
        memory.initializer = ir.Constant(layout, ir.Undefined)
        generic = builder.addrspacecast(memory, layout.as_pointer())
        return builder.bitcast(generic, element.as_pointer())

    return types.CPointer(dtype.dtype)(size, dtype), generate


@intrinsic
def load(typing: Any, pointer: Any, index: Any) -> Any:
    half = pointer.dtype == types.float16

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(builder.gep(arguments[0], [arguments[1]]))
        return _convert(builder, value, ir.FloatType(), "f32.f16", "=f,h") if half else value

    return (types.float32 if half else pointer.dtype)(pointer, types.int64), generate


@intrinsic
def store(typing: Any, pointer: Any, index: Any, value: Any) -> Any:
    half = pointer.dtype == types.float16

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, offset, stored = arguments
        if half:
            stored = _convert(builder, stored, ir.IntType(16), "rn.f16.f32", "=h,f")
        builder.store(stored, builder.gep(address, [offset]))

    return types.void(pointer, types.int64, types.float32 if half else pointer.dtype), generate


def _convert(builder: Any, value: Any, to: Any, formats: str, registers: str) -> Any:
    """One `cvt` instruction. Numba's own float16 casts would compile and link a C++ header."""
    function = ir.FunctionType(to, [value.type])
    return builder.asm(function, f"cvt.{formats} $0, $1;", registers, [value], side_effect=False)


@intrinsic
def to_half(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        half = _convert(builder, arguments[0], ir.IntType(16), "rn.f16.f32", "=h,f")
        return _convert(builder, half, ir.FloatType(), "f32.f16", "=f,h")

    return types.float32(types.float32), generate


@intrinsic
def pack_halves(typing: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halves = [_convert(builder, x, ir.IntType(16), "rn.f16.f32", "=h,f") for x in arguments]
        function = ir.FunctionType(ir.IntType(32), [half.type for half in halves])
        return builder.asm(function, "mov.b32 $0, {$1, $2};", "=r,h,h", halves, side_effect=False)

    return types.uint32(types.float32, types.float32), generate


@intrinsic
def add_products(typing: Any, sums: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, a, b = (cgutils.unpack_tuple(builder, each) for each in arguments)
        if int(cupy.cuda.Device().compute_capability) >= 80:
            totals = _mma(builder, "k16", "{$8, $9, $10, $11}, {$12, $13}", totals, [*a, *b])
        else:  # 7.5 takes only 8 columns at once
            totals = _mma(builder, "k8", "{$8, $9}, {$10}", totals, [*a[:2], b[0]])
            totals = _mma(builder, "k8", "{$8, $9}, {$10}", totals, [*a[2:], b[1]])
        return context.make_tuple(builder, signature.return_type, totals)

    four = types.UniTuple(types.float32, 4)
    return four(four, types.UniTuple(types.uint32, 4), types.UniTuple(types.uint32, 2)), generate


def _mma(builder: Any, depth: str, operands: str, sums: Any, words: Any) -> list[Any]:
    code = f"mma.sync.aligned.m16n8{depth}.row.col.f32.f16.f16.f32"
    code += " {$0, $1, $2, $3}, " + operands + ", {$4, $5, $6, $7};"
    values, registers = [*sums, *words], "=f,=f,=f,=f,f,f,f,f" + ",r" * len(words)
    function = ir.FunctionType(ir.LiteralStructType([ir.FloatType()] * 4), [v.type for v in values])
    found = builder.asm(function, code, registers, values, side_effect=True)
    return [builder.extract_value(found, i) for i in range(4)]


@intrinsic
def load4(typing: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(pointer.dtype), 4)
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), vector.as_pointer())
        loaded = builder.load(address, align=16)
        values = [builder.extract_element(loaded, ir.IntType(32)(i)) for i in range(4)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(pointer.dtype, 4)(pointer, types.int64), generate


@intrinsic
def store4(typing: Any, pointer: Any, index: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(pointer.dtype), 4)
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), vector.as_pointer())
        stored = ir.Constant(vector, ir.Undefined)
        for i, value in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            stored = builder.insert_element(stored, value, ir.IntType(32)(i))
        builder.store(stored, address, align=16)

    return types.void(pointer, types.int64, types.UniTuple(pointer.dtype, 4)), generate


@intrinsic
def prefetch(typing: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.ptrtoint(builder.gep(arguments[0], [arguments[1]]), ir.IntType(64))
        function = ir.FunctionType(ir.VoidType(), [address.type])
        builder.asm(function, "prefetch.L2 [$0];", "l", [address], side_effect=True)

    return types.void(pointer, types.int64), generate


@device_function
def shuffle(value: Any, distance: int) -> Any:
    return cuda.shfl_xor_sync(_WHOLE_WARP, value, distance)


@device_function
def exchange(value: Any, distance: int) -> Any:
    if distance < WARP:
        return shuffle(value, distance)
    values = shared_array(BLOCK, type(value))
    values[cuda.threadIdx.x] = value
    cuda.syncthreads()
    other = values[cuda.threadIdx.x ^ distance]
    cuda.syncthreads()
    return other


@device_function
def atomic_add(pointer: Any, index: int, value: Any) -> None:
    cuda.atomic.add(carray(advance(pointer, index), 1), 0, value)


@device_function
def atomic_min(pointer: Any, index: int, value: Any) -> None:
    cuda.atomic.min(carray(advance(pointer, index), 1), 0, value)


@device_function
def atomic_max(pointer: Any, index: int, value: Any) -> None:
    cuda.atomic.max(carray(advance(pointer, index), 1), 0, value)


@intrinsic
def advance(typing: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), generate
