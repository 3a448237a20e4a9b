"""Reading rows into vectors, mostly four columns at a time, which LLVM misses in plain loops."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from asktell_kernels._kmeans.lanes import LANE_BYTES, Lanes, flat_address, repeat
from asktell_kernels._llvm import shuffle


def _tile_pointers(context: Any, builder: Any, signature: Any, args: Any, count: int) -> list[Any]:
    """For args (x, starts, first, column): where each lane's row has `count` numbers."""
    (x, starts), (first, column) = signature.args[:2], args[2:4]
    pointers = []
    for lane in range(LANE_BYTES * 8 // x.dtype.bitwidth):
        place = flat_address(
            context, builder, starts, args[1], builder.add(first, first.type(lane)), 1
        )
        start = builder.extract_element(builder.load(place, align=1), first.type(0))
        pointers.append(
            flat_address(context, builder, x, args[0], builder.add(column, start), count)
        )
    return pointers


@intrinsic
def transpose_quad(typing: Any, x: Any, starts: Any, first: Any, column: Any, tile: Any) -> Any:
    """tile[column + j, r] = x.flat[starts[first + r] + column + j], for j < 4 and every lane r."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        quads = [
            builder.load(pointer, align=1)
            for pointer in _tile_pointers(context, builder, signature, args, 4)
        ]
        count, index = len(quads), args[3].type

        def mix(a: Any, b: Any, picks: tuple[int, ...]) -> Any:
            """In each group of four lanes, take `picks` from a (0 to 3) and b (4 to 7)."""
            groups = range(0, count, 4)
            return shuffle(
                builder, a, b, [g + p % 4 + p // 4 * count for g in groups for p in picks]
            )

        a, b, c, d = (_join(builder, quads[q::4]) for q in range(4))
        for j, picks in ((0, (0, 4, 1, 5)), (2, (2, 6, 3, 7))):
            ab, cd = mix(a, b, picks), mix(c, d, picks)
            for step, halves in enumerate(((0, 1, 4, 5), (2, 3, 6, 7))):
                at = builder.mul(builder.add(args[3], index(j + step)), index(count))
                pointer = flat_address(context, builder, tile, args[4], at, count)
                builder.store(mix(ab, cd, halves), pointer, align=1)

    return types.none(x, starts, types.intp, types.intp, tile), emit


@intrinsic
def gather(typing: Any, x: Any, starts: Any, first: Any, column: Any) -> Any:
    """x.flat[starts[first + r] + column] for every lane r."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = _tile_pointers(context, builder, signature, args, 1)
        return _join(builder, [builder.load(pointer, align=1) for pointer in pointers])

    return Lanes(x.dtype, LANE_BYTES * 8 // x.dtype.bitwidth)(
        x, starts, types.intp, types.intp
    ), emit


@intrinsic
def scatter(typing: Any, x: Any, starts: Any, first: Any, column: Any, values: Any) -> Any:
    """The reverse of `gather`. It reads all the starts before it writes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for lane, pointer in enumerate(_tile_pointers(context, builder, signature, args, 1)):
            builder.store(shuffle(builder, args[4], args[4], [lane]), pointer, align=1)

    return types.none(x, starts, types.intp, types.intp, values), emit


def _join(builder: Any, vectors: list[Any]) -> Any:
    if len(vectors) == 1:
        return vectors[0]
    middle = len(vectors) // 2
    left, right = _join(builder, vectors[:middle]), _join(builder, vectors[middle:])
    return shuffle(builder, left, right, list(range(2 * left.type.count)))


@intrinsic
def add_quad(
    typing: Any, total: Any, slot: Any, row: Any, center: Any, column: Any, sign: Any
) -> Any:
    """total[slot:][:4] += sign * (row[column:][:4] − center[column:][:4]), in float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = flat_address(context, builder, total, args[0], args[1], 4)
        values, anchor = (
            builder.load(flat_address(context, builder, kind, array, args[4], 4), align=1)
            for kind, array in ((row, args[2]), (center, args[3]))
        )
        difference = builder.fsub(builder.fpext(values, anchor.type), anchor)
        step = builder.fmul(difference, repeat(builder, args[5], 4))
        builder.store(builder.fadd(builder.load(target, align=1), step), target, align=1)

    return types.none(total, types.intp, row, center, types.intp, types.float64), emit
