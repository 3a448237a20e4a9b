"""NumPy's .npy files, read in runs of rows and never unpickled."""

import functools
import math
import os
import tokenize
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asktell_service.errors import Invalid
from asktell_service.limits import Limits
from asktell_service.readers.batches import BATCH_CELLS, Opener, Piece, check_size, rows_per_batch
from asktell_service.readers.names import check_width, unique_names
from asktell_service.readers.options import Decimal, Unit
from asktell_service.readers.parallel import in_parallel
from asktell_service.schema import storable

MAGIC = b"\x93NUMPY"
_LONGEST_HEADER = 2**20


class _Header(NamedTuple):
    rows: int
    width: int  # 1 for records, whose fields are the columns
    by_column: bool
    dtype: np.dtype
    offset: int


class NpyTable:
    format = "npy"

    def __init__(self, opener: Opener, limits: Limits) -> None:
        self._opener, self._header = opener, _read_header(opener)
        dtype = self._header.dtype
        self._columns = len(dtype.names or ()) or self._header.width
        check_width(self._columns, limits)
        self.has_header = dtype.names is not None
        self._names = unique_names(dtype.names or [""] * self._columns)
        fields = zip(self._names, dtype.names or (), strict=False)
        self.text_columns = {name for name, field in fields if dtype[field].kind == "U"}
        self.units: dict[str, Unit] = {}
        self.decimal: Decimal = "point"
        self.warnings: list[str] = []
        cell_bytes = sum(map(_stored_bytes, _parts(dtype))) * self._header.width
        check_size(self._header.rows * cell_bytes, limits.dataset_bytes)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return in_parallel(lambda piece: piece.load(), self.pieces(BATCH_CELLS))

    def pieces(self, cells: int) -> Iterator[Piece]:
        header = self._header
        step = rows_per_batch(max(self._columns, header.dtype.itemsize // 8), cells)
        for start in range(0, header.rows, step):
            count = min(step, header.rows - start)
            load = functools.partial(_load, self._opener, header, self._names, start, count)
            yield Piece(start, count, load)


def _read_header(opener: Opener) -> _Header:
    with opener() as file:
        file.seek(0)
        try:
            version = np.lib.format.read_magic(file)
            read = (
                np.lib.format.read_array_header_1_0
                if version == (1, 0)
                else (np.lib.format.read_array_header_2_0)
            )
            shape, by_column, dtype = read(file, max_header_size=_LONGEST_HEADER)
            if version == (3, 0) and dtype.names:  # as 2.0, with UTF-8 where that has Latin-1
                dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
        except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError):
            raise Invalid("the NPY file's header is damaged") from None
        offset, size = file.tell(), file.seek(0, os.SEEK_END)
    _check_type(dtype)
    if len(shape) not in ((1,) if dtype.names else (1, 2)):
        raise Invalid(f"the array has the shape {shape}; it must be rows by columns")
    if min(shape) <= 0:
        raise Invalid(f"the array has the shape {shape}, so it has no rows")
    if size - offset < math.prod(shape) * dtype.itemsize:
        raise Invalid(f"the NPY file is cut short: it is too small for the shape {shape}")
    return _Header(shape[0], math.prod(shape[1:]), by_column, dtype, offset)


def _parts(dtype: np.dtype) -> list[np.dtype]:
    return [dtype[name] for name in dtype.names] if dtype.names else [dtype]


def _stored_bytes(part: np.dtype) -> int:
    """The least that a value takes once read."""
    if part.kind == "f":
        return 4 if part.itemsize <= 4 else 8
    return part.itemsize if part.kind in "iu" else 4


def _check_type(dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise Invalid("the array holds pickled objects, which are never read; save it as numbers")
    for part in _parts(dtype):
        if part.kind not in ("biufU" if dtype.names else "biuf") or not part.itemsize:
            raise Invalid(f"the array holds values of type {part.name}, not real numbers")


def _load(
    opener: Opener, header: _Header, names: list[str], start: int, count: int
) -> pa.RecordBatch:
    with opener() as file:

        def read(first: int, length: int) -> np.ndarray:
            file.seek(header.offset + first * header.dtype.itemsize)
            return np.frombuffer(file.read(length * header.dtype.itemsize), header.dtype, length)

        if header.by_column and not header.dtype.names:
            columns = [read(i * header.rows + start, count) for i in range(header.width)]
            return pa.record_batch(list(map(_to_arrow, columns)), names)
        rows = read(start * header.width, count * header.width)
    if header.dtype.names:
        return pa.record_batch([_to_arrow(rows[name]) for name in header.dtype.names], names)
    values = _to_arrow(rows.reshape(count, -1).T)
    return pa.record_batch([values.slice(i * count, count) for i in range(header.width)], names)


def _to_arrow(column: np.ndarray) -> pa.Array:
    if column.dtype.kind == "U":
        order = "utf-32-be" if column.dtype.byteorder == ">" else "utf-32-le"
        raw = np.ascontiguousarray(column).view(f"V{column.itemsize}").tolist()
        words = (storable(cell.decode(order, "replace").rstrip("\0")).strip() for cell in raw)
        return pa.array([word or None for word in words], pa.string())
    if column.dtype.kind in "iu":
        return pa.array(column.astype(column.dtype.newbyteorder("="), "C").ravel())
    with np.errstate(over="ignore", invalid="ignore"):
        return pa.array(column.astype("f4" if column.itemsize <= 4 else "f8", "C").ravel())
