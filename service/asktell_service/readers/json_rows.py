"""JSON rows, read one at a time: an array, an object that holds one, or one row a line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from asktell_service.errors import Invalid, TooLarge, counted, quote
from asktell_service.limits import Limits
from asktell_service.readers.batches import BATCH_CELLS
from asktell_service.readers.blocks import Block
from asktell_service.readers.names import check_width, unique_names
from asktell_service.readers.text import BLOCK_CHARACTERS, LONGEST_LINE, Text
from asktell_service.schema import storable

_ROW_KEYS = ("rows", "data", "items", "records")
# Between rows, comment lines and code fences count as space.
_SPACE = re.compile(r"(?:\s+|//.*\n|```(?:.*\n|\Z))*+")
_START = re.compile(
    _SPACE.pattern + r'(\{\s*["}]|\[\s*([\[\]{"]|-?[0-9][-+.0-9eE]*\s*[,\]]|null|NaN))'
)
_decode = json.JSONDecoder().raw_decode


def is_json(head: str) -> bool:
    return _START.match(head) is not None


class JsonFile:
    def __init__(self, text: Text, limits: Limits) -> None:
        self._pieces, self._limits, self.warnings = text.pieces(), limits, text.warnings
        self._text, self._at = "", 0
        self._lines_before = self._characters_before = 0
        self._names: list[str] = []  # for rows that are lists
        self._keys: dict[str | int, None] = {}
        self.has_header = False

    def blocks(self) -> Iterator[Block]:
        """Numbered by row. Columns hold numbers, or text if anything else is among them."""
        rows: list[dict[Any, Any]] = []
        count = start = 0
        for count, row in enumerate(self._rows(), 1):
            rows.append(self._fields(row, count))
            position = self._characters_before + self._at
            if len(rows) * len(self._keys) >= BATCH_CELLS or position - start > BLOCK_CHARACTERS:
                yield self._block(rows, count)
                rows, start = [], position
        if rows:
            yield self._block(rows, count)

    def _fields(self, row: Any, number: int) -> dict[Any, Any]:
        fields: dict[Any, Any]
        if isinstance(row, dict):
            fields = _flatten(row, self._limits.nesting)
        else:
            fields = dict(enumerate(row if isinstance(row, list) else [row]))
        if not fields:
            raise Invalid(f"row {number} is empty")
        if fields.keys() != self._keys.keys():
            named = isinstance(row, dict)
            if self._keys and named != (0 not in self._keys):
                raise Invalid(f"row {number}: the rows must be all objects or all lists")
            width = len(self._names or self._keys or fields)
            if not named and len(fields) != width:
                values = counted(len(fields), "value")
                raise Invalid(f"row {number} has {values} where the table has {width}")
            self.has_header = named or bool(self._names)
            self._keys.update(dict.fromkeys(fields))
            check_width(len(self._keys), self._limits)
        return fields

    def _block(self, rows: list[dict[Any, Any]], last: int) -> Block:
        given = self._names if 0 in self._keys else []
        names = unique_names(given or [key if isinstance(key, str) else "" for key in self._keys])
        columns = [_column([row.get(key) for row in rows]) for key in self._keys]
        numbers = np.arange(last - len(rows), last) + 1
        return Block(dict(zip(names, columns, strict=True)), numbers)

    def _rows(self) -> Iterator[Any]:
        if self._is_one_row_a_line():
            while self._peek():
                yield self._value()
            return
        yield from self._wrapped_rows() if self._peek() == "{" else self._array()
        if self._peek():
            raise self._fault("there is more after the rows")

    def _is_one_row_a_line(self) -> bool:
        self._peek()
        self._fill()
        line, _, rest = self._text[self._at :].partition("\n")
        try:
            json.loads(line)
        except (ValueError, RecursionError):
            return False
        return not _SPACE.fullmatch(rest)

    def _array(self) -> Iterator[Any]:
        self._expect("[")
        while self._peek() != "]":
            yield self._value()
            if self._peek() != "]":
                self._expect(",")
        self._expect("]")

    def _wrapped_rows(self) -> Iterator[Any]:
        found = False
        self._expect("{")
        while self._peek() != "}":
            key = self._value()
            self._expect(":")
            if key in _ROW_KEYS and self._peek() == "[" and not found:
                found = True
                yield from self._array()
            elif key == "columns":
                self._names = self._value()
                if found or not _is_list_of_names(self._names):
                    raise self._fault('"columns" must be a list of names, before the rows')
            else:
                self._value()
            if self._peek() != "}":
                self._expect(",")
        self._expect("}")
        if not found:
            raise Invalid('the JSON must be an array of rows, or an object with one under "rows"')

    def _fill(self) -> bool:
        """Drop the text that has been read and take more; False at the end of the file."""
        more = next(self._pieces, None)
        if more is None:
            return False
        self._lines_before += self._text.count("\n", 0, self._at)
        self._characters_before += self._at
        self._text, self._at = self._text[self._at :] + more, 0
        return True

    def _peek(self) -> str:
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._fault(f"expected {quote(mark)}")
        self._at += 1

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._text) - 16 or "Unterminated" in error.msg
                if cut_short and len(self._text) - self._at > LONGEST_LINE:
                    raise TooLarge(f"a row is longer than {LONGEST_LINE:,} characters") from None
                if not (cut_short and self._fill()):
                    self._at = error.pos
                    raise self._fault(error.msg.lower()) from None
            except (ValueError, RecursionError):
                raise self._fault("a number is too long, or the nesting too deep") from None
            else:
                if end < len(self._text) - 2 or not self._fill():  # "1e-" may go on as "1e-5"
                    self._at = end
                    return value

    def _fault(self, cause: str) -> Invalid:
        line = self._lines_before + self._text.count("\n", 0, self._at) + 1
        return Invalid(f"line {line} is not valid JSON rows: {cause}")


def _is_list_of_names(names: Any) -> bool:
    return isinstance(names, list) and all(isinstance(name, str) for name in names)


def _flatten(row: dict[str, Any], depth: int) -> dict[str, Any]:
    """Nested objects become columns such as "stats.kills"."""
    if dict not in map(type, row.values()):
        return row
    if depth == 0:
        raise TooLarge("a row's objects are nested too deeply")
    flat = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat.update({f"{key}.{k}": v for k, v in _flatten(value, depth - 1).items()})
        else:
            flat[key] = value
    return flat


def _column(values: list[Any]) -> pa.Array:
    if set(map(type, values)) <= {int, float, type(None)}:
        try:
            column = pa.array(values)
            return column.cast(pa.float64()) if pa.types.is_null(column.type) else column
        except (pa.ArrowInvalid, OverflowError):
            pass  # integers too large for their column: read them as written
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return storable(value).strip()
    return None if value is None else json.dumps(value)
