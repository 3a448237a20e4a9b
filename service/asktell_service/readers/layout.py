"""Finding the delimiter and the header of a text file from its first lines."""

import csv
import itertools
import re
from collections import Counter
from typing import NamedTuple

from asktell_service.errors import Invalid
from asktell_service.readers.cells import SHORT, is_number, is_word
from asktell_service.readers.options import DELIMITERS, ReadOptions

HEAD_LINES = 200
NO_DELIMITER = "\0"  # reading removes it from the text, so it splits nothing

_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?\s*$', re.IGNORECASE)
_TAG = re.compile(r"#[^#\s]")  # a player's tag or a colour, where a comment has a space
_SEPARATING_COMMA = re.compile(r"(?<![0-9]),|,(?![0-9])")


class Layout(NamedTuple):
    delimiter: str
    header: list[str] | None
    width: int
    first_line: int  # of the rows, counted from 1
    skipped: list[int]  # lines above the rows that hold something other than the header
    tagged: bool


class _Row(NamedTuple):
    line: int
    last_line: int  # later than `line` if a quoted cell holds a line break
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def is_remark(cells: list[str], width: int, tagged: bool) -> bool:
    """A comment or a code fence. `tagged` says that the table's rows begin with "#" too."""
    if cells[0].startswith("#") and len(cells) != width:
        return not (_TAG.match(cells[0]) and (tagged or any(map(is_number, cells[1:]))))
    return cells[0].startswith("```")


def find_layout(head: str, options: ReadOptions) -> Layout:
    lines = head.split("\n", HEAD_LINES)[:HEAD_LINES]
    hint = _EXCEL_HINT.match(lines[0])
    if hint:
        lines[0] = ""
    if options.delimiter:
        delimiter = DELIMITERS[options.delimiter]
    else:
        delimiter = hint[1] if hint else _find_delimiter(lines)
    rows = _split(lines, delimiter)
    width = _usual_width(rows)
    tagged = any(len(row.cells) == width and _TAG.match(row.cells[0]) for row in _body(rows))
    table = [row for row in rows if not is_remark(row.cells, width, tagged)]
    if not table:
        raise Invalid("the file has no rows")
    if options.header is None:
        header, first_line = _find_header(table)
    elif options.header == 0:
        header, first_line = None, table[0].line
    else:
        header = next((row for row in rows if row.line == options.header), None)
        if header is None:
            raise Invalid(f"header: line {options.header} of the file is empty")
        first_line = header.last_line + 1
    names = None if header is None else _names(header.cells, width, delimiter)
    skipped = [row.line for row in rows if row.line < first_line and row is not header]
    return Layout(delimiter, names, len(names) if names else width, first_line, skipped, tagged)


