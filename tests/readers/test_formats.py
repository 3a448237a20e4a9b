import contextlib
import datetime
import decimal
import io
import json

import numpy as np
import pyarrow as pa
import pytest

from asktell_service.errors import Invalid, TooLarge
from asktell_service.limits import Limits
from asktell_service.readers import text
from asktell_service.readers.batches import numbers
from asktell_service.readers.files import open_binary
from tests.support.tables import LIMITS, npy, parquet, read

OBJECTS = [{"a": 1.5e-7, "b": "x"}, {"a": 2, "b": None}]
NAMED = {"a": [1.5e-7, 2], "b": ["x", None]}
GRID = np.arange(6).reshape(3, 2)
BARE = {"column_1": [0, 2, 4], "column_2": [1, 3, 5]}


@pytest.mark.parametrize("block", [2**20, 31])
@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (json.dumps(OBJECTS), NAMED),
        (json.dumps(OBJECTS, indent=2).encode("utf-16"), NAMED),
        (json.dumps({"rows": OBJECTS, "note": 1}), NAMED),
        ("\n".join(map(json.dumps, OBJECTS)), NAMED),
        ('{"columns": ["a", "b"], "data": [[1.5e-7, "x"], [2, null]]}', NAMED),
        ('[{"a": "1.5e-7", "b": "x"}, {"a": 2},]', NAMED),
        (f"// exported\n{json.dumps(OBJECTS)}", NAMED),
        (f"```json\n{json.dumps(OBJECTS)}\n```", NAMED),
        (json.dumps(GRID.tolist()), BARE),
        (json.dumps([1e-5] * 20), {"column_1": [1e-5] * 20}),
        ('[{"a": NaN}, {"a": 1, "s": {"on": true}}]', {"a": [None, 1], "s.on": [None, "true"]}),
    ],
)
def test_json_rows_come_in_several_shapes(content, columns, block, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    assert read(content).columns == columns


@pytest.mark.parametrize(
    "array",
    [GRID, np.asfortranarray(GRID), *(GRID.astype(kind) for kind in ("f2", "f4", ">f8", ">u2"))],
)
def test_arrays_of_any_order_and_number_type_read_alike(array):
    found = read(npy(array))
    assert found.columns == BARE
    assert not found.description.header


def test_an_array_of_records_has_named_columns():
    records = np.array([(1.5, "é"), (np.inf, "")], [("a", "f4"), ("b", "U3")])
    assert read(npy(records)).columns == {"a": [1.5, None], "b": ["é", None]}


def test_parquet_types_become_numbers_or_text():
    found = read(
        parquet(
            {
                "count": pa.array([1, None], pa.uint8()),
                "price": [decimal.Decimal("1.25"), None],
                "lasted": [datetime.timedelta(minutes=1), None],
                "kind": pa.array(["a", "b"]).dictionary_encode(),
                "won": [True, False],
                "day": [datetime.date(2024, 1, 2), None],
                "stats": [{"kills": 3.0}, {"kills": float("nan")}],
                "path": [[1], [2]],
            }
        )
    )
    assert found.columns == {
        "count": [1, None],
        "price": [1.25, None],
        "lasted": [60, None],
        "kind": ["a", "b"],
        "won": ["true", "false"],
        "day": ["2024-01-02", None],
        "stats.kills": [3, None],
    }
    assert "'path'" in found.description.warnings[0]


@pytest.mark.parametrize("form", ["npy", "parquet"])
def test_pieces_cover_the_rows_once(form):
    values = np.arange(1000.0)
    content = npy(values) if form == "npy" else parquet({"column_1": values}, row_group_size=300)
    table = open_binary(lambda: contextlib.nullcontext(io.BytesIO(content)), LIMITS)
    pieces = list(table.pieces(cells=512))
    assert len(pieces) > 4
    for piece in pieces:
        expected = values[piece.first_row : piece.first_row + piece.rows]
        np.testing.assert_array_equal(numbers(piece.load(), "column_1"), expected)
    assert sum(piece.rows for piece in pieces) == 1000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[[1, 2], [3]]", "row 2 has 1 value where the table has 2"),
        ('[{"a": 1}, [2]]', "row 2: .* all objects or all lists"),
        ('[{"a": 1}, {"a": 2}, {"a": "two"}]', "row 3, column 'a': 'two'"),
        ('[{"a": 1},\n{"a": }]', "line 2 is not valid JSON"),
        ('[{"a": 1}', "expected ','"),
        ('{"a": [1, 2]}', "array of rows"),
        ("[" * 50_000, "nesting"),
        ("[]", "no rows"),
        (npy(np.array([{}], object)), "pickled"),
        (npy(np.zeros((2, 2, 2))), "shape"),
        (npy(np.zeros((0, 2))), "no rows"),
        (npy(np.zeros(2, complex)), "complex"),
        (npy(GRID)[:-1], "cut short"),
        (npy(GRID)[:20], "header is damaged"),
        (parquet({"a": [1]})[:-9], "damaged or cut short"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_is_named(content, message):
    with pytest.raises(Invalid, match=message):
        read(content)


def test_a_small_parquet_file_may_not_unpack_past_the_limit():
    with pytest.raises(TooLarge, match="unpacked"):
        read(parquet({"a": np.zeros(10**6)}), Limits(dataset_bytes=10**5))
    repeated = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["x" * 10**5])
    with pytest.raises(TooLarge, match="unpacked"):
        read(parquet({"a": repeated}, store_schema=False))


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_the_names_of_records_may_be_in_any_script():
    records = np.array([(1.5, 2)], [("счёт", "f8"), ("Zoë", "i4")])
    assert read(npy(records)).columns == {"счёт": [1.5], "Zoë": [2]}


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_text_may_be_delta_encoded(encoding):
    columns = {"name": ["ann", "anna", None], "kills": [1, 2, 3]}
    content = parquet(columns, use_dictionary=False, column_encoding={"name": encoding})
    assert read(content).columns == columns


def test_delta_encoded_text_is_measured_before_a_batch_of_it_is_held(monkeypatch):
    monkeypatch.setattr("asktell_service.readers.parquet._LARGEST_BATCH", 10**6)
    options = {"use_dictionary": False, "column_encoding": {"a": "DELTA_BYTE_ARRAY"}}
    with pytest.raises(TooLarge, match="unpacked"):
        read(parquet({"a": ["x" * 10**4] * 500}, **options))
