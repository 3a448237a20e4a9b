"""Taking a spreadsheet's rows of totals out of its table, and saying which they were.

A row is a total if it adds up the rows above it, and either says so or ends the table. At either
end of the table it is enough that its only word is one such as "Total" or "Average".
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.errors import quote
from asktell_service.readers import cells
from asktell_service.readers.blocks import Block
from asktell_service.readers.scans import holds_any

_SUM = "(sub|grand )?totals?|sum|summe|gesamt"
_SAYS_SUM = rf"(?i)\b({_SUM})\b"
_LABEL = re.compile(f"({_SUM}|average|mean):?", re.IGNORECASE)
_END_ROWS = 8  # how far from an end of the table its totals and footers reach
_FEWEST_ADDED = 5  # rows, for a sum with no label not to be chance
_ROUNDING = 1e-3  # a sheet adds up more digits than it saves
_LISTED = 10


class Totals:
    def __init__(self) -> None:
        self._rows = self._skipped = 0
        self._listed: list[str] = []
        # By column, of the rows so far: their sum, the same at the last total, and the largest.
        self._sums: dict[str, tuple[float, float, float]] = {}

    @property
    def warnings(self) -> list[str]:
        more = f" and {self._skipped - _LISTED:,} more" * (self._skipped > _LISTED)
        return [f"Skipped as totals: {', '.join(self._listed)}{more}."] if self._skipped else []

    def without(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block, is_last in _with_last(blocks):
            skipped = self._find(block, is_last)
            for row in np.flatnonzero(skipped)[: _LISTED - len(self._listed)]:
                label = next((quote(word) for word in _words(block, row)), "the row")
                self._listed.append(f"{label} on line {block.lines[row]}")
            self._rows += int(np.count_nonzero(~skipped))
            self._skipped += int(np.count_nonzero(skipped))
            if not skipped.all():
                yield block.take(np.flatnonzero(~skipped)) if skipped.any() else block

    def _find(self, block: Block, is_last: bool) -> np.ndarray:
        count = len(block.lines)
        numbers, says_sum = {}, np.zeros(count, bool)
        for name, column in block.columns.items():
            values = block.numbers[name]
            if values.null_count and holds_any(column, (b"total", b"sum", b"gesamt")):
                words = pc.match_substring_regex(column, _SAYS_SUM)
                says_sum |= words.to_numpy(zero_copy_only=False)
            if values.null_count < count:
                numbers[name] = values.to_numpy(zero_copy_only=False)

        top, foot = np.zeros(count, bool), np.zeros(count, bool)
        for row in range(0 if self._rows else min(count - 1, _END_ROWS)):
            if not _is_labelled(block, row):
                break
            top[row] = True
        suspects, end = says_sum | top, count
        if is_last:
            while end > max(1, count - _END_ROWS) and (
                _is_labelled(block, end - 1) or _is_note(block, end - 1)
            ):
                end -= 1
                foot[end] = _is_labelled(block, end)
            suspects[end - 1 :] = True
        skipped = top | foot | self._add_up(numbers, suspects, says_sum)
        # Notes below a total are its footer; with none above them, they are rows with gaps.
        skipped[end - 1 :] = np.logical_or.accumulate(skipped[end - 1 :])
        return skipped

    def _add_up(
        self, numbers: dict[str, np.ndarray], suspects: np.ndarray, says_sum: np.ndarray
    ) -> np.ndarray:
        """The suspects whose numbers mostly sum the other rows above, or those since a suspect."""
        rows = np.flatnonzero(suspects)
        filled, sums = np.zeros(len(rows)), np.zeros(len(rows))
        for name, values in numbers.items():
            total, at_suspect, largest = self._sums.get(name, (0.0, 0.0, 0.0))
            counted = np.isfinite(values) & ~suspects
            others = values if counted.all() else np.where(counted, values, 0)
            own, largest = values[rows], max(largest, np.abs(others).max())
            with np.errstate(over="ignore", invalid="ignore"):
                if not len(rows):
                    self._sums[name] = total + others.sum(), at_suspect, largest
                    continue
                running = total + np.cumsum(others)
                above = running[rows]
                since = np.diff(above, prepend=at_suspect)
                error = np.minimum(np.abs(own - above), np.abs(own - since))
                stands_out = says_sum[rows] | (np.abs(own) / 2 > largest)
                sums += stands_out & (error < _ROUNDING * np.abs(own))
            filled += np.isfinite(own) & (own != 0)
            self._sums[name] = running[-1], above[-1], largest
        found = np.zeros(len(suspects), bool)
        enough = says_sum[rows] | (self._rows + rows >= _FEWEST_ADDED)
        found[rows] = enough & (sums > 0) & (2 * sums >= filled)
        return found


def _with_last(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    """Each block, and whether it is the last. The end of the table is never split between two."""
    held = None
    for block in blocks:
        if held and len(block.lines) < _END_ROWS:
            rows = np.arange(len(held.lines))
            held, block = held.take(rows[:-_END_ROWS]), held.take(rows[-_END_ROWS:]).join(block)
        if held and len(held.lines):
            yield held, False
        held = block
    if held:
        yield held, True


def _cells(block: Block, row: int) -> list[str]:
    return [column[row].as_py() for column in block.columns.values()]


def _words(block: Block, row: int) -> list[str]:
    return [cell for cell in _cells(block, row) if cells.is_word(cell)]


def _is_note(block: Block, row: int) -> bool:
    return len(block.columns) > 1 and not any(map(cells.is_number, _cells(block, row)))


def _is_labelled(block: Block, row: int) -> bool:
    """A word that other rows have too is a category."""
    words = _words(block, row)
    if len(words) != 1 or not _LABEL.fullmatch(words[0]):
        return False
    column: pa.Array = list(block.columns.values())[_cells(block, row).index(words[0])]
    return pc.equal(column, words[0]).true_count == 1
