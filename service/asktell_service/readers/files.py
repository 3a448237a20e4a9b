"""Opening a file of any supported format, told apart by its content."""

import contextlib
import gzip
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from asktell_service.errors import Invalid
from asktell_service.limits import Limits
from asktell_service.readers import npy, parquet, text
from asktell_service.readers.batches import Opener, Table, check_size
from asktell_service.readers.delimited import DelimitedFile
from asktell_service.readers.json_rows import JsonFile, is_json
from asktell_service.readers.options import Decimal, ReadOptions
from asktell_service.readers.totals import Totals
from asktell_service.readers.typed import ColumnTypes

_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"%PDF": "a PDF document",
    b"SQLite format": "an SQLite database",
    _GZIP: "compressed twice",
}
_SAVE_AS = "save the table as CSV, JSON rows, NPY or Parquet"


@contextlib.contextmanager
def open_table(file: IO[bytes], options: ReadOptions, limits: Limits) -> Iterator[Table]:
    with contextlib.ExitStack() as stack:
        if _magic(file).startswith(_GZIP):
            file = _unpack(file, stack.enter_context(tempfile.TemporaryFile()), limits)
        binary = open_binary(lambda: contextlib.nullcontext(file), limits)
        yield binary or _TextTable(file, options, limits)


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
            while block := source.read(2**20):
                check_size(target.tell() + len(block), limits.dataset_bytes)
                target.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Invalid("the gzip file is damaged or cut short") from None
    return target


class _TextTable:
    """CSV or JSON rows."""

    def __init__(self, file: IO[bytes], options: ReadOptions, limits: Limits) -> None:
        magic = _magic(file)
        for start, kind in _OTHER_FORMATS.items():
            if magic.startswith(start):
                raise Invalid(f"the file is {kind}; {_SAVE_AS}")
        encoding = options.encoding or text.find_encoding(file)
        head = next(text.read_text(file, encoding))
        if text.is_binary(head):
            raise Invalid(f"the file is not in a known format; {_SAVE_AS}")
        self.warnings: list[str] = []
        if encoding == text.FALLBACK_ENCODING and not options.encoding:
            self.warnings.append(
                "The file is not UTF-8, so it was read as Windows-1252; if its words look wrong, "
                "set the option encoding."
            )
        self._source: JsonFile | DelimitedFile
        if is_json(head):
            self.format, self._source = "json", JsonFile(text.read_text(file, encoding), limits)
            self.decimal: Decimal = options.decimal or "point"
            self._types = ColumnTypes("row", self.decimal, options)
        else:
            self.format, self._source = "csv", DelimitedFile(file, encoding, options, limits)
            self.decimal = self._source.decimal()
            self._types = ColumnTypes("line", self.decimal, options)
        self.text_columns, self.units = self._types.text_columns, self._types.units
        self.has_header = False

    def batches(self) -> Iterator[pa.RecordBatch]:
        if isinstance(self._source, DelimitedFile):
            totals = Totals(self.decimal)
            yield from map(self._types.convert, totals.without(self._source.blocks()))
            self.warnings += [*self._source.warnings.values(), *totals.warnings]
        else:
            yield from map(self._types.convert, self._source.blocks())
        self.has_header = self._source.has_header
        self.warnings += self._types.judge()
