"""Rows as a file wrote them, before it is known which columns hold numbers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asktell_service.readers import cells
from asktell_service.readers.options import Decimal


class Block(NamedTuple):
    """Rows as columns of trimmed text, and where each row stands in the file."""

    columns: dict[str, pa.Array]
    lines: np.ndarray
    numbers: dict[str, pa.Array] = {}  # noqa: RUF012  (after `parsed`; null where a cell is none)

    def parsed(self, decimal: Decimal) -> "Block":
        numbers = {
            name: cells.parse_numbers(column, decimal)
            for name, column in self.columns.items()
            if pa.types.is_string(column.type)
        }
        return self._replace(numbers=numbers)

    def take(self, rows: np.ndarray) -> "Block":
        columns, numbers = (
            {name: column.take(rows) for name, column in part.items()}
            for part in (self.columns, self.numbers)
        )
        return Block(columns, self.lines[rows], numbers)

    def join(self, below: "Block") -> "Block":
        columns, numbers = (
            {name: pa.concat_arrays([column, lower[name]]) for name, column in upper.items()}
            for upper, lower in ((self.columns, below.columns), (self.numbers, below.numbers))
        )
        return Block(columns, np.concatenate([self.lines, below.lines]), numbers)
