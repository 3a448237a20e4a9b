"""Resampling on the CPU. Every array is taken as (batch, depth, height, width)."""

import itertools
from typing import Any

import numpy as np

from asktell_kernels._arrays import Array, as_bits, as_input, blocks
from asktell_kernels._compile import exact_kernel
from asktell_kernels._resample.blend import blend, stretch
from asktell_kernels._resample.steps import Step, bound_to, finish
from asktell_kernels._resample.taps import Mode, Taps, axis_taps
from asktell_kernels._scalar import scalar
from asktell_kernels._threads import run_spans

TILE = 1 << 14  # columns whose taps stay in the cache
_BLOCK = 1 << 16  # elements that stay in the cache while the post steps run
_DIRECT_BLOCK = 1 << 19  # elements of a job that needs no buffer
_KEPT = 1 << 18  # elements of a plane that is worth keeping for the next one


def three_axes(size: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (3 - len(size)) + size


def run(
    x: Array, out: Array, axes: int, mode: Mode, align_corners: bool, post: tuple[Step, ...]
) -> None:
    """Resize the last `axes` axes of `x` into `out`, computing in the type of `x`."""
    before, after = three_axes(x.shape[-axes:]), three_axes(out.shape[-axes:])
    real = np.float32 if x.dtype == np.float32 else np.float64
    zs, ys = (axis_taps(before[i], after[i], mode, align_corners, real) for i in range(2))
    source = as_input(x, x.dtype).reshape(-1, *before)
    steps = [bound_to(step, out) for step in post]
    direct = not post and out.dtype == x.dtype and out.flags.c_contiguous and out.flags.aligned
    width, lined = after[2], out[None]  # the extra axis gives a lone row an index too
    tile = min(width, TILE)
    groups = blocks(lined.shape[:-1], (_DIRECT_BLOCK if direct else _BLOCK) // tile)
    jobs = list(itertools.product(range(0, width, tile), groups))

    def work(start: int, stop: int) -> None:
        for left, same_columns in itertools.groupby(jobs[start:stop], lambda job: job[0]):
            columns = slice(left, left + tile)
            xs = axis_taps(before[2], width, mode, align_corners, real, columns)
            for _, (rows, first, last) in same_columns:
                if direct:
                    _fill(source, out.reshape(-1, width)[first:last], first, left, zs, ys, xs, mode)
                    continue
                block = np.empty((last - first, len(xs.lower)), x.dtype)
                _fill(source, block, first, 0, zs, ys, xs, mode)
                where = (*rows[1:], ..., columns)
                finish(block.reshape(out[where].shape), steps, out, where)

    run_spans(work, len(jobs), 1)


def _fill(
    x: Array, out: Array, first: int, left: int, zs: Taps, ys: Taps, xs: Taps, mode: Mode
) -> None:
    """Compute output rows `first` onwards into `out`, from its column `left`."""
    if mode == "nearest":
        _copy_nearest(as_bits(x), as_bits(out), first, left, zs.lower, ys.lower, xs.lower)
    elif x.shape[1:3] == (1, 1) == (len(zs.lower), len(ys.lower)):
        _blend_lines(x.reshape(len(x), -1)[first:], out, left, *xs)
    else:
        planes_repeat = x.shape[1] < 2 * len(zs.lower) and x.shape[1] * len(zs.lower) > 1
        keep = x.shape[2] if planes_repeat and x.shape[2] * len(xs.lower) <= _KEPT else 2
        _blend_rows(x, out, first, left, zs, ys, xs, 1 << (keep - 1).bit_length())


@exact_kernel
def _blend_lines(x: Any, out: Any, left: int, lower: Any, upper: Any, fraction: Any) -> None:
    for row in range(len(out)):
        stretch(x[row], out[row][left:], lower, upper, fraction)


@exact_kernel
def _blend_rows(
    x: Any, out: Any, first: int, left: int, zs: Any, ys: Any, xs: Any, keep: int
) -> None:
    """Stretch each input row once, and blend up to four stretched rows with whole vectors.

    `keep` stretched rows, a power of two, are held for each of two neighbouring planes.
    """
    depth, height, width = len(zs.lower), len(ys.lower), len(xs.lower)
    lower, upper, fraction = xs
    lines = x.reshape(-1, x.shape[3])
    kept, names = np.empty((2 * keep, width), x.dtype), np.empty(2 * keep, np.int64)
    names[:] = -1
    slots, left = np.empty(4, np.uint64), max(left, 0)
    item, z, y = first // (depth * height), first // height % depth, first % height
    for row in range(len(out)):
        corners = 2 if zs.lower[z] == zs.upper[z] else 4
        for corner in range(corners):
            plane = np.int64(zs.upper[z] if corner & 2 else zs.lower[z])
            line = np.int64(ys.upper[y] if corner & 1 else ys.lower[y])
            name = (item * x.shape[1] + plane) * x.shape[2] + line
            slots[corner] = slot = (line & (keep - 1)) * 2 + (plane & 1)
            if names[slot] != name:
                names[slot] = name
                stretch(lines[name], kept[slot], lower, upper, fraction)
        a, b, down, deep = slots[0], slots[1], ys.fraction[y], zs.fraction[z]
        if corners == 2:
            for i in range(width):
                out[row, left + i] = blend(kept[a, i], kept[b, i], down)
        else:
            c, d = slots[2], slots[3]
            for i in range(width):
                near, far = (
                    blend(kept[a, i], kept[b, i], down),
                    blend(kept[c, i], kept[d, i], down),
                )
                out[row, left + i] = blend(near, far, deep)
        item, z, y = _next_row(item, z, y, depth, height)


@scalar
def _next_row(item: Any, z: Any, y: Any, depth: Any, height: Any) -> Any:
    if y + 1 < height:
        return item, z, y + 1
    return (item, z + 1, 0) if z + 1 < depth else (item + 1, 0, 0)


@exact_kernel
def _copy_nearest(x: Any, out: Any, first: int, left: int, zs: Any, ys: Any, xs: Any) -> None:
    depth, height, left = len(zs), len(ys), max(left, 0)
    item, z, y = first // (depth * height), first // height % depth, first % height
    for row in range(len(out)):
        line = x[item, zs[z], ys[y]]
        for i in range(len(xs)):
            out[row, left + i] = line[xs[i]]
        item, z, y = _next_row(item, z, y, depth, height)
