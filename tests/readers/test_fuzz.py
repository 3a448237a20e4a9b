"""Whatever the bytes, reading gives a table or a refusal; what we write, we read back."""

import contextlib
import csv
import io

import numpy as np
import pyarrow as pa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asktell_service.errors import Refusal
from asktell_service.readers import cells
from asktell_service.readers.export import plain_cell, safe_cell
from asktell_service.readers.sheet import read_sheet
from tests.support.tables import LIMITS, npy, parquet, read

seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

TOKENS = [
    *',,;;\t| \n\n\n\r""#-+.e%$[]{}:\0é1230',
    "NA",
    "inf",
    "1,5",
    "1.234",
    "x",
    "Total",
    "sep=",
]
scraps = st.lists(st.sampled_from(TOKENS), max_size=60).map("".join)
FILES = [
    b'id,a,b\n1,2.5,"x"\n2,NA,y\n',
    b'{"columns": ["a", "b"], "rows": [[1, "x"], [2.5e3, null]]}',
    b'{"a": 1, "b": {"c": true}}\n{"a": 2}\n',
    npy(np.ones((3, 2))),
    npy(np.ones(2, [("a", "f4"), ("b", "U2")])),
    parquet({"a": [1.5, None], "b": ["x", "y"]}, compression="none", store_schema=False),
]


@st.composite
def damaged_files(draw):
    content = bytearray(draw(st.sampled_from(FILES)))
    for _ in range(draw(st.integers(1, 3))):
        content[draw(st.integers(0, len(content) - 1))] = draw(st.integers(0, 255))
    return bytes(content)


def check_table_or_refusal(content):
    with contextlib.suppress(Refusal):
        description, columns = read(content)
        description.model_dump_json()
        for column in description.columns:
            assert len(columns[column.name]) == description.rows > 0
            assert columns[column.name].count(None) == column.missing


@seeded
@given(scraps, st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_any_text_is_a_table_or_refused(text, encoding):
    check_table_or_refusal(text.encode(encoding))


@seeded
@given(damaged_files() | st.binary(max_size=40))
def test_any_damaged_file_is_a_table_or_refused(content):
    check_table_or_refusal(content)


finite = st.floats(allow_nan=False, allow_infinity=False)
notes = st.text(" ,;\t\"\n|#=@-'aé1", max_size=8).map(lambda text: f"{text}z".strip())


@seeded
@given(st.lists(st.tuples(finite, notes, finite), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_a_written_sheet_reads_back_exactly(rows, delimiter):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerows([("a", "note", "b"), *((a, safe_cell(note), b) for a, note, b in rows)])
    sheet = read_sheet(text.getvalue().encode(), LIMITS, decimal="point")
    assert sheet.header == ["a", "note", "b"]
    found = [
        (sheet.number(a, n, "a"), note, sheet.number(b, n, "b")) for n, (a, note, b) in sheet.rows
    ]
    assert found == rows


@seeded
@given(st.text("0123456789.,-+e%$ −()", max_size=9), st.sampled_from(["point", "comma"]))
def test_a_cell_and_a_column_give_the_same_number(cell, decimal):
    column = cells.parse_numbers(pa.array([cell.strip()]), decimal)
    assert column.to_pylist() == [cells.parse_number(cell.strip(), decimal)]


@seeded
@given(st.text("'=+-@\t\r a", max_size=5))
def test_text_never_becomes_a_formula_and_comes_back(text):
    assert not safe_cell(text).lstrip(" ").startswith(("=", "+", "-", "@"))
    assert plain_cell(safe_cell(text)) == text
