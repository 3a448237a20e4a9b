"""The loops over all rows. Each keeps one partial result per *part*, a fixed span of rows.

Every thread calls the same loop and claims parts from `queue` until none is left, so uneven work is
shared out without the GIL, and the results do not depend on which thread took which part.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from asktell_kernels._compile import exact_kernel, kernel
from asktell_kernels._kmeans.lanes import (
    add_to,
    helper,
    if_less,
    load,
    magnitude,
    splat,
    store,
    where_less,
)
from asktell_kernels._kmeans.quads import add_quad, scatter
from asktell_kernels._kmeans.screen import screened_search
from asktell_kernels._kmeans.tiles import (
    BLOCK,
    Scratch,
    fetch_ahead,
    fill_tile,
    four_squared,
    lay_out,
    search,
)
from asktell_kernels._scalar import scalar
from asktell_kernels._threads import claim


class Bounds(NamedTuple):
    """What spares most rows a search: Hamerly's two bounds (2010), kept as their difference."""

    slack: Any  # (rows, to a whole tile) the least by which a second centre is farther
    drift: Any  # (k,) by label, the most slack that the centres' last moves can have cost
    low: Any  # just under 1, and
    high: Any  # just over 1: the factors that outweigh a distance's rounding


class Partials(NamedTuple):
    """Each part's share of a tally."""

    anchors: Any  # (k, width) the centres, in float64
    sums: Any  # (parts, k, width rounded up to 4): the last four slots take the last four columns
    counts: Any  # (parts, k)


@scalar
def _next_part(queue: Any, size: int, total: int) -> Any:
    """The part, its first row and its end. When none is left, the span is empty."""
    part = claim(queue)
    return part, part * size, min(part * size + size, total)


@exact_kernel
def relabel(
    queue: Any,
    size: int,
    scratch: Scratch,
    screen: Any,
    x: Any,
    centers: Any,
    manhattan: bool,
    bounds: Bounds,
    labels: Any,
    changed: Any,
    follow: bool,
    partials: Partials,
) -> None:
    """Search for the rows that are out of slack. With `follow`, `partials` takes the moves."""
    while True:
        part, first, last = _next_part(queue, size, len(x))
        if first >= last:
            return
        for start in range(first, last, BLOCK):
            count = _list_doubtful(start, min(start + BLOCK, last), labels, bounds, scratch)
            if screen is None:
                search(x, count, centers, manhattan, scratch)
            else:
                screened_search(x, count, centers, screen, scratch)
            changed[part] += _record(x, count, scratch, bounds, labels, follow, part, partials)


# In the next two, few loads follow a store whose place depends on data. Where speculative store
# bypass is off, as in many virtual machines, each such load waits for that place.


@helper
def _list_doubtful(start: int, stop: int, labels: Any, bounds: Bounds, scratch: Scratch) -> int:
    slack, drift, low, _ = bounds
    for i in range(np.uintp(start), np.uintp(stop)):
        slack[i] = slack[i] * low - drift[np.uint32(labels[i])]
    count, lanes = 0, scratch.tile.shape[1]
    for first in range(start, stop, 64):
        sure = np.uint64(0)
        for lane in range(0, min(64, stop - first), lanes):
            left = load(slack, first + lane)
            sure |= where_less(splat(0, left), left) << np.uint64(lane)
        doubtful = ~sure & _first_bits(stop - first)
        while doubtful:
            scratch.ids[np.uintp(count)] = first + np.intp(trailing_zeros(doubtful))
            doubtful &= doubtful - np.uint64(1)
            count += 1
    return count


@helper
def _record(
    x: Any,
    count: int,
    scratch: Scratch,
    bounds: Bounds,
    labels: Any,
    follow: bool,
    part: int,
    partials: Partials,
) -> int:
    """Keep what a search found, and return how many rows moved."""
    ids, _, tile, found, near, far = scratch
    slack, _, low, high = bounds
    moved, lanes = 0, tile.shape[1]
    for first in range(0, count, lanes):
        second, least = load(far, first), load(near, first)
        scatter(slack, ids, first, 0, second * splat(low, least) - least * splat(high, least))
    before = near
    for place in range(count):
        before[place] = labels[np.uintp(ids[place])]
    for first in range(0, count, 64):
        moves = np.uint64(0)
        for lane in range(0, 64, lanes):
            step = magnitude(load(found, first + lane) - load(before, first + lane))
            moves |= where_less(splat(0, step), step) << np.uint64(lane)
        moves &= _first_bits(count - first)
        while moves:
            at = np.uintp(first) + trailing_zeros(moves)
            moves &= moves - np.uint64(1)
            i, old, new = np.uintp(ids[at]), np.int32(before[at]), np.int32(found[at])
            labels[i] = new
            moved += 1
            if follow:
                _add_row(x[i], old, -1.0, part, partials)
                _add_row(x[i], new, 1.0, part, partials)
    return moved


