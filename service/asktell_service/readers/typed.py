"""Deciding, while a file streams past, which of its columns of text hold numbers."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.errors import Invalid, quote, suggest
from asktell_service.readers import cells
from asktell_service.readers.delimited import Block
from asktell_service.readers.names import clean_name, names_an_id
from asktell_service.readers.options import Decimal, ReadOptions, Unit

STRAY_SHARE = 0.1  # up to this share of words in a column of numbers is taken for a mistake
_CODE = "^(0[0-9]+|[0-9]{16,30})$"  # digits that a float would change


@dataclass
class _Tally:
    numbers: int = 0  # under either decimal mark
    words: int = 0
    first_unread: tuple[int, str] | None = None  # its line and its text
    has_regions: bool = False


class ColumnTypes:
    """Converts a file's blocks in turn. `unit` is what their numbers count: lines or rows."""

    def __init__(self, unit: str, decimal: Decimal, options: ReadOptions) -> None:
        self.text_columns: set[str] = set()
        self.units: dict[str, Unit] = {}
        self._unit, self._decimal = unit, decimal
        self._as_text = {clean_name(name) for name in options.text}
        self._missing = {word.strip().lower() for word in options.na}
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)

    def convert(self, block: Block) -> pa.RecordBatch:
        columns = block.columns.items()
        return pa.record_batch({name: self._convert(name, c, block.lines) for name, c in columns})

    def judge(self) -> list[str]:
        """After the last block: refuse a column of numbers with a few words, warn of many."""
        for name in sorted(self._as_text - self._tallies.keys()):
            raise Invalid(f"text: there is no column {quote(name)}{suggest(name, self._tallies)}")
        warnings = []
        for name, tally in self._tallies.items():
            if tally.first_unread is None or tally.numbers < tally.words or names_an_id(name):
                continue
            place, cell = f"{self._unit} {tally.first_unread[0]}", tally.first_unread[1]
            if tally.words <= max(2, STRAY_SHARE * (tally.numbers + tally.words)):
                advice = (
                    "; correct it, or give the word to the option na or the column to the "
                    "option text"
                )
                raise cells.not_a_number(place, name, cell, self._decimal, advice)
            warnings.append(
                f"Column {quote(name)} was read as text: beside {tally.numbers:,} numbers it has "
                f"{tally.words:,} words, first {quote(cell)} on {place}."
            )
        return warnings

    def _convert(self, name: str, column: pa.Array, lines: np.ndarray) -> pa.Array:
        tally = self._tallies[name]
        if name in self._as_text:
            return self._text(name, column.cast(pa.string()))
        if not pa.types.is_string(column.type):
            tally.numbers += len(column) - column.null_count
            return column
        filled = cells.without(column, cells.MISSING_NUMBER | self._missing)
        values = cells.parse_numbers(filled, self._decimal)
        count = len(filled) - filled.null_count
        if values.null_count == filled.null_count:
            tally.numbers += count
            if name not in self.units and (unit := cells.find_unit(filled)):
                self.units[name] = unit
            return self._text(name, column) if tally.first_unread else _compact(values, filled)
        numbers = cells.are_numbers(filled).true_count
        tally.numbers += numbers
        tally.words += count - numbers
        if tally.first_unread is None:
            row = pc.index(pc.and_(values.is_null(), filled.is_valid()), True).as_py()
            tally.first_unread = (int(lines[row]), filled[row].as_py())
        return self._text(name, column)

    def _text(self, name: str, column: pa.Array) -> pa.Array:
        self.text_columns.add(name)
        tally = self._tallies[name]
        # Beside Europe, NA is North America.
        tally.has_regions |= pc.match_substring_regex(column, "^EU[A-Z]{0,2}$").true_count > 0
        missing = cells.MISSING_TEXT - {"na"} if tally.has_regions else cells.MISSING_TEXT
        column = cells.without(column, missing | self._missing)
        lower = pc.ascii_lower(column)
        return pc.if_else(pc.is_in(lower, pa.array(["true", "false"])), lower, column)


def _compact(values: pa.Array, written: pa.Array) -> pa.Array:
    """The smallest form that loses nothing."""
    if pc.all(pc.ascii_is_decimal(written)).as_py() and (
        pc.match_substring_regex(written, _CODE).true_count
    ):
        return written
    single = values.cast(pa.float32())
    return single if single.cast(pa.float64()).equals(values) else values
