"""Describing a table's columns as its batches stream past, and which are fit to cluster."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.clustering.features.rounding import is_constant
from asktell_service.clustering.shapes import Column, Description
from asktell_service.errors import Invalid
from asktell_service.readers.batches import SPELLING, Table, number_block, numbers, written
from asktell_service.readers.names import (
    may_name_an_id,
    names_a_thing,
    names_a_time,
    names_an_id,
    unnamed,
)
from asktell_service.readers.parallel import in_parallel

TEXT = "it holds text"
EMPTY = "it is empty"
MOSTLY_EMPTY = "it is mostly empty"
CONSTANT = "it is constant"
ID = "it looks like an id"

_SHEETS = ("csv", "xlsx")
_NAMING_SHARE = 0.9  # of distinct values, for a column to tell rows apart
_DATE = "^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]"


@dataclass
class _Seen:
    filled: int = 0
    infinite: int = 0
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    # Judged on the first batch that has the column.
    distinct: float = 0  # the share of its rows
    dated: bool = False
    rising: bool = False
    coded: bool = False  # digits with leading zeros, or too many for a float


class _Range(NamedTuple):
    low: float
    high: float
    whole: bool
    has_gaps: bool


def _ranges(batch: pa.RecordBatch, names: list[str]) -> dict[str, _Range]:
    block = number_block(batch, names)
    missing = ~np.isfinite(block)
    if missing.any():
        block = np.where(missing, np.nan, block)
    with np.errstate(invalid="ignore"):  # a signalling NaN is missing like any other
        found = (
            np.fmin.reduce(block, axis=1, initial=np.inf),
            np.fmax.reduce(block, axis=1, initial=-np.inf),
            ~(np.floor(block) < block).any(axis=1),
            missing.any(axis=1),
        )
    return dict(zip(names, map(_Range, *(part.tolist() for part in found)), strict=True))


def _with_ranges(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, dict[str, _Range]]:
    names = [field.name for field in batch.schema if not pa.types.is_string(field.type)]
    return batch, _ranges(batch, names)


class Survey:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._seen: dict[str, _Seen] = {}
        self.rows = 0

    def over(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Passes on each batch that has rows, once it is counted."""
        for batch, ranges in in_parallel(_with_ranges, filter(len, batches)):
            self.rows += len(batch)
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if not name.startswith(SPELLING):
                    self._add(batch, name, column, ranges.get(name))
            yield batch

    def _add(
        self, batch: pa.RecordBatch, name: str, column: pa.Array, found: _Range | None
    ) -> None:
        is_text, is_string = name in self._table.text_columns, pa.types.is_string(column.type)
        if name not in self._seen:
            naming = written(batch, name) if is_text else column
            seen = self._seen[name] = _Seen(distinct=pc.count_distinct(naming).as_py() / len(batch))
            if is_text:
                seen.dated = is_string and bool(
                    pc.match_substring_regex(column[:16], _DATE).true_count
                )
            else:
                values = numbers(batch, name)
                seen.rising, seen.coded = bool((values[1:] > values[:-1]).all()), is_string
        seen = self._seen[name]
        seen.filled += len(column) - column.null_count
        if found and found.has_gaps and pa.types.is_floating(column.type):
            seen.filled -= pc.is_finite(column).false_count
            seen.infinite += pc.is_inf(column).true_count
        if not is_text:
            found = found or _ranges(batch, [name])[name]
            seen.low, seen.high = min(seen.low, found.low), max(seen.high, found.high)
            seen.whole &= found.whole

    def describe(self) -> Description:
        table = self._table
        if not self.rows:
            raise Invalid("the file has no rows")
        is_sheet = table.format in _SHEETS
        columns = [
            self._column(position, name, seen)
            for position, (name, seen) in enumerate(self._seen.items())
            # A delimiter at the end of each line makes a column with no name and no values.
            if seen.filled or name != unnamed(position) or not (position and is_sheet)
        ]
        warnings = [
            f"Column {name!r} has infinite values ({seen.infinite:,}), which count as missing."
            for name, seen in self._seen.items()
            if seen.infinite
        ]
        return Description(
            format=table.format,  # type: ignore[arg-type]
            rows=self.rows,
            header=table.has_header,
            columns=columns,
            id_column=self._id_column(columns),
            perhaps_id=self._perhaps_id(columns),
            decimal=table.decimal,
            warnings=(table.warnings + warnings)[:100],
        )

    def _column(self, position: int, name: str, seen: _Seen) -> Column:
        missing = self.rows - seen.filled
        if name in self._table.text_columns:
            return Column(name=name, kind="text", missing=missing, left_out=TEXT)
        if not seen.filled:
            return Column(name=name, kind="number", missing=missing, left_out=EMPTY)
        reason = None
        if missing > seen.filled:
            reason = MOSTLY_EMPTY
        elif self._is_id(position, name, seen):
            reason = ID
        elif is_constant(seen.low, seen.high) and self._table.has_header:
            reason = CONSTANT  # but an array keeps its width
        return Column(
            name=name,
            kind="number",
            missing=missing,
            low=seen.low,
            high=seen.high,
            unit=self._table.units.get(name),
            left_out=reason,
        )

    def _is_id(self, position: int, name: str, seen: _Seen) -> bool:
        if names_an_id(name):
            return seen.whole or seen.rising
        if not seen.whole or len(self._seen) == 1 or name in self._table.units:
            return False
        if names_a_thing(name) or seen.distinct < 1:
            return names_a_thing(name)
        counts = self.rows >= 10 and seen.high - seen.low + 1 == self.rows
        if not self._table.has_header:
            return counts and position == 0 and self._table.format in _SHEETS
        if counts or seen.coded or may_name_an_id(name):
            return True
        # Ids that say nothing in their name come first, and count with gaps or share their prefix.
        spread = seen.high - seen.low
        serial = spread < 2 * self.rows or (seen.low >= 10**5 and spread < seen.low / 10)
        return position == 0 and self.rows >= 30 and serial

    def _perhaps_id(self, columns: list[Column]) -> str | None:
        """Scores that are sorted or all of one length look just as such ids do."""
        if not (columns[1:] and self._table.has_header and self.rows >= 30):
            return None
        first, seen = columns[0], self._seen[columns[0].name]
        if first.left_out or first.unit or not seen.whole or seen.distinct < 1:
            return None
        same_length = seen.low >= 10**4 and len(f"{seen.low:.0f}") == len(f"{seen.high:.0f}")
        return first.name if seen.rising or same_length else None

    def _id_column(self, columns: list[Column]) -> str | None:
        """One that tells the rows apart: an id before other text, and a time only at a pinch."""
        ids = [c.name for c in columns if c.left_out == ID or names_an_id(c.name)]
        words = [c.name for c in columns if c.kind == "text"]
        return min(
            (name for name in ids + words if self._seen[name].distinct >= _NAMING_SHARE),
            key=lambda name: names_a_time(name) or self._seen[name].dated,
            default=None,
        )