@scalar
def _first_bits(count: int) -> Any:
    return ~np.uint64(0) >> np.uint64(max(64 - count, 0))


@scalar
def _add_row(row: Any, label: Any, sign: float, part: int, partials: Partials) -> None:
    j, width = np.uint32(label), len(row)
    partials.counts[part, j] += int(sign)
    total, anchor = partials.sums[part, j], partials.anchors[j]
    if width >= 4:
        for quad in range((width + 3) // 4):
            add_quad(total, 4 * quad, row, anchor, min(4 * quad, width - 4), sign)
    else:
        for column in range(width):
            total[column] += sign * (row[column] - anchor[column])


@exact_kernel
def add_rows(queue: Any, size: int, x: Any, labels: Any, partials: Partials) -> None:
    while True:
        part, first, last = _next_part(queue, size, len(x))
        if first >= last:
            return
        for i in range(np.uintp(first), np.uintp(last)):
            _add_row(x[i], labels[i], 1.0, part, partials)


@exact_kernel
def widen_boxes(
    queue: Any, size: int, x: Any, labels: Any, mins: Any, maxs: Any, counts: Any
) -> None:
    while True:
        part, first, last = _next_part(queue, size, len(x))
        if first >= last:
            return
        for i in range(np.uintp(first), np.uintp(last)):
            j = np.uint32(labels[i])
            counts[part, j] += 1
            for column in range(x.shape[1]):
                mins[part, j, column] = min(mins[part, j, column], x[i, column])
                maxs[part, j, column] = max(maxs[part, j, column], x[i, column])


@kernel
def measure(
    queue: Any, size: int, x: Any, labels: Any, centers: Any, distances: Any, totals: Any
) -> None:
    while True:
        part, first, last = _next_part(queue, size, len(x))
        if first >= last:
            return
        for i in range(np.uintp(first), np.uintp(last)):
            j, distance = np.uint32(labels[i]), 0.0
            for column in range(x.shape[1]):
                difference = x[i, column] - centers[j, column]
                distance += difference * difference
            distances[i] = distance
            totals[part, j] += distance


@scalar
def _list_all(start: int, last: int, ids: Any) -> int:
    count = min(BLOCK, last - start)
    for place in range(count):
        ids[place] = start + place
    return count


@exact_kernel
def try_centers(
    queue: Any,
    size: int,
    scratch: Scratch,
    x: Any,
    candidates: Any,
    keep: bool,
    distances: Any,
    totals: Any,
) -> None:
    """Total, by lane, the distances as each candidate would lower them.

    With `keep`, the only candidate does. `distances` has zeros to the end of its last tile.
    """
    starts, tile, lanes = scratch.starts, scratch.tile, scratch.tile.shape[1]
    while True:
        part, first, last = _next_part(queue, size, len(x))
        if first >= last:
            return
        sums = totals[part]
        for start in range(first, last, BLOCK):
            for t in range(lay_out(_list_all(start, last, scratch.ids), scratch)):
                fill_tile(x, starts, t * lanes, tile)
                for line in range(x.shape[1] * x.itemsize // 64 + 1):
                    fetch_ahead(x, starts, t * lanes, line)
                old = load(distances, start + t * lanes)
                for group in range(len(candidates) // 4):
                    a, b, c, d = four_squared(tile, candidates, 4 * group)
                    add_to(sums, 4 * group, if_less(a, old, a, old))
                    add_to(sums, 4 * group + 1, if_less(b, old, b, old))
                    add_to(sums, 4 * group + 2, if_less(c, old, c, old))
                    add_to(sums, 4 * group + 3, if_less(d, old, d, old))
                    if keep:
                        store(distances, start + t * lanes, if_less(a, old, a, old))


@exact_kernel
def utilities(queue: Any, size: int, scratch: Scratch, x: Any, centers: Any, totals: Any) -> None:
    while True:
        part, first, last = _next_part(queue, size, len(x))
        if first >= last:
            return
        for start in range(first, last, BLOCK):
            count = _list_all(start, last, scratch.ids)
            search(x, count, centers, np.bool_(False), scratch)
            for place in range(count):
                near, far = np.float64(scratch.near[place]), np.float64(scratch.far[place])
                totals[part, np.int32(scratch.labels[place])] += far * far - near * near
