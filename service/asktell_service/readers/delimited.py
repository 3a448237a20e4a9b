"""CSV and its relatives, as blocks of text cells with their line numbers."""

import csv
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from asktell_service.errors import Invalid, counted, quote
from asktell_service.limits import Limits
from asktell_service.readers import cells
from asktell_service.readers.batches import BATCH_CELLS
from asktell_service.readers.blocks import Block
from asktell_service.readers.layout import NO_DELIMITER, find_layout, is_remark
from asktell_service.readers.names import check_width, unique_names
from asktell_service.readers.options import Decimal, ReadOptions
from asktell_service.readers.parallel import in_parallel
from asktell_service.readers.text import Text

_EVIDENCE_ROWS = 1_000  # nearly always enough to tell the decimal mark


class DelimitedFile:
    def __init__(self, text: Text, options: ReadOptions, limits: Limits) -> None:
        self._text, self._options = text, options
        self._layout = find_layout(next(text.lines(), ""), options)
        check_width(self._layout.width, limits)
        self.header = self._layout.header
        self.has_header = self.header is not None
        self.names = unique_names(self.header or [""] * self._layout.width)
        self._notes: dict[str, str] = {}  # by topic, as the file may be read twice
        if skipped := self._layout.skipped:
            lines = ", ".join(map(str, skipped[:10]))
            self._notes["title"] = f"Skipped what stands above the table, on line {lines}."

    @property
    def warnings(self) -> list[str]:
        return [*self._text.warnings, *self._notes.values()]

    def blocks(self) -> Iterator[Block]:
        """Every row that is not empty, from the start of the file."""
        return (block for block in map(_without_empty_rows, self._parse()) if len(block.lines))

    def decimal(self) -> Decimal:
        """The mark that most numbers can only be read with; `Invalid` if either would do."""
        if self._options.decimal:
            return self._options.decimal
        doubt = None
        for block in self.blocks():
            for part in (block.take(np.arange(min(len(block.lines), _EVIDENCE_ROWS))), block):
                points, commas, unclear = _decimal_evidence(part)
                if points or commas:
                    return "point" if points >= commas else "comma"
            doubt = doubt or unclear
            if self._layout.delimiter != ";":
                break  # only semicolons suggest a locale in which 1.234 is a whole number
        if doubt and ("," in doubt[2] or self._layout.delimiter == ";"):
            line, column, cell = doubt
            raise Invalid(
                f"line {line}, column {quote(column)}: the mark in {quote(cell)} may set off "
                "thousands or decimals; set the option decimal to point or comma"
            )
        return "point"

    def _parse(self) -> Iterator[Block]:
        tried = in_parallel(lambda piece: (piece, self._parse_regular(piece)), self._body())
        line = self._layout.first_line
        for piece, columns in tried:
            if columns:
                yield Block(columns, np.arange(line, line + len(columns[self.names[0]])))
                line += len(columns[self.names[0]])
            else:
                more = (later for later, _ in tried)
                lines = _Lines(piece, more, line, strip=self._layout.delimiter == " ")
                yield from self._parse_any(lines)
                line = lines.next_number

    def _body(self) -> Iterator[str]:
        left = self._layout.first_line - 1
        for piece in self._text.lines():
            if left:
                *above, piece = piece.split("\n", left)
                left -= len(above)
            yield piece

    def _parse_regular(self, piece: str) -> dict[str, pa.Array] | None:
        """Arrow's fast parser, for text in which every line is one row of the right width."""
        delimiter = self._layout.delimiter
        last_line = piece[piece.rfind("\n", 0, -1) + 1 :]
        if delimiter == NO_DELIMITER or _has(piece, "```") or not _is_closed(last_line, delimiter):
            return None
        if delimiter == " ":
            if piece.startswith(" ") or any(gap in piece for gap in ("  ", " \n", "\n ")):
                return None
        elif _has(piece, ' "') and re.search(f'(^|[\n{delimiter}]) +"', piece):
            return None
        raw = piece.encode()
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(raw),
                pa.csv.ReadOptions(column_names=self.names, use_threads=False, block_size=2**25),
                pa.csv.ParseOptions(delimiter=delimiter),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != np.count_nonzero(np.frombuffer(raw, np.uint8) == ord("\n")):
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        padded = not piece.isascii() or any(gap in piece for gap in " \t\v\f")
        return self._trimmed(columns) if padded else dict(zip(self.names, columns, strict=True))

    def _parse_any(self, lines: "_Lines") -> Iterator[Block]:
        """Python's parser, which knows its line and lets us judge each odd row."""
        rows: list[list[str]] = []
        numbers: list[int] = []
        for number, row in lines.records(self._layout.delimiter):
            if row and is_remark(row, len(self.names), self._layout.tagged):
                if row[0].startswith("#"):
                    self._notes.setdefault("comment", f"Skipped comments, first on line {number}.")
            elif "".join(row).strip():
                rows.append(row if len(row) == len(self.names) else self._refit(row, number))
                numbers.append(number)
            if rows and (lines.at_end or len(rows) * len(self.names) >= BATCH_CELLS):
                columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
                yield Block(self._trimmed(columns), np.array(numbers))
                rows, numbers = [], []

    def _refit(self, row: list[str], line: int) -> list[str]:
        width = len(self.names)
        if "".join(row[width:]).strip() or self._layout.delimiter == " ":
            raise Invalid(
                f"line {line} has {counted(len(row), 'cell')} where the table has "
                f"{counted(width, 'column')}; quote cells that hold the delimiter, or set the "
                "option delimiter or the option header"
            )
        if len(row) < width:  # spreadsheets leave out empty cells at the end of a row
            self._notes.setdefault(
                "short", f"Rows that end early, first on line {line}, got missing values."
            )
        return row[:width] + [""] * (width - len(row))

    def _trimmed(self, columns: list[pa.Array]) -> dict[str, pa.Array]:
        return dict(zip(self.names, map(pc.utf8_trim_whitespace, columns), strict=True))