def _split(lines: list[str], delimiter: str) -> list[_Row]:
    """The rows that are not empty. Faults are left for the real reading to report."""
    padding = " " if delimiter == " " else ""
    reader = csv.reader(
        (line.strip(padding) + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    rows: list[_Row] = []
    while True:
        line = reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return rows
        except csv.Error:
            cells = ["?"]
        if any(cells):
            rows.append(_Row(line, reader.line_num, cells))


def _body(rows: list[_Row]) -> list[_Row]:
    """The later half, which is past any title and header."""
    return rows[len(rows) // 2 :]


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows[len(rows) // 3 :])
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fit(rows: list[_Row]) -> float:
    """The share of rows that have the usual width, plus the share of text that is in numbers."""
    width = _usual_width(rows)
    cells = [cell for row in _body(rows) for cell in row.cells[:100]]
    in_numbers = sum(len(cell) + 1 for cell in cells if is_number(cell))
    regular = sum(len(row.cells) == width for row in rows)
    return regular / len(rows) + in_numbers / sum(len(cell) + 1 for cell in cells)


def _find_delimiter(lines: list[str]) -> str:
    splits = {delimiter: _split(lines, delimiter) for delimiter in DELIMITERS.values()}
    fits = {mark: _fit(rows) for mark, rows in splits.items() if _usual_width(rows) > 1}
    # Spaces occur in any text, so they count only where they bring out numbers.
    by_spaces = fits.pop(" ", 0)
    best = max(fits, key=lambda mark: fits[mark], default=NO_DELIMITER)
    if best == "," and not any(map(_SEPARATING_COMMA.search, lines)):
        # Every comma stands between digits, so each may be a decimal comma.
        if by_spaces >= fits[best]:
            return " "
        first = splits[best][0].cells
        if len(first) == 1 and is_word(first[0]) and _usual_width(splits[best]) == 2:
            return NO_DELIMITER
    if best == NO_DELIMITER and by_spaces:
        return " " if any(any(map(is_number, row.cells)) for row in _body(splits[" "])) else best
    return best


def _find_header(rows: list[_Row]) -> tuple[_Row | None, int]:
    """The header, if there is one, and the line that the rows begin on."""
    columns = list(itertools.zip_longest(*(row.cells for row in _body(rows)), fillvalue=""))
    numeric = [i for i, cells in enumerate(columns) if _mostly_numbers(cells)]
    used = sum(map(any, columns))
    rows = list(itertools.dropwhile(lambda row: _is_title(row, used), rows)) or rows
    if rows[1:] and _names_distances(rows[0], columns, numeric):
        return rows[0], rows[0].last_line + 1
    above = list(itertools.takewhile(lambda row: not _is_data(row, numeric, used), rows))
    if not above:
        if len(rows) > 1 and _is_numbered_header(rows[0], rows[1], numeric):
            return rows[0], rows[0].last_line + 1
        return None, rows[0].line
    above = [row for row in above if any(map(is_word, row.cells))]
    if not above:
        return None, rows[0].line
    if numeric:
        above = _after_last_gap(above)
    # The first of the fullest: group names above it have gaps, and a row of units below it must
    # not pass unseen. The first cell is not counted, as an index column has no name.
    header = max(above, key=lambda row: sum(map(bool, row.cells[1:])))
    below = next((row for row in rows if row.line > header.line), header)
    is_rule = len(below.cells) > 1 and not "".join(below.cells).strip("-=")
    return header, (below if is_rule else header).last_line + 1


def _mostly_numbers(cells: tuple[str, ...]) -> bool:
    numbers = sum(map(is_number, cells))
    return numbers > 0 and numbers >= sum(map(is_word, cells))


def _is_title(row: _Row, used: int) -> bool:
    return used > 1 and row.filled == 1 and is_word(row.cells[0])


def _is_data(row: _Row, numeric: list[int], used: int) -> bool:
    cells = [row.cells[i] for i in numeric if i < len(row.cells)]
    numbers, words = [cell for cell in cells if is_number(cell)], sum(map(is_word, cells))
    if words:  # a header may name a column 2024, but hardly 1.5
        return not all(map(str.isdigit, numbers)) or (len(numbers) > words and not _years(numbers))
    is_detail = row.filled == 2 < used - 1 and is_word(row.cells[0]) and bool(row.cells[1])
    return bool(numbers) and not is_detail  # a detail of the export: "Rows,344"


def _names_distances(row: _Row, columns: list[tuple[str, ...]], numeric: list[int]) -> bool:
    """Columns named 5K and 10K, above numbers that are never written so."""
    named = [(row.cells[i], columns[i]) for i in numeric if i < len(row.cells)]
    return (
        bool(named)
        and all(
            is_word(name) or (_is_short(name) and not any(map(_is_short, cells)))
            for name, cells in named
        )
        and any(_is_short(name) for name, _ in named)
    )


def _is_short(cell: str) -> bool:
    return is_number(cell) and re.search(SHORT, cell) is not None


def _years(cells: list[str]) -> bool:
    return all(re.fullmatch("(19|20)[0-9][0-9]", cell) for cell in cells)


def _is_numbered_header(row: _Row, below: _Row, numeric: list[int]) -> bool:
    """Columns named by years, or 0, 1, 2 as a data frame of a bare array writes them."""
    names = [row.cells[i] for i in numeric if i < len(row.cells) and row.cells[i]]
    values = [below.cells[i] for i in numeric if i < len(below.cells)]
    if len(names) < 2:
        return False
    if _years(names):
        return is_word(row.cells[0]) and names == sorted(set(names)) and not _years(values[-1:])
    counted = names == [str(i) for i in range(len(names))]
    return counted and all(re.search("[.,]", cell) for cell in values[-len(names) :])


def _after_last_gap(rows: list[_Row]) -> list[_Row]:
    """An empty line parts the notes at the top of a sheet from its table."""
    starts = [i for i in range(1, len(rows)) if rows[i].line > rows[i - 1].last_line + 1]
    later = rows[starts[-1] :] if starts else rows
    return later if later[0].filled >= rows[0].filled or len(later) > 1 else rows


def _names(cells: list[str], width: int, delimiter: str) -> list[str]:
    names = [cells[0].removeprefix("# "), *cells[1:]]  # NumPy writes its header as a comment
    has_row_names = delimiter == " " and len(names) == width - 1  # as R writes them
    return ["", *names] if has_row_names else names
