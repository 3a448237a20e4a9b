"""The loops over all rows. Each keeps one partial result per *part*, a fixed span of rows.

Every thread calls the same loop and claims parts from `queue` until none is left, so uneven work is
shared out without the GIL, and the results do not depend on which thread took which part.
"""

from typing import Any, NamedTuple

import numpy as np

from asktell_kernels._compile import exact_kernel, kernel
from asktell_kernels._kmeans.lanes import add_to, if_less, load, store
from asktell_kernels._kmeans.quads import add_quad
from asktell_kernels._kmeans.screen import screened_search
from asktell_kernels._kmeans.tiles import FAR, LABEL, NEAR, fill_tile, four_distances, search
from asktell_kernels._scalar import scalar
from asktell_kernels._threads import claim

BLOCK = 1024  # rows that are searched and then tallied while they are in the cache


class Scratch(NamedTuple):
    """One thread's working memory."""

    ids: Any  # (BLOCK + lanes,) the rows to search
    tile: Any  # (width, lanes)
    pairs: Any  # (⌈width / 2⌉, lanes) int32
    scores: Any  # (centres, lanes)
    found: Any  # (3, BLOCK / lanes, lanes)


@scalar
def _span(part: int, size: int, total: int) -> Any:
    return part * size, min(part * size + size, total)


@scalar
def _pad(ids: Any, count: int, lanes: int) -> int:
    """Repeat the last id to the end of its tile, and return the number of tiles."""
    tiles = (count + lanes - 1) // lanes
    for place in range(count, tiles * lanes):
        ids[place] = ids[count - 1]
    return tiles


@scalar
def _list_all(ids: Any, start: int, stop: int, lanes: int) -> int:
    for place in range(stop - start):
        ids[place] = start + place
    return _pad(ids, stop - start, lanes)


@exact_kernel
def assign(
    queue: Any,
    size: int,
    scratch: Scratch,
    x: Any,
    labels: Any,
    slack: Any,
    drift: Any,
    centers: Any,
    screen: Any,
    anchors: Any,
    sums: Any,
    boxes: Any,
    counts: Any,
    changed: Any,
) -> None:
    """Label the rows, and tally them into `sums` about `anchors`, or else into `boxes`.

    A row's slack is a lower bound on how much farther its second centre is than its own (Hamerly,
    2010, with his two bounds as one). It keeps its label unsearched until `drift` has used that up.
    """
    ids, tile, pairs, scores, found = scratch
    while True:
        part = claim(queue)
        if part >= len(changed):
            return
        first, last = _span(part, size, len(x))
        for start in range(first, last, BLOCK):
            stop = min(start + BLOCK, last)
            count = _list_doubtful(labels[start:stop], slack[start:stop], drift, start, ids)
            tiles = _pad(ids, count, tile.shape[1])
            if screen is None:
                search(x, ids, tiles, centers, boxes is not None, tile, found)
            else:
                screened_search(x, ids, tiles, centers, screen, tile, pairs, scores, found)
            changed[part] += _record(found, ids, count, x.shape[1], labels, slack)
            if sums is not None:
                _add_rows(x[start:stop], labels[start:stop], anchors, sums[part], counts[part])
            if boxes is not None:
                _widen_boxes(x[start:stop], labels[start:stop], boxes[part], counts[part])


@exact_kernel
def _list_doubtful(labels: Any, slack: Any, drift: Any, start: int, ids: Any) -> int:
    shrink = slack.dtype.type(1 - 2 * np.finfo(slack.dtype).eps)  # so that rounding is downward
    count = np.uintp(0)
    for i in range(len(labels)):
        left = slack[i] * shrink - drift[np.uint32(labels[i])]
        slack[i], ids[count] = left, start + i
        count += np.uintp(not left > 0)
    return np.intp(count)


