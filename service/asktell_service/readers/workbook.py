"""One sheet of an .xlsx workbook, written out as CSV so that it is read by the same rules."""

import contextlib
import csv
import datetime
import gzip
import io
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any, cast

from asktell_service.errors import Invalid, Refusal, quote, suggest
from asktell_service.limits import Limits
from asktell_service.readers.batches import check_size
from asktell_service.readers.delimited import DelimitedFile
from asktell_service.readers.names import check_width
from asktell_service.readers.options import ReadOptions
from asktell_service.readers.text import Text

MAGIC = b"PK\x03\x04"
_MOST_ROWS = 2**20  # of an Excel sheet
_LARGEST_SHARED_PART = 2**28  # openpyxl streams sheets, but holds the strings and styles whole
_LITERALS = re.compile(r'"[^"]*"|\\.|_.|\[[^]]*]')  # in a number format
_CURRENCY = re.compile(r"[€£¥]|(?<!\[)\$")  # [$-409] names a locale, and [$$-409] dollars

# About what a sheet has beside its cells, such as validation rules.
warnings.filterwarnings("ignore", module="openpyxl")


@contextlib.contextmanager
def open_sheet(
    file: IO[bytes], options: ReadOptions, limits: Limits, text_bytes: int
) -> Iterator[DelimitedFile]:
    """Its lines are the sheet's rows. As CSV, it may take up to `text_bytes`."""
    with tempfile.TemporaryFile() as ragged, tempfile.TemporaryFile() as padded:
        with _faults_named():
            _check_archive(file, limits)
            sheet, notes = _choose(_open(file, values=True), options.sheet)
            copy = _Copy(options.decimal == "comma", limits, text_bytes)
            copy.write(sheet, ragged)
            if copy.blanks:
                notes += copy.unsaved_formulas(_open(file, values=False), sheet)
        copy.pad(ragged, padded)
        padded.seek(0)
        decimal = options.decimal or ("point" if copy.has_fractions else None)
        with gzip.GzipFile(fileobj=padded, mode="rb") as unpacked:
            text = Text(cast(IO[bytes], unpacked), "utf-8")
            text.warnings += notes
            settled = options.model_copy(update={"delimiter": "comma", "decimal": decimal})
            yield DelimitedFile(text, settled, limits)


@contextlib.contextmanager
def _faults_named() -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # openpyxl raises whatever its parsing happens to hit
        if isinstance(error, OSError) and error.errno not in (None, 22):
            raise  # the disk's fault, not a seek to where a damaged archive points
        raise Invalid(f"the workbook is damaged or cut short: {quote(error, 120)}") from None


def _check_archive(file: IO[bytes], limits: Limits) -> None:
    """By the declared sizes, past which `zipfile` never reads."""
    with zipfile.ZipFile(file) as archive:
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    if "xl/workbook.xml" not in sizes:
        raise Invalid("the file is a zip archive, but no .xlsx workbook; unpack it, or save as one")
    check_size(sum(sizes.values()), limits.dataset_bytes)
    shared = (size for name, size in sizes.items() if not name.startswith("xl/worksheets/"))
    check_size(max(shared), _LARGEST_SHARED_PART)


def _open(file: IO[bytes], values: bool) -> Any:
    import openpyxl  # slow to import, and most tables are not workbooks

    book = openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # programs declare them wrongly, and rows would be cut to them
    return book


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_ROWS:
            raise Invalid(f"the workbook is damaged: a sheet has over {_MOST_ROWS:,} rows")
        yield row


