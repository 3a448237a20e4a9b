"""The form that every table takes once read: Arrow batches of numbers and text.

A column may be stored differently from batch to batch (digits are kept as text where a float
would change them), or be absent from one. `numbers` and `texts` hide that.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.errors import TooLarge
from asktell_service.readers.options import Decimal, Unit

BATCH_CELLS = 2**19
# Before a column's name, names its cells as written, where reading them changed some. No column of
# a table has a line end in its name.
SPELLING = "\n"

# Gives the file each time it is needed, so that a piece can be read in another process.
Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class Table(Protocol):
    """A file being read. The attributes are complete once `batches` has run to its end."""

    format: str
    has_header: bool
    text_columns: set[str]
    units: dict[str, Unit]
    decimal: Decimal
    warnings: list[str]

    def batches(self) -> Iterator[pa.RecordBatch]: ...


class Piece(NamedTuple):
    """A run of a table's rows that can be loaded alone, and loaded again."""

    first_row: int
    rows: int
    load: Callable[[], pa.RecordBatch]


def rows_per_batch(width: int, cells: int = BATCH_CELLS) -> int:
    """Never a power of two: columns so far apart would compete for the same lines of cache."""
    return max(64, cells // max(width, 4)) | 8


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"unpacked, the table is larger than the limit of {limit:,} bytes")


def numbers(batch: pa.RecordBatch, name: str) -> np.ndarray:
    """A column as float64, with NaN for what is missing or infinite."""
    position = batch.schema.get_field_index(name)
    if position < 0:
        return np.full(len(batch), np.nan)
    column = batch.column(position)
    if pa.types.is_string(column.type):
        column = column.cast(pa.float64())
    with np.errstate(invalid="ignore"):  # a signalling NaN is missing like any other
        values = np.asarray(column.to_numpy(zero_copy_only=False), np.float64)
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def texts(batch: pa.RecordBatch, name: str) -> pa.Array:
    """A column as text, with null for what is missing."""
    if batch.schema.get_field_index(name) < 0:
        return pa.nulls(len(batch), pa.string())
    column = batch.column(name)
    if not pa.types.is_floating(column.type):
        return column.cast(pa.string())
    values = pa.array(numbers(batch, name), from_pandas=True)
    whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
    digits = pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string())
    return digits if whole.false_count == 0 else pc.coalesce(digits, values.cast(pa.string()))


def written(batch: pa.RecordBatch, name: str) -> pa.Array:
    """A column's cells as the file spelled them, for naming rows."""
    return texts(batch, SPELLING + name if SPELLING + name in batch.schema.names else name)


def number_block(batch: pa.RecordBatch, names: list[str]) -> np.ndarray:
    """Columns as a (columns, rows) array of floats, in which what is not finite is missing.

    One large step releases the GIL, where a step for each column would not for long enough.
    """
    with contextlib.suppress(KeyError, pa.ArrowTypeError):  # a column is absent, or is text
        if names and len(batch):
            tensor = batch.select(names).to_tensor(null_to_nan=True, row_major=False)
            block = tensor.to_numpy().T
            return block if block.dtype.kind == "f" else block.astype(np.float64)
    return np.array([numbers(batch, name) for name in names]).reshape(len(names), len(batch))


def encode(batch: pa.RecordBatch) -> bytes:
    """Arrow's IPC stream, which carries its own version and stays readable by later releases."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def decode(stored: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(stored).read_next_batch()


def row_values(batch: pa.RecordBatch, kinds: dict[str, str]) -> list[dict[str, float | str | None]]:
    """The rows as JSON objects, with the columns whose kinds are given."""
    columns = [
        texts(batch, name) if kind == "text" else pa.array(numbers(batch, name), from_pandas=True)
        for name, kind in kinds.items()
    ]
    return pa.record_batch(columns, list(kinds)).to_pylist()
