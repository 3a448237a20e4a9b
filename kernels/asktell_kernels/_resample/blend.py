"""Linear blends: of two numbers, and of a whole row by its taps."""

from typing import Any

import numpy as np

from asktell_kernels._compile import inline, intrinsic
from asktell_kernels._llvm import address, call, shuffle
from asktell_kernels._scalar import muladd, scalar

_LANES = 8


@scalar
def blend(a: Any, b: Any, fraction: Any) -> Any:
    return muladd(fraction, b, (type(fraction)(1) - fraction) * a)


@inline
def stretch(line: Any, out: Any, lower: Any, upper: Any, fraction: Any) -> None:
    """out[i] = blend(line[lower[i]], line[upper[i]], fraction[i])."""
    i = 0
    while i + _LANES <= len(lower) and lower[i + _LANES - 1] + 1 < len(line):
        _blend_lanes(line, out, lower, upper, fraction, i)
        i += _LANES
    for j in range(np.uintp(i), np.uintp(len(lower))):
        out[j] = blend(line[lower[j]], line[upper[j]], fraction[j])


@intrinsic
def _blend_lanes(
    typing: Any, line: Any, out: Any, lower: Any, upper: Any, fraction: Any, i: Any
) -> Any:
    """One vector of `stretch`. Neighbours load as a pair, which halves the scattered loads."""
    from llvmlite import ir
    from numba import types

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def at(argument: int, index: Any, count: int) -> Any:
            return address(
                context, builder, signature.args[argument], args[argument], [index], count
            )

        first = args[5]
        pairs = []
        for lane in range(_LANES):
            tap = builder.load(at(2, builder.add(first, first.type(lane)), 1), align=4)
            index = builder.zext(builder.bitcast(tap, ir.IntType(32)), first.type)
            pairs.append(builder.load(at(0, index, 2), align=1))
        a, b = _unzip(builder, pairs)
        lowers, uppers, share = (builder.load(at(n, first, _LANES), align=1) for n in (2, 3, 4))
        b = builder.select(builder.icmp_unsigned("==", lowers, uppers), a, b)
        rest = builder.fmul(builder.fsub(a.type([1.0] * _LANES), share), a)
        builder.store(call(builder, "fmuladd", share, b, rest), at(1, first, _LANES), align=1)

    return types.void(line, out, lower, upper, fraction, types.intp), emit


def _unzip(builder: Any, pairs: list[Any]) -> tuple[Any, Any]:
    """From vectors of two, a vector of their firsts and one of their seconds."""
    while len(pairs) > 2:
        joined = list(range(2 * pairs[0].type.count))
        pairs = [
            shuffle(builder, a, b, joined) for a, b in zip(pairs[::2], pairs[1::2], strict=True)
        ]
    left, right = pairs
    firsts, seconds = (shuffle(builder, left, right, list(range(k, 2 * _LANES, 2))) for k in (0, 1))
    return firsts, seconds
