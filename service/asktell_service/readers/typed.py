"""Deciding, while a file streams past, which of its columns of text hold numbers."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.errors import Invalid, quote, suggest
from asktell_service.readers import cells
from asktell_service.readers.batches import SPELLING, texts
from asktell_service.readers.blocks import Block
from asktell_service.readers.names import clean_name, names_a_label, names_a_thing
from asktell_service.readers.options import Decimal, ReadOptions, Unit
from asktell_service.readers.scans import holds_any

STRAY_SHARE = 0.1  # up to this share of words in a column of numbers is taken for a mistake
_CODE = "^[0-9]+([eE][0-9]+|[kKM])$"


@dataclass
class _Tally:
    numbers: int = 0  # under either decimal mark
    short: int = 0  # of those, the ones such as 4K and 2E2, which may be names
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
        columns = {name: self._convert(name, block) for name in block.columns}
        for position, (name, given) in enumerate(block.columns.items()):
            if self._is_respelled(position, name, given, columns[name]):
                columns[SPELLING + name] = cells.without(given, [""])
        return pa.record_batch(columns)

    def _is_respelled(self, position: int, name: str, given: pa.Array, read: pa.Array) -> bool:
        """Whether the column could name the rows, and reading changed a cell: NA, TRUE, 2E2."""
        if read is given or not pa.types.is_string(given.type):
            return False
        if not pa.types.is_string(read.type):
            by_name = names_a_label(name) or names_a_thing(name)
            if position and not (by_name or _has_codes(given) or _are_serials(read)):
                return False
            read = texts(pa.record_batch([read], [name]), name)
        return not read.fill_null("").equals(given.fill_null(""))

    def judge(self) -> list[str]:
        """After the last block: refuse a column of numbers with a few words, warn of many."""
        for name in sorted(self._as_text - self._tallies.keys()):
            raise Invalid(f"text: there is no column {quote(name)}{suggest(name, self._tallies)}")
        warnings = []
        for name, tally in self._tallies.items():
            if tally.first_unread is None or tally.numbers < tally.words or names_a_label(name):
                continue
            place, cell = f"{self._unit} {tally.first_unread[0]}", tally.first_unread[1]
            few = tally.words <= max(2, STRAY_SHARE * (tally.numbers + tally.words))
            if few and tally.numbers > tally.short:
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

    def _convert(self, name: str, block: Block) -> pa.Array:
        tally, column = self._tallies[name], block.columns[name]
        if name in self._as_text:
            return self._text(name, column.cast(pa.string()))
        if not pa.types.is_string(column.type):
            tally.numbers += len(column) - column.null_count
            return column
        filled, values = column, block.numbers[name]
        if values.null_count or self._missing or pc.is_nan(values).true_count:
            filled = cells.without(column, cells.MISSING_NUMBER | self._missing)
            values = pc.if_else(filled.is_valid(), values, None)
        count = len(filled) - filled.null_count
        if values.null_count == filled.null_count:
            tally.numbers += count
            if name not in self.units and (unit := cells.find_unit(filled)):
                self.units[name] = unit
            return self._text(name, column) if tally.first_unread else _compact(values, filled)
        numbers = filled.filter(cells.are_numbers(filled))
        tally.numbers += len(numbers)
        tally.short += pc.match_substring_regex(numbers, f"{cells.SHORT}|{_CODE}").true_count
        tally.words += count - len(numbers)
        if tally.first_unread is None:
            row = pc.index(pc.and_(values.is_null(), filled.is_valid()), True).as_py()
            tally.first_unread = (int(block.lines[row]), filled[row].as_py())
        return self._text(name, column)

    def _text(self, name: str, column: pa.Array) -> pa.Array:
        self.text_columns.add(name)
        tally = self._tallies[name]
        european = column.filter(pc.starts_with(column, "EU"))
        # Beside Europe, NA is North America.
        tally.has_regions |= pc.match_substring_regex(european, "^EU[A-Z]{0,2}$").true_count > 0
        missing = cells.MISSING_TEXT - {"na"} if tally.has_regions else cells.MISSING_TEXT
        column = cells.without(column, missing | self._missing)
        booleans = cells.are_words(column, ("true", "false"))
        if booleans.true_count:
            return pc.if_else(booleans, pc.ascii_lower(column), column)
        return column


def _has_codes(column: pa.Array) -> bool:
    """Digits with a bare exponent or a suffix, as 2E2 and 4K, are more often names than amounts."""
    first = column[:256]
    return holds_any(first, (b"e", b"k", b"m")) and bool(
        pc.match_substring_regex(first, _CODE).true_count
    )


def _are_serials(column: pa.Array) -> bool:
    first = [value for value in column[:32].to_pylist() if value is not None]
    return all(value.is_integer() for value in first) and len(set(first)) == len(first)


def _compact(values: pa.Array, written: pa.Array) -> pa.Array:
    """The smallest form that loses nothing."""
    if all(pc.ascii_is_decimal(part).false_count == 0 for part in (written[:16], written)):
        lengths = pc.binary_length(written)
        padded = pc.and_(pc.starts_with(written, "0"), pc.greater(lengths, 1))
        long = pc.and_(pc.greater_equal(lengths, 16), pc.less_equal(lengths, 30))
        if padded.true_count or long.true_count:  # digits that a float would change
            return written
    for part in (values[:16], values):
        single = part.cast(pa.float32())
        if not single.cast(pa.float64()).equals(part):
            return values
    return single
