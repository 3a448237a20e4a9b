"""Opening a file of any supported format, told apart by its content."""

import contextlib
import gzip
import shutil
import tempfile
import threading
import zlib
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from asktell_service.errors import Invalid
from asktell_service.limits import Limits
from asktell_service.readers import npy, parquet, workbook
from asktell_service.readers.batches import Opener, Table, check_size
from asktell_service.readers.delimited import DelimitedFile
from asktell_service.readers.json_rows import JsonFile, is_json
from asktell_service.readers.options import Decimal, ReadOptions
from asktell_service.readers.parallel import in_parallel
from asktell_service.readers.text import Text, is_binary
from asktell_service.readers.totals import Totals
from asktell_service.readers.typed import ColumnTypes

_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"%PDF": "a PDF document",
    b"SQLite format": "an SQLite database",
    _GZIP: "compressed twice",
}
_SAVE_AS = "save the table as CSV, XLSX, JSON rows, NPY or Parquet"


@contextlib.contextmanager
def open_table(file: IO[bytes], options: ReadOptions, limits: Limits) -> Iterator[Table]:
    with contextlib.ExitStack() as stack:
        if _magic(file).startswith(_GZIP):
            file = _unpack(file, stack.enter_context(tempfile.TemporaryFile()), limits)
        if binary := open_binary(_Shared(file), limits):
            yield binary
        elif _magic(file).startswith(workbook.MAGIC):
            opened = workbook.open_sheet(file, options, limits, limits.dataset_bytes)
            yield _TextTable("xlsx", stack.enter_context(opened), options)
        else:
            source = _open_text(file, options, limits)
            yield _TextTable("json" if isinstance(source, JsonFile) else "csv", source, options)


class _Shared:
    """An `Opener` for a file that is already open, which threads take in turn."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._turn = file, threading.Lock()

    @contextlib.contextmanager
    def __call__(self) -> Iterator[IO[bytes]]:
        with self._turn:
            yield self._file


def open_binary(opener: Opener, limits: Limits) -> npy.NpyTable | parquet.ParquetTable | None:
    """The formats whose rows can be read from any point on; None for any other."""
    with opener() as file:
        magic = _magic(file)
    if magic.startswith(npy.MAGIC):
        return npy.NpyTable(opener, limits)
    # A CSV file may begin with a column named PAR1, but not with control bytes after it.
    if magic.startswith(parquet.MAGIC) and any(byte < 9 or 13 < byte < 32 for byte in magic):
        return parquet.ParquetTable(opener, limits)
    return None


def _magic(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(16)


def _unpack(packed: IO[bytes], target: IO[bytes], limits: Limits) -> IO[bytes]:
    packed.seek(0)
    try:
        with gzip.open(packed, "rb") as source:
            # Measured first, so that an archive past the limit never takes the disk's space.
            check_size(source.seek(limits.dataset_bytes + 1), limits.dataset_bytes)
            source.seek(0)
            shutil.copyfileobj(source, target, 2**20)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Invalid("the gzip file is damaged or cut short") from None
    return target


def _open_text(file: IO[bytes], options: ReadOptions, limits: Limits) -> JsonFile | DelimitedFile:
    magic = _magic(file)
    for start, kind in _OTHER_FORMATS.items():
        if magic.startswith(start):
            raise Invalid(f"the file is {kind}; {_SAVE_AS}")
    text = Text(file, options.encoding)
    head = next(text.pieces(), "")
    if is_binary(head):
        raise Invalid(f"the file is in no known format; {_SAVE_AS}")
    return JsonFile(text, limits) if is_json(head) else DelimitedFile(text, options, limits)


class _TextTable:
    """A format whose cells are text until it is known which columns hold numbers."""

    def __init__(self, format: str, source: JsonFile | DelimitedFile, options: ReadOptions) -> None:
        self.format, self._source = format, source
        self.decimal: Decimal = options.decimal or "point"
        if isinstance(source, DelimitedFile):
            self.decimal = source.decimal()
        self._types = ColumnTypes("line" if format == "csv" else "row", self.decimal, options)
        self.text_columns, self.units = self._types.text_columns, self._types.units
        self.has_header = False
        self.warnings: list[str] = []

    def batches(self) -> Iterator[pa.RecordBatch]:
        blocks = in_parallel(lambda block: block.parsed(self.decimal), self._source.blocks())
        totals = Totals()
        if isinstance(self._source, DelimitedFile):
            blocks = totals.without(blocks)
        yield from map(self._types.convert, blocks)
        self.has_header = self._source.has_header
        self.warnings = [*self._source.warnings, *totals.warnings, *self._types.judge()]
