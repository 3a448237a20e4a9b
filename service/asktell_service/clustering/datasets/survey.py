"""Describing a table's columns as its batches stream past, and which are fit to cluster."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.clustering.shapes import Column, Description
from asktell_service.errors import Invalid
from asktell_service.readers.batches import Table, numbers
from asktell_service.readers.names import (
    may_name_an_id,
    names_a_thing,
    names_a_time,
    names_an_id,
    unnamed,
)

TEXT = "it holds text"
EMPTY = "it is empty"
MOSTLY_EMPTY = "it is mostly empty"
CONSTANT = "it is constant"
ID = "it looks like an id"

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


class Survey:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._seen: dict[str, _Seen] = {}
        self.rows = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self.rows += len(batch)
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            is_first = name not in self._seen
            if is_first:
                self._seen[name] = _Seen(distinct=pc.count_distinct(column).as_py() / len(column))
            seen = self._seen[name]
            seen.filled += len(column) - column.null_count
            if pa.types.is_floating(column.type):
                seen.filled -= pc.is_finite(column).false_count
                seen.infinite += pc.is_inf(column).true_count
            if name in self._table.text_columns:
                if is_first and pa.types.is_string(column.type):
                    seen.dated = pc.match_substring_regex(column[:16], _DATE).true_count > 0
                continue
            values = numbers(batch, name)
            seen.low = float(np.fmin.reduce(values, initial=seen.low))
            seen.high = float(np.fmax.reduce(values, initial=seen.high))
            seen.whole = seen.whole and not (np.floor(values) < values).any()
            if is_first:
                seen.rising = bool((values[1:] > values[:-1]).all())
                seen.coded = pa.types.is_string(column.type)

    def describe(self) -> Description:
        table = self._table
        if not self.rows:
            raise Invalid("the file has no rows")
        columns = [
            self._column(position, name, seen)
            for position, (name, seen) in enumerate(self._seen.items())
            # A delimiter at the end of each line makes a column with no name and no values.
            if seen.filled or name != unnamed(position) or table.format != "csv" or not position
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
        elif seen.low == seen.high and self._table.has_header:  # an array keeps its width
            reason = CONSTANT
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
            return counts and position == 0 and self._table.format == "csv"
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
