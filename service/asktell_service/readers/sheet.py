"""A small CSV file or workbook with a header, as rows of text for the caller to interpret."""

import io
import math

from asktell_service.errors import Invalid
from asktell_service.limits import Limits
from asktell_service.readers import cells, workbook
from asktell_service.readers.batches import check_size
from asktell_service.readers.delimited import DelimitedFile
from asktell_service.readers.export import plain_cell
from asktell_service.readers.options import Decimal, ReadOptions
from asktell_service.readers.text import Text
from asktell_service.schema import validate

_XML_BYTES = 16  # that a workbook takes, unpacked, for a byte of CSV


class Sheet:
    """`rows` holds each row's line number and its cells, one for each name in `header`."""

    def __init__(self, file: DelimitedFile, limits: Limits) -> None:
        if file.header is None:
            raise Invalid("the file has no header: its first line must name the columns")
        rows: list[tuple[int, list[str]]] = []
        for block in file.blocks():
            columns = [column.to_pylist() for column in block.columns.values()]
            by_row = ([*map(plain_cell, row)] for row in zip(*columns, strict=True))
            rows += zip(block.lines.tolist(), by_row, strict=True)
            check_size(len(rows) * len(columns), limits.body_bytes)
        kept = [i for i, name in enumerate(file.header) if name or any(row[i] for _, row in rows)]
        self.header = [file.header[i] or file.names[i] for i in kept]
        self.rows = [(line, [row[i] for i in kept]) for line, row in rows]
        self.warnings = file.warnings
        self._decimal: Decimal | Invalid
        try:
            self._decimal = file.decimal()
        except Invalid as doubt:  # it may be about a column that nobody reads
            self._decimal = doubt

    def number(self, cell: str, line: int, column: str) -> float | None:
        """The cell under the file's decimal mark; None if it is blank or says "NA"."""
        if cell.lower() == "nan":
            return math.nan
        if cell.lower() in cells.MISSING_NUMBER:
            return None
        decimal = self._decimal if "." in cell or "," in cell else "point"
        if isinstance(decimal, Invalid):
            raise decimal
        number = cells.parse_number(cell, decimal)
        if number is None:
            raise cells.not_a_number(f"line {line}", column, cell, decimal)
        return number


def read_sheet(data: bytes, limits: Limits, **given: str | None) -> Sheet:
    """`given` are `ReadOptions`."""
    file, options = io.BytesIO(data), validate(ReadOptions, given)
    if not data.startswith(workbook.MAGIC):
        return Sheet(DelimitedFile(Text(file, options.encoding), options, limits), limits)
    unpacked = limits.model_copy(update={"dataset_bytes": _XML_BYTES * limits.body_bytes})
    with workbook.open_sheet(file, options, unpacked, limits.body_bytes) as sheet:
        return Sheet(sheet, limits)
