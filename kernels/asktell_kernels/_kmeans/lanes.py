"""Explicit vectors for Numba: a `Lanes` value holds one number for each row of a tile.

LLVM splits a vector into the registers that the processor has, so one source serves AVX-512, AVX2
and NEON. Only its length differs: four of them, and their operands, must fit in the registers.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from asktell_kernels._llvm import call, shuffle

_FEATURES = numba.config.CPU_FEATURES
FEATURES = (get_host_cpu_features() if _FEATURES is None else _FEATURES).split(",")
LANE_BYTES = 256 if "+avx512bw" in FEATURES else 64

# For a loop that only kernels call. Unlike `scalar`, it is not inlined, and keeps its registers.
# It counts no references, as threads would fight over the counts: so no callee may return an array.
helper = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)

_I16, _I32 = ir.IntType(16), ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: Any, allocate: Callable[..., Any] = np.zeros) -> Any:
    """An array that starts on a cache line: a vector that straddles two loads at half speed."""
    memory = allocate(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory.data, -memory.ctypes.data % 64)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _operator(operation: Any, instruction: str) -> None:
    """Give two float vectors an arithmetic operator."""
    type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda context, builder, signature, args: getattr(builder, instruction)(*args)
    )


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
_operator(operator.truediv, "fdiv")


def _emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: emit(builder, *args)


def repeat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return shuffle(builder, one, one, [0] * count)


def flat_address(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    """A pointer to `count` numbers of a C-contiguous array, from the flat `index` on."""
    view = context.make_array(kind)(context, builder, array)
    if numba.config.BOUNDSCHECK:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, view.nitems)
    first = builder.gep(view.data, [index], inbounds=True)
    return builder.bitcast(first, ir.VectorType(first.type.pointee, count).as_pointer())


def _lanes_at(context: Any, builder: Any, kind: Any, args: Any, count: int) -> Any:
    """For args (array, index): a pointer to a matrix's row, or into a vector."""
    index = builder.mul(args[1], args[1].type(count if kind.ndim == 2 else 1))
    return flat_address(context, builder, kind, args[0], index, count)


@intrinsic
def item_bytes(typing: Any, array: Any) -> Any:
    """`array.itemsize`, as a constant that loops can be unrolled by."""
    return types.intp(array), _emitting(lambda *_: cgutils.intp_t(array.dtype.bitwidth // 8))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """A row of a float matrix that is one tile wide, or a vector's numbers from `index` on."""
    lanes = Lanes(array.dtype, LANE_BYTES * 8 // array.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_lanes_at(context, builder, array, args, lanes.count), align=1)

    return lanes(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _lanes_at(context, builder, array, args, lanes.count), align=1)

    return types.none(array, types.intp, lanes), emit


@intrinsic
def add_to(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index] += lanes`, for a float64 matrix."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _lanes_at(context, builder, array, args, lanes.count)
        values = builder.fpext(args[2], pointer.type.pointee)
        builder.store(builder.fadd(builder.load(pointer, align=1), values), pointer, align=1)

    return types.none(array, types.intp, lanes), emit


@intrinsic
def splat(typing: Any, value: Any, like: Any) -> Any:
    """`value` in every lane of a vector of the same type as `like`."""
    return like(like.dtype, like), _emitting(lambda b, value, _: repeat(b, value, like.count))


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return a(a, a, a), _emitting(lambda builder, *args: call(builder, "fmuladd", *args))


@intrinsic
def magnitude(typing: Any, a: Any) -> Any:
    return a(a), _emitting(lambda builder, a: call(builder, "fabs", a))


@intrinsic
def root(typing: Any, a: Any) -> Any:
    return a(a), _emitting(lambda builder, a: call(builder, "sqrt", a))


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b. With (a, b, a, b) this is one minimum instruction."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return a(a, a, a, a), _emitting(emit)


@intrinsic
def where_less(typing: Any, a: Any, b: Any) -> Any:
    """One bit for each lane, the first lane's lowest: set where a < b."""

    def emit(builder: Any, *args: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(a.count))
        return builder.zext(mask, ir.IntType(64))

    return types.uint64(a, a), _emitting(emit)


@intrinsic
def pick(typing: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`, for whole numbers held as floats."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picked, places = args[1], builder.fptosi(args[1], ir.VectorType(_I32, indices.count))
        for lane in map(_I32, range(indices.count)):
            place = builder.zext(builder.extract_element(places, lane), cgutils.intp_t)
            value = builder.load(flat_address(context, builder, array, args[0], place, 1), align=1)
            picked = builder.insert_element(picked, builder.extract_element(value, _I32(0)), lane)
        return picked

    return indices(array, indices), emit


@intrinsic
def pack(typing: Any, low: Any, high: Any) -> Any:
    """Round two float vectors to int16, side by side in int32 lanes."""
    words = ir.VectorType(_I32, low.count)

    def emit(builder: Any, *halves: Any) -> Any:
        low, high = (builder.fptosi(call(builder, "rint", half), words) for half in halves)
        low = builder.and_(low, repeat(builder, _I32(0xFFFF), words.count))
        return builder.or_(low, builder.shl(high, repeat(builder, _I32(16), words.count)))

    return Lanes(types.int32, low.count)(low, low), _emitting(emit)


@intrinsic
def add_products(typing: Any, total: Any, pairs: Any, row: Any, pair: Any) -> Any:
    """total + pairs[row] · pair, for packed int16 pairs: x86's pmaddwd, twice the work of a fma."""
    count = total.count

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def unpack(words: Any) -> Any:
            halves = builder.bitcast(words, ir.VectorType(_I16, 2 * count))
            return builder.sext(halves, ir.VectorType(_I32, 2 * count))

        left = unpack(builder.load(_lanes_at(context, builder, pairs, args[1:], count), align=1))
        products = builder.mul(left, unpack(repeat(builder, args[3], count)))
        even, odd = (
            shuffle(builder, products, products, list(range(first, 2 * count, 2)))
            for first in (0, 1)
        )
        return builder.add(args[0], builder.add(even, odd))

    return total(total, pairs, types.intp, types.int32), emit


@intrinsic
def to_floats(typing: Any, integers: Any, like: Any) -> Any:
    return like(integers, like), _emitting(lambda builder, a, like: builder.sitofp(a, like.type))
