"""Read and update the rows of a table by id."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asktell_kernels._arrays import Array, as_bits, as_input, native, new_result, numbers
from asktell_kernels._cache_lines import LINE_BYTES, fence, prefetch, stream_line
from asktell_kernels._compile import exact_kernel, inline
from asktell_kernels._device import Device, as_array, as_output, gpu
from asktell_kernels._threads import run_spans, thread_count

_PADDING = -1
_GRAIN = 1 << 17  # elements worth a thread
_AHEAD = 16  # ids between asking memory for a row and using it
_STREAM_BYTES = 1 << 24  # a larger result would only push the table out of the cache
_AHEAD_BYTES = 512  # of a longer row, the processor fetches the rest by itself


def select_rows(
    table: ArrayLike, ids: ArrayLike, out: Array | None = None, *, device: Device = "cpu"
) -> Array:
    """out[i] += table[ids[i]], starting from zeros without `out`. Id −1 is skipped."""
    table = _checked_table(as_array(table, device, "table"), "table")
    ids = _checked_ids(ids, len(table), _PADDING, device)
    if out is not None:
        out = as_output(out, device, "out")
        _check_rows(out, "out", table, ids)
        _check_addable(table, "table", out, "out")
    if device == "cuda":
        return gpu("rows").select_rows(table, ids, out)
    if out is None:
        return _copy_rows(table, ids)
    with _updating(out, ids.size) as target:
        source, order = _operands(table, len(table), ids, target)

        def work(start: int, stop: int) -> None:
            _gather_sum(source, order[start:stop], target[start:stop])

        run_spans(work, ids.size, _rows_a_thread(target))
    return out


def add_to_rows(table: Array, ids: ArrayLike, rows: ArrayLike, *, device: Device = "cpu") -> None:
    """table[ids[i]] += rows[i], in place and in the order of i. Id −1 is skipped."""
    table = _checked_table(as_output(table, device, "table"), "table")
    ids, rows = _checked_ids(ids, len(table), _PADDING, device), as_array(rows, device, "rows")
    _check_rows(rows, "rows", table, ids)
    _check_addable(rows, "rows", table, "table")
    if device == "cuda":
        gpu("rows").add_to_rows(table, ids, rows)
        return
    with _updating(table, len(table)) as target:
        source, order = _operands(rows, ids.size, ids, target)
        # A thread owns a range of the table and reads every id, so no two add to one row.
        # That pays only where a row is more work than its id.
        wide = target.shape[1] * target.itemsize >= LINE_BYTES
        threads = min(thread_count(), source.size // _GRAIN + 1) if wide else 1
        grain = len(table) // threads + 1
        run_spans(
            lambda low, high: _scatter_sum(target, order, source, low, high), len(table), grain
        )


def select_from(values: ArrayLike, ids: ArrayLike, *, device: Device = "cpu") -> Array:
    """out[i] = values[ids[i]]. There is no padding here: a negative id is an error."""
    values = _checked_table(as_array(values, device, "values"), "values")
    ids = _checked_ids(ids, len(values), 0, device)
    if device == "cuda":
        return gpu("rows").select_from(values, ids)
    return _copy_rows(values, ids)


def _checked_table(table: Array, name: str) -> Array:
    if table.ndim == 0:
        raise ValueError(f"{name} needs at least one axis")
    return numbers(table, name)


def _checked_ids(ids: ArrayLike, count: int, least: int, device: Device) -> Array:
    ids = as_array(ids, device, "ids")
    if ids.size == 0:
        return ids.astype(np.int64)
    if ids.dtype.kind not in "iu":
        raise ValueError(f"ids must be integers, not {ids.dtype}")
    for extreme in (int(ids.min()), int(ids.max())):
        if not least <= extreme < count:
            raise IndexError(f"ids holds {extreme}, which is not one of the {count} rows")
    return ids


def _check_rows(rows: Array, name: str, table: Array, ids: Array) -> None:
    shape = ids.shape + table.shape[1:]
    if numbers(rows, name).shape != shape:
        raise ValueError(f"{name} must have shape {shape}, a row for each id, not {rows.shape}")


def _check_addable(source: Array, source_name: str, target: Array, target_name: str) -> None:
    kinds = {"f": "biuf", "i": "biu", "u": "biu", "b": ""}[target.dtype.kind]
    if source.size and source.dtype.kind not in kinds:
        raise ValueError(
            f"cannot add {source_name} ({source.dtype}) to {target_name} ({target.dtype})"
        )


def _copy_rows(table: Array, ids: Array) -> Array:
    out = new_result(ids.shape + table.shape[1:], table.dtype)
    source, target = as_bits(_readable(table, len(table))), as_bits(_matrix(out, ids.size))
    order = as_input(ids, np.int64).reshape(-1)
    whole_lines = target.strides[0] % LINE_BYTES == target.ctypes.data % LINE_BYTES == 0
    streams = out.nbytes >= _STREAM_BYTES and whole_lines and source.flags.c_contiguous
    loop = _stream if streams else _gather

    def work(start: int, stop: int) -> None:
        loop(source, order[start:stop], target[start:stop])

    run_spans(work, ids.size, _rows_a_thread(target))
    return out


def _matrix(array: Array, rows: int) -> Array:
    """Two axes; a view where the strides allow, so that a few ids never cost a whole table."""
    matrix = array.reshape(rows, array.size // rows if rows else math.prod(array.shape[1:]))
    return matrix if matrix.flags.aligned else matrix.copy()


def _readable(array: Array, rows: int) -> Array:
    matrix = _matrix(array, rows).view()
    matrix.flags.writeable = False
    return matrix


@contextlib.contextmanager
def _updating(array: Array, rows: int) -> Iterator[Array]:
    """Lend `array` as a matrix that a kernel can add to, writing it back if that took a copy."""
    dtype = np.float32 if native(array.dtype) == np.float16 else native(array.dtype)
    matrix = _matrix(array, rows).astype(dtype, copy=False)
    yield matrix
    if not np.may_share_memory(matrix, array):
        array[...] = matrix.reshape(array.shape)


def _operands(array: Array, rows: int, ids: Array, target: Array) -> tuple[Array, Array]:
    """The rows to add and their ids, safe from the writes to `target`."""
    array = array.astype(target.dtype, copy=np.may_share_memory(array, target))
    ids = ids.astype(np.int64, copy=np.may_share_memory(ids, target))
    return _readable(array, rows), as_input(ids, np.int64).reshape(-1)


def _rows_a_thread(matrix: Array) -> int:
    return _GRAIN // max(matrix.shape[1], 1) + 1


@inline
def _ask_for_row(table: Any, row: Any) -> None:
    start = np.intp(table.ctypes.data) + row * table.strides[0]
    for offset in range(0, min(table.shape[1] * table.itemsize + 1, _AHEAD_BYTES), LINE_BYTES):
        prefetch(start + offset)


@exact_kernel
def _gather(table: Any, ids: Any, out: Any) -> None:
    zero = out.dtype.type(0)  # a plain 0 would make uint64 values pass through float64
    if out.shape[1] == 1:
        for i in range(len(ids)):
            out[i, 0] = table[ids[i], 0] if ids[i] >= 0 else zero
        return
    for i in range(len(ids)):
        row = ids[i]
        _ask_for_row(table, ids[min(i + _AHEAD, len(ids) - 1)])
        for j in range(out.shape[1]):
            out[i, j] = table[row, j] if row >= 0 else zero


@exact_kernel
def _stream(table: Any, ids: Any, out: Any) -> None:
    """`_gather` for contiguous rows of whole cache lines."""
    source, target, size = np.intp(table.ctypes.data), np.intp(out.ctypes.data), out.strides[0]
    for i in range(len(ids)):
        if ids[i] < 0:
            out[i] = 0
            continue
        row, coming = source + ids[i] * size, source + ids[min(i + _AHEAD, len(ids) - 1)] * size
        prefetch(coming + size - 1)
        for offset in range(0, size, LINE_BYTES):
            prefetch(coming + offset)
            stream_line(target + i * size + offset, row + offset)
    fence()


@exact_kernel
def _gather_sum(table: Any, ids: Any, out: Any) -> None:
    for i in range(len(ids)):
        row = ids[i]
        _ask_for_row(table, ids[min(i + _AHEAD, len(ids) - 1)])
        if row >= 0:
            for j in range(out.shape[1]):
                out[i, j] += table[row, j]


@exact_kernel
def _scatter_sum(table: Any, ids: Any, rows: Any, low: int, high: int) -> None:
    for i in range(len(ids)):
        row, coming = ids[i], ids[min(i + _AHEAD, len(ids) - 1)]
        if low <= coming < high:
            _ask_for_row(table, coming)
        if low <= row < high:
            for j in range(table.shape[1]):
                table[row, j] += rows[i, j]