def _choose(book: Any, wanted: str | None) -> tuple[Any, list[str]]:
    """The sheet, and a warning if others were passed over."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted is not None:
        for title, sheet in sheets.items():
            if title.strip().casefold() == wanted.strip().casefold():  # as Excel compares them
                return sheet, []
        raise Invalid(f"sheet: there is none named {quote(wanted)}{suggest(wanted, sheets)}")
    filled = [sheet for sheet in sheets.values() if _holds(sheet, object)]
    filled = [sheet for sheet in filled if sheet.sheet_state == "visible"] or filled
    if not filled:
        raise Invalid("the workbook has no rows")
    if len(filled) == 1:
        return filled[0], []
    tables = [sheet for sheet in filled if _holds(sheet, (int, float))]
    if len(tables) == 1:
        only = f"Read the sheet {quote(tables[0].title)}, the only one with numbers."
        return tables[0], [f"{only} The option sheet can name another."]
    titles = ", ".join(quote(sheet.title) for sheet in filled[:20])
    raise Invalid(f"the workbook has data on the sheets {titles}; set the option sheet to one")


def _holds(sheet: Any, kinds: type | tuple[type, ...]) -> bool:
    values = (cell.value for row in _rows(sheet) for cell in row)
    return any(value is not None and isinstance(value, kinds) for value in values)


class _Copy:
    """Writes a sheet's rows as they come, and pads them once its width is known.

    Both copies are compressed, since one long text may stand in any number of cells.
    """

    def __init__(self, decimal_comma: bool, limits: Limits, text_bytes: int) -> None:
        self._mark = "," if decimal_comma else "."
        self._limits, self._text_bytes = limits, text_bytes
        self._margin, self._width = limits.dataset_columns, 0  # empty columns at the left; all
        self._size = self._filled_rows = 0
        self.has_fractions = False
        self.blanks = False  # cells that the file lists with no value: styled ones, or formulas

    def write(self, sheet: Any, target: IO[bytes]) -> None:
        with _compressing(target) as text:
            writer = csv.writer(text, lineterminator="\n")
            for row in _rows(sheet):
                cells = [self._written(cell) for cell in row]
                filled = [i for i, cell in enumerate(cells) if cell]
                if filled:
                    self._margin = min(self._margin, filled[0])
                    self._width = max(self._width, filled[-1] + 1)
                    self._filled_rows += 1
                    self._size += sum(map(len, cells))
                    check_width(self._width, self._limits)
                    check_size(self._size + self._filled_rows * self._width, self._text_bytes)
                end = filled[-1] + 1 if filled else 0
                writer.writerow([end, *cells[:end]])

    def pad(self, source: IO[bytes], target: IO[bytes]) -> None:
        source.seek(0)
        with gzip.open(source, "rt", encoding="utf-8") as lines, _compressing(target) as text:
            for line in lines:
                count, _, cells = line.rstrip("\n").partition(",")
                text.write(cells and cells[self._margin :] + "," * (self._width - int(count)))
                text.write("\n")

    @staticmethod
    def unsaved_formulas(with_formulas: Any, sheet: Any) -> list[str]:
        """A program that writes a workbook leaves its formulas for the spreadsheet to work out."""
        for formulas, values in zip(_rows(with_formulas[sheet.title]), _rows(sheet), strict=True):
            for formula, cell in zip(formulas, values, strict=True):
                if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                    return [
                        f"Formulas that have no saved result, first in {formula.coordinate}, count "
                        "as missing values; open the workbook in a spreadsheet and save it."
                    ]
        return []

    def _written(self, cell: Any) -> str:
        value = cell.value
        if value is None:
            self.blanks |= hasattr(cell, "coordinate")
            return ""
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | float):
            return self._number(value, cell.number_format or "")
        if isinstance(value, datetime.time):
            value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
        if isinstance(value, datetime.timedelta):
            return self._duration(value.total_seconds())
        if isinstance(value, datetime.datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        return " ".join(str(value).splitlines()).strip()

    def _number(self, value: float, shown_as: str) -> str:
        """With all its digits, and with the unit or the leading zeros that the sheet shows."""
        if "%" in shown_as and "%" in _LITERALS.sub("", shown_as):
            return self._marked(f"{100 * value:.15g}%")
        digits = f"{value:.0f}" if abs(value) < 1e16 and value % 1 == 0 else repr(value)
        if digits.isdigit() and not shown_as.strip("0"):
            return digits.zfill(len(shown_as))
        currency = _CURRENCY.search(shown_as)
        return self._marked((currency[0] if currency else "") + digits)

    def _duration(self, seconds: float) -> str:
        if seconds < 0:
            return self._marked(repr(seconds))
        minutes, rest = divmod(round(seconds, 3), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:06.3f}"
        return self._marked(clock.removesuffix(".000"))

    def _marked(self, number: str) -> str:
        self.has_fractions |= "." in number
        return number.replace(".", self._mark)


def _compressing(target: IO[bytes]) -> io.TextIOWrapper:
    packed = gzip.GzipFile(fileobj=target, mode="wb", compresslevel=1)
    return io.TextIOWrapper(packed, "utf-8", "replace", newline="")
