"""Row tables. A group of neighbouring threads moves each row, so that accesses coalesce."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from asktell_kernels._arrays import as_bits
from asktell_kernels.cuda._arrays import (
    apart_from,
    ceil_div,
    hand_back,
    on_gpu,
    power_of_two,
    write_back,
)
from asktell_kernels.cuda._backend import BLOCK, WARP, atomic_add, cuda, launch, xp

Move = Literal["copy", "add_from_table", "add_to_table"]

_HELD = 4  # loads that a thread has in flight


def select_rows(table: Any, ids: Any, out: Any) -> Any:
    if out is None:
        return select_from(table, ids)
    sums = on_gpu(out, _addable(out.dtype))
    _run("add_from_table", apart_from(sums, table, sums.dtype), apart_from(sums, ids), sums)
    return write_back(out, sums)


def select_from(values: Any, ids: Any) -> Any:
    table = on_gpu(values)
    out = xp.empty(ids.shape + table.shape[1:], table.dtype)
    _run("copy", as_bits(table), on_gpu(ids), as_bits(out))
    return hand_back(out, values, ids)


def add_to_rows(table: Any, ids: Any, rows: Any) -> None:
    sums = on_gpu(table, _addable(table.dtype))
    _run("add_to_table", sums, apart_from(sums, ids), apart_from(sums, rows, sums.dtype))
    write_back(table, sums)


def _addable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A type of at least 32 bits, the narrowest that adds atomically."""
    return np.dtype(f"{dtype.kind}{max(dtype.itemsize, 4)}") if dtype.kind != "b" else dtype


def _run(move: Move, table: Any, ids: Any, rows: Any) -> None:
    if rows.size:
        width = rows.size // ids.size
        lanes = min(power_of_two(ceil_div(width, _HELD)), WARP)
        ids = ids if ids.dtype == np.int32 else on_gpu(ids, np.int64)
        blocks = ceil_div(ids.size, BLOCK // lanes)
        source, target = (rows, table) if move == "add_to_table" else (table, rows)
        launch(_mover(move, lanes, rows.dtype.type), blocks, source, target, ids, ids.size, width)


@functools.cache
def _mover(move: Move, lanes: int, element: Any) -> Callable[..., None]:
    copies, to_table = move == "copy", move == "add_to_table"

    def move_rows(source: Any, target: Any, ids: Any, count: int, width: int) -> None:
        i = cuda.blockIdx.x * (BLOCK // lanes) + cuda.threadIdx.x // lanes
        if i >= count:
            return
        chosen: Any = np.int64(ids[i])
        padding = chosen < 0
        if padding and not copies:
            return
        read, write = (i * width, chosen * width) if to_table else (chosen * width, i * width)
        values = cuda.local.array(_HELD, element)
        for first in range(cuda.threadIdx.x % lanes, width, lanes * _HELD):
            for j in range(_HELD):
                column = first + j * lanes
                values[j] = element(0) if padding or column >= width else source[read + column]
            for j in range(_HELD):
                column = first + j * lanes
                if column >= width:
                    continue
                if copies:
                    target[write + column] = values[j]
                elif to_table:
                    atomic_add(target, write + column, values[j])
                else:
                    target[write + column] += values[j]

    return move_rows
