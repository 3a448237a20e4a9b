"""A small CSV file with a header, as rows of text for the caller to interpret."""

import functools
import io
import math

from asktell_service.errors import Invalid
from asktell_service.limits import Limits
from asktell_service.readers import cells, text
from asktell_service.readers.batches import check_size
from asktell_service.readers.delimited import DelimitedFile
from asktell_service.readers.export import plain_cell
from asktell_service.readers.options import Decimal, ReadOptions


class Sheet:
    """`rows` holds each row's line number and its cells, one for each name in `header`."""

    def __init__(self, file: DelimitedFile, limits: Limits) -> None:
        if file.header is None:
            raise Invalid("the file has no header: its first line must name the columns")
        self._file = file
        rows: list[tuple[int, list[str]]] = []
        for block in file.blocks():
            columns = [column.to_pylist() for column in block.columns.values()]
            by_row = ([*map(plain_cell, row)] for row in zip(*columns, strict=True))
            rows += zip(block.lines.tolist(), by_row, strict=True)
            check_size(len(rows) * len(columns), limits.body_bytes)
        kept = [i for i, name in enumerate(file.header) if name or any(row[i] for _, row in rows)]
        self.header = [file.header[i] or file.names[i] for i in kept]
        self.rows = [(line, [row[i] for i in kept]) for line, row in rows]

    def number(self, cell: str, line: int, column: str) -> float | None:
        """The cell under the file's decimal mark; None if it is blank or says "NA"."""
        if cell.lower() == "nan":
            return math.nan
        if cell.lower() in cells.MISSING_NUMBER:
            return None
        decimal = self._decimal if "." in cell or "," in cell else "point"
        number = cells.parse_number(cell, decimal)
        if number is None:
            raise cells.not_a_number(f"line {line}", column, cell, decimal)
        return number

    @functools.cached_property
    def _decimal(self) -> Decimal:
        return self._file.decimal()


def read_sheet(data: bytes, limits: Limits, decimal: Decimal | None = None) -> Sheet:
    file = io.BytesIO(data)
    options = ReadOptions(decimal=decimal)
    return Sheet(DelimitedFile(file, text.find_encoding(file), options, limits), limits)
