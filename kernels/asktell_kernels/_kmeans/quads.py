"""Moves of four neighbouring columns at a time, which LLVM does not find in plain loops."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from asktell_kernels._kmeans.lanes import LANE_BYTES, address, shuffle


@intrinsic
def transpose_quad(typing: Any, x: Any, ids: Any, first: Any, column: Any, tile: Any) -> Any:
    """tile[column + j, r] = x[ids[first + r], column + j], for j < 4 and every lane r."""
    count = LANE_BYTES * 8 // x.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = args[2].type

        def quad(lane: int) -> Any:
            at = [builder.add(args[2], index(lane))]
            pointer = address(context, builder, ids, args[1], at, 1)
            row = builder.extract_element(builder.load(pointer, align=1), index(0))
            return builder.load(address(context, builder, x, args[0], [row, args[3]], 4), align=1)

        def mix(a: Any, b: Any, picks: tuple[int, ...]) -> Any:
            """In each group of four lanes, take `picks` from a (0 to 3) and b (4 to 7)."""
            groups = range(0, count, 4)
            return shuffle(
                builder, a, b, [g + p % 4 + p // 4 * count for g in groups for p in picks]
            )

        a, b, c, d = (_join(builder, [quad(r) for r in range(q, count, 4)]) for q in range(4))
        for j, picks in ((0, (0, 4, 1, 5)), (2, (2, 6, 3, 7))):
            ab, cd = mix(a, b, picks), mix(c, d, picks)
            for step, halves in enumerate(((0, 1, 4, 5), (2, 3, 6, 7))):
                at = [builder.add(args[3], index(j + step)), index(0)]
                pointer = address(context, builder, tile, args[4], at, count)
                builder.store(mix(ab, cd, halves), pointer, align=1)

    return types.none(x, ids, types.intp, types.intp, tile), emit


def _join(builder: Any, vectors: list[Any]) -> Any:
    if len(vectors) == 1:
        return vectors[0]
    middle = len(vectors) // 2
    left, right = _join(builder, vectors[:middle]), _join(builder, vectors[middle:])
    return shuffle(builder, left, right, list(range(2 * left.type.count)))


@intrinsic
def add_quad(
    typing: Any, sums: Any, slot: Any, x: Any, i: Any, centers: Any, j: Any, column: Any
) -> Any:
    """sums[j, slot:][:4] += x[i, column:][:4] − centers[j, column:][:4], in float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = address(context, builder, sums, args[0], [args[5], args[1]], 4)
        row = builder.load(address(context, builder, x, args[2], [args[3], args[6]], 4), align=1)
        center = address(context, builder, centers, args[4], [args[5], args[6]], 4)
        if x.dtype != types.float64:
            row = builder.fpext(row, ir.VectorType(ir.DoubleType(), 4))
        difference = builder.fsub(row, builder.load(center, align=1))
        builder.store(builder.fadd(builder.load(total, align=1), difference), total, align=1)

    index = types.intp
    return types.none(sums, index, x, index, centers, index, index), emit