class _Lines:
    """The lines of one piece of text, and of the next ones while a quoted cell runs on."""

    def __init__(self, piece: str, more: Iterator[str], number: int, strip: bool) -> None:
        self._waiting = piece.split("\n")[-2::-1]
        self._more, self._padding = more, " " if strip else ""
        self._taken: list[str] = []
        self.next_number = number

    @property
    def at_end(self) -> bool:
        return not self._waiting

    def records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(iter(self._take, None), delimiter=delimiter, skipinitialspace=True)
        while not self.at_end:
            number, self._taken = self.next_number, []
            try:
                row = next(reader)
                if len(self._taken) > 1:  # a stray quote would swallow rows, so be strict here
                    next(csv.reader(self._taken, reader.dialect, strict=True))
            except csv.Error:
                raise Invalid(
                    f"line {number} has a quote that is not closed, or a cell of more than "
                    f"{csv.field_size_limit():,} characters"
                ) from None
            yield number, row

    def _take(self) -> str:
        if self.at_end:
            self._waiting = next(self._more, "").split("\n")[-2::-1]
        if self.at_end:
            raise csv.Error("the file ends inside quotes")
        self.next_number += 1
        self._taken.append(self._waiting.pop().strip(self._padding) + "\n")
        return self._taken[-1]


def _has(text: str, part: str) -> bool:
    """Python finds one character many times as fast as several."""
    return part[-1] in text and part in text


def _is_closed(line: str, delimiter: str) -> bool:
    try:
        next(csv.reader([line], delimiter=delimiter, strict=True))
    except csv.Error:
        return False
    return True


def _without_empty_rows(block: Block) -> Block:
    filled = np.zeros(len(block.lines), bool)
    for column in block.columns.values():
        filled |= pc.binary_length(column).to_numpy() > 0
        if filled.all():
            return block
    return block.take(np.flatnonzero(filled))


def _decimal_evidence(block: Block) -> tuple[int, int, tuple[int, str, str] | None]:
    """How many numbers need a point, how many a comma, and one that changes with the choice."""
    points, commas, unclear = 0, 0, None
    for name, column in block.columns.items():
        marked = pc.or_(pc.match_substring(column, "."), pc.match_substring(column, ","))
        if not marked.true_count:
            continue
        by_point, by_comma = cells.are_numbers(column, "point"), cells.are_numbers(column, "comma")
        filled = len(column) - cells.without(column, cells.MISSING_NUMBER).null_count
        if 2 * pc.or_(by_point, by_comma).true_count <= filled:
            continue
        points += pc.and_not(by_point, by_comma).true_count
        commas += pc.and_not(by_comma, by_point).true_count
        row = pc.index(pc.and_(marked, pc.and_(by_point, by_comma)), True).as_py()
        if row >= 0 and unclear is None:
            unclear = (int(block.lines[row]), name, column[row].as_py())
    return points, commas, unclear
