import datetime
import io
import zipfile

import openpyxl
import pytest

from asktell_service.errors import Invalid, TooLarge
from asktell_service.limits import Limits
from asktell_service.readers.sheet import read_sheet
from tests.support.tables import LIMITS, read, workbook

ROWS = [["name", "score", "rate"], ["Zoë", 1520.5, 1.234], ['Di, "Fu"', 980, -0.25], ["Cy", 12, 3]]
COLUMNS = {name: list(cells) for name, *cells in zip(*ROWS, strict=True)}


def repacked(content, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


def hidden_second_sheet():
    book = openpyxl.load_workbook(io.BytesIO(workbook(lists=[["a"], [1]], data=ROWS)))
    book["lists"].sheet_state, book.active = "hidden", 1
    book.save(file := io.BytesIO())
    return file.getvalue()


LAID_OUT = {
    "plain": lambda: workbook(data=ROWS),
    "a title and totals": lambda: workbook(
        data=[["Season 3"], [], *ROWS, ["Total", 2512.5, 3.984]]
    ),
    "a margin": lambda: workbook(data=[[], [None, "Season 3"], *([None, *row] for row in ROWS)]),
    "empty sheets": lambda: workbook(first=[], data=ROWS, last=[[None]]),
    "a sheet of notes": lambda: workbook(notes=[["read me"]], data=ROWS),
    "a hidden sheet": hidden_second_sheet,
    "numbers as text": lambda: workbook(data=[list(map(str, row)) for row in ROWS]),
    "rounded for show": lambda: workbook({"B": "#,##0", "C": "0.0"}, data=ROWS),
    "a wrong declared size": lambda: repacked(
        workbook(data=ROWS), lambda xml: xml.replace(b"A1:C4", b"A1:A1")
    ),
}


@pytest.mark.parametrize("form", LAID_OUT)
def test_a_sheet_as_people_lay_it_out_reads_as_the_clean_table(form):
    found = read(LAID_OUT[form]())
    assert (found.columns, found.description.format) == (COLUMNS, "xlsx")


def test_cells_keep_the_meaning_that_their_format_gives_them():
    day, lap = datetime.datetime(2024, 1, 31), datetime.timedelta(hours=25, seconds=1.5)
    rows = [
        ["code", "wins", "paid", "day", "lap", "best", "won"],
        [7, 0.07, -4.5, day, lap, datetime.time(0, 2, 57), True],
        [12, 1, 90, day.replace(hour=9), "#DIV/0!", None, False],
    ]
    found = read(workbook({"A": "000", "B": "0%", "C": "[$€-407]#,##0.00"}, data=rows))
    assert found.columns == {
        "code": [7, 12],
        "wins": [0.07, 1],
        "paid": [-4.5, 90],
        "day": ["2024-01-31", "2024-01-31 09:00:00"],
        "lap": [90_001.5, None],
        "best": [177, None],
        "won": ["true", "false"],
    }
    units = [column.unit for column in found.description.columns]
    assert units == [None, "%", "€", None, "duration", "duration", None]


def test_several_sheets_with_data_need_a_choice():
    book = workbook(Notes=[["version", 2]], Players=ROWS)
    with pytest.raises(Invalid, match="sheets 'Notes', 'Players'; set the option sheet"):
        read(book)
    assert read(book, sheet="players").columns == COLUMNS
    assert read_sheet(book, LIMITS, sheet="Players").rows[1] == (3, ['Di, "Fu"', "980", "-0.25"])
    with pytest.raises(Invalid, match="nearest known name is 'Players'"):
        read(book, sheet="Player")


def test_a_decimal_comma_in_text_never_changes_a_true_number():
    book = workbook(data=[["a", "b"], [1.234, "2,5"], [2.345, "3,5"], [1, 4]])
    with pytest.raises(Invalid, match="row 2, column 'b': '2,5'"):
        read(book)
    assert read(book, decimal="comma").columns == {"a": [1.234, 2.345, 1], "b": [2.5, 3.5, 4]}


def test_formulas_without_a_saved_result_are_pointed_out():
    found = read(workbook(data=[["a", "b"], [1, 5], [2, "=A3*2"]]))
    assert "first in B3" in found.description.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: workbook(data=[]), "no rows"),
        (lambda: workbook(data=ROWS)[:-40], "damaged or cut short"),
        (lambda: repacked(workbook(data=ROWS), lambda xml: xml[:-60]), "damaged or cut short"),
        (lambda: b"\xd0\xcf\x11\xe0 and so on", r"\.xls workbook"),
    ],
)
def test_a_fault_is_named(content, message):
    with pytest.raises(Invalid, match=message):
        read(content())


def test_a_small_workbook_may_not_unpack_past_the_limit():
    limits = Limits(dataset_bytes=10**5)
    padded = repacked(workbook(data=ROWS), lambda xml: xml + b" " * 10**6)
    repeated = workbook(data=[["x" * 30_000, i] for i in range(9)])
    sparse = workbook(data=[*[[1]] * 200, [None] * 999 + [1]])
    for content in (padded, repeated, sparse):
        assert len(content) < 10**4
        with pytest.raises(TooLarge, match="unpacked"):
            read(content, limits)
