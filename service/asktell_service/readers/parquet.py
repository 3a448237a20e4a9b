"""Parquet files, read in runs of rows so that no row group has to fit in memory."""

import contextlib
import functools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from asktell_kernels.clustering import thread_count
from asktell_service.errors import Invalid, quote
from asktell_service.limits import Limits
from asktell_service.readers.batches import Opener, Piece, check_size, rows_per_batch
from asktell_service.readers.names import check_width, unique_names
from asktell_service.readers.options import Decimal, Unit

MAGIC = b"PAR1"
_DELTAS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # Arrow makes no dictionary of these
_LARGEST_BATCH = 2**28  # bytes of one column's text, once repeated values are written out


class ParquetTable:
    format = "parquet"
    has_header = True

    def __init__(self, opener: Opener, limits: Limits) -> None:
        self._opener = opener
        with _open(opener) as file:
            metadata = file.metadata
            check_width(metadata.num_columns, limits)
            groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
            self._group_rows = [group.num_rows for group in groups]
            check_size(sum(group.total_byte_size for group in groups), limits.dataset_bytes)
            fields = list(_flatten(file.schema_arrow.empty_table()).schema)
        usable = [field for field in fields if _kind(field.type)]
        if not usable:
            raise Invalid("the Parquet file has no column of numbers or text")
        row_bytes = sum(_stored_bytes(field.type) for field in usable)
        check_size(sum(self._group_rows) * row_bytes, limits.dataset_bytes)
        self._names = unique_names([field.name for field in usable])
        named = zip(self._names, usable, strict=True)
        self.text_columns = {name for name, field in named if _kind(field.type) == "text"}
        self.units: dict[str, Unit] = {
            name: "duration"
            for name, field in zip(self._names, usable, strict=True)
            if pa.types.is_duration(field.type)
        }
        self.decimal: Decimal = "point"
        self.warnings = [
            f"Skipped column {quote(field.name)}, which holds neither numbers nor text."
            for field in fields
            if not _kind(field.type)
        ]

    def batches(self) -> Iterator[pa.RecordBatch]:
        for group in range(len(self._group_rows)):
            yield from _read(self._opener, group, self._names)

    def pieces(self, cells: int) -> Iterator[Piece]:
        step, first_row = rows_per_batch(len(self._names), cells), 0
        for group, rows in enumerate(self._group_rows):
            for start in range(0, rows, step):
                count = min(step, rows - start)
                place = (self._opener, group, self._names, start, count)
                yield Piece(first_row + start, count, functools.partial(_load, *place))
            first_row += rows


@contextlib.contextmanager
def _open(opener: Opener, as_dictionaries: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with opener() as file:
            yield pq.ParquetFile(
                file, buffer_size=2**16, pre_buffer=False, read_dictionary=as_dictionaries
            )
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = quote(error, 120)
        raise Invalid(f"the Parquet file is damaged or cut short: {cause}") from None


def _read(opener: Opener, group: int, names: list[str]) -> Iterator[pa.RecordBatch]:
    with _open(opener) as file:
        stored = file.metadata.row_group(group)
        chunks = [stored.column(i) for i in range(stored.num_columns)]
        wanted = [field.name for field in file.schema_arrow if _is_wanted(field.type)]
        words = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
        deltas = [chunk for chunk in words if _DELTAS & {*chunk.encodings}]
        rows = rows_per_batch(len(names))
        for chunk in deltas:
            _check_deltas(file, group, chunk, rows)
    # Other text is read as dictionaries, so that its size is known before it is written out.
    paths = {chunk.path_in_schema for chunk in words} - {chunk.path_in_schema for chunk in deltas}
    with _open(opener, list(paths)) as file:
        for batch in file.iter_batches(rows, [group], wanted, use_threads=thread_count() > 1):
            columns = _flatten(pa.table(batch)).columns
            usable = [_plain(column.combine_chunks()) for column in columns if _kind(column.type)]
            yield pa.record_batch(usable, names)


def _check_deltas(
    file: pq.ParquetFile, group: int, chunk: pq.ColumnChunkMetaData, rows: int
) -> None:
    """Each such text may repeat the one before at no cost, so measure them a few at a time."""
    step = max(16, _LARGEST_BATCH // max(chunk.total_uncompressed_size, 1))
    if step >= rows:
        return
    seen = size = 0
    for part in file.iter_batches(step, [group], [chunk.path_in_schema], use_threads=False):
        if seen >= rows:
            seen = size = 0
        seen, size = seen + len(part), size + part.nbytes
        check_size(size, _LARGEST_BATCH)


def _load(opener: Opener, group: int, names: list[str], start: int, count: int) -> pa.RecordBatch:
    parts, seen = [], 0
    for batch in _read(opener, group, names):
        if seen + len(batch) > start:
            parts.append(batch[max(start - seen, 0) : start + count - seen])
        seen += len(batch)
        if seen >= start + count:
            break
    return pa.concat_batches(parts)


def _flatten(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _stored_bytes(type: pa.DataType) -> int:
    """The least that a value takes once read."""
    if pa.types.is_dictionary(type):
        return _stored_bytes(type.value_type)
    if pa.types.is_integer(type) or pa.types.is_float32(type):
        return type.byte_width
    return 4 if _kind(type) == "text" else 8


def _is_wanted(type: pa.DataType) -> bool:
    return pa.types.is_struct(type) or _kind(type) is not None


def _kind(type: pa.DataType) -> str | None:
    is_ = pa.types
    if is_.is_dictionary(type):
        return _kind(type.value_type)
    numeric = (is_.is_integer, is_.is_floating, is_.is_decimal, is_.is_duration, is_.is_null)
    wordy = (
        is_.is_string,
        is_.is_large_string,
        is_.is_string_view,
        is_.is_boolean,
        is_.is_temporal,
    )
    if any(test(type) for test in numeric):
        return "number"
    return "text" if any(test(type) for test in wordy) else None


def _plain(column: pa.Array) -> pa.Array:
    """The column as integers, floats or strings."""
    if pa.types.is_dictionary(column.type):
        values = _plain(column.dictionary)
        if pa.types.is_string(values.type):
            size = pc.sum(pc.binary_length(values).take(column.indices)).as_py()
            check_size(size or 0, _LARGEST_BATCH)
        return values.take(column.indices)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))  # UTC, which sorts as text
    if _kind(column.type) == "text":
        words = column.cast(pa.string())
        words.validate(full=True)
        words = pc.utf8_trim_whitespace(pc.replace_substring(words, "\0", ""))
        return pc.if_else(pc.equal(words, ""), None, words)
    if pa.types.is_duration(column.type):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    keeps_type = pa.types.is_integer(column.type) or pa.types.is_float32(column.type)
    return column if keeps_type else column.cast(pa.float64(), safe=False)