@exact_kernel
def _record(found: Any, ids: Any, count: int, width: int, labels: Any, slack: Any) -> int:
    """Keep what a search found, and return how many labels changed."""
    margin = (width + 8) * np.finfo(slack.dtype).eps  # more than the rounding of two distances
    low, high = slack.dtype.type(1 - margin), slack.dtype.type(1 + margin)
    flat = found.reshape(3, BLOCK)
    changed = 0
    for place in range(count):
        i, label = np.uintp(ids[place]), np.int32(flat[LABEL, place])
        changed += label != labels[i]
        labels[i], slack[i] = label, flat[FAR, place] * low - flat[NEAR, place] * high
    return changed


@exact_kernel
def _add_rows(x: Any, labels: Any, anchors: Any, sums: Any, counts: Any) -> None:
    """The last four slots of `sums` take the last four columns, which may repeat earlier ones."""
    width = x.shape[1]
    for i in range(len(x)):
        j = np.uint32(labels[i])
        counts[j] += 1
        if width >= 4:
            for quad in range((width - 1) // 4):
                add_quad(sums, 4 * quad, x, i, anchors, j, 4 * quad)
            add_quad(sums, sums.shape[1] - 4, x, i, anchors, j, width - 4)
        else:
            for column in range(width):
                sums[j, column] += x[i, column] - anchors[j, column]


@exact_kernel
def _widen_boxes(x: Any, labels: Any, boxes: Any, counts: Any) -> None:
    for i in range(len(x)):
        j = np.uint32(labels[i])
        counts[j] += 1
        for column in range(x.shape[1]):
            boxes[0, j, column] = min(boxes[0, j, column], x[i, column])
            boxes[1, j, column] = max(boxes[1, j, column], x[i, column])


@kernel
def measure(
    queue: Any, size: int, x: Any, labels: Any, centers: Any, distances: Any, totals: Any
) -> None:
    while True:
        part = claim(queue)
        if part >= len(totals):
            return
        first, last = _span(part, size, len(x))
        for i in range(np.uintp(first), np.uintp(last)):
            j, distance = np.uint32(labels[i]), 0.0
            for column in range(x.shape[1]):
                distance += (x[i, column] - centers[j, column]) ** 2
            distances[i] = distance
            totals[part, j] += distance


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
    """Total the distances as each candidate would lower them; with `keep`, the only one does.

    `distances` has one row for each tile, and zeros past the last row of `x`.
    """
    ids, tile = scratch.ids, scratch.tile
    lanes = tile.shape[1]
    sums = np.empty((len(candidates), lanes))
    while True:
        part = claim(queue)
        if part >= len(totals):
            return
        first, last = _span(part, size, len(x))
        sums[:] = 0
        for start in range(first, last, BLOCK):
            for t in range(_list_all(ids, start, min(start + BLOCK, last), lanes)):
                fill_tile(x, ids, t * lanes, tile)
                old = load(distances, start // lanes + t)
                for group in range(len(candidates) // 4):
                    four = four_distances(tile, candidates, 4 * group, False)
                    for j in range(4):
                        add_to(sums, 4 * group + j, if_less(four[j], old, four[j], old))
                    if keep:
                        store(distances, start // lanes + t, if_less(four[0], old, four[0], old))
        for j in range(len(candidates)):
            for lane in range(lanes):
                totals[part, j] += sums[j, lane]


@exact_kernel
def utilities(queue: Any, size: int, scratch: Scratch, x: Any, centers: Any, totals: Any) -> None:
    ids, tile, found = scratch.ids, scratch.tile, scratch.found
    flat = found.reshape(3, BLOCK)
    while True:
        part = claim(queue)
        if part >= len(totals):
            return
        first, last = _span(part, size, len(x))
        for start in range(first, last, BLOCK):
            stop = min(start + BLOCK, last)
            search(x, ids, _list_all(ids, start, stop, tile.shape[1]), centers, False, tile, found)
            for place in range(stop - start):
                near, far = np.float64(flat[NEAR, place]), np.float64(flat[FAR, place])
                totals[part, np.int32(flat[LABEL, place])] += far * far - near * near
