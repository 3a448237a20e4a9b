import numpy as np
import pytest

from asktell_kernels import add_to_rows, select_from, select_rows
from tests.support.arrays import noise
from tests.support.gpu import sized, to_gpu, to_host

TABLE_ROWS, IDS = sized((4, 7), (50_000, 400_001))


def case(row_shape, dtype, id_type=np.int64):
    """Small whole numbers, whose sums are exact in any order."""
    random = np.random.default_rng(1)
    table = random.integers(0, 9, (TABLE_ROWS, *row_shape)).astype(dtype)
    ids = random.integers(-1, TABLE_ROWS, IDS).astype(id_type)
    ids[:3] = -1, TABLE_ROWS - 1, TABLE_ROWS - 1
    return table, ids, random.integers(0, 9, (IDS, *row_shape)).astype(dtype)


CASES = [
    ((), np.int64, np.int32),
    ((3,), np.float16, np.int64),
    ((2, 3), np.int8, np.int64),
    (sized((11,), (64,)), np.float32, np.int64),
    (sized((9,), (131,)), np.float64, np.int32),
]


@pytest.mark.parametrize("arguments", CASES)
def test_selecting_skips_padding_and_adds_to_out(arguments):
    table, ids, rows = case(*arguments)
    found = select_rows(to_gpu(table), to_gpu(ids), device="cuda")
    np.testing.assert_array_equal(to_host(found), select_rows(table, ids), strict=True)
    out = to_gpu(rows)
    select_rows(table, ids, out, device="cuda")
    np.testing.assert_array_equal(to_host(out), select_rows(table, ids, rows))


@pytest.mark.parametrize("arguments", CASES)
def test_repeated_ids_all_count(arguments):
    table, ids, rows = case(*arguments)
    found = to_gpu(table)
    add_to_rows(found, to_gpu(ids), to_gpu(rows), device="cuda")
    add_to_rows(table, ids, rows)
    np.testing.assert_array_equal(to_host(found), table)


@pytest.mark.parametrize("place", [np.array, to_gpu])
def test_a_strided_table_is_updated_in_place_and_its_padding_is_not(place):
    table, ids, rows = case((4,), np.float32)
    found = place(table)
    add_to_rows(found[:, ::2], ids, rows[:, :2], device="cuda")
    add_to_rows(table[:, ::2], ids, rows[:, :2])
    assert (found == place(table)).all()


def test_select_from_takes_ids_of_any_shape_and_values_of_any_type():
    values, ids = noise(5) > 0, np.array([[4, 0, 1], [2, 2, 3]], np.uint8)
    np.testing.assert_array_equal(
        to_host(select_from(to_gpu(values), ids, device="cuda")), values[ids]
    )
    assert select_from(values, np.zeros((0, 2), int), device="cuda").shape == (0, 2)
    assert select_from(values, 3, device="cuda") == values[3]


@pytest.mark.parametrize("bad", [-2, TABLE_ROWS, 2**32])
def test_a_bad_id_is_refused_before_anything_is_written(bad):
    table, ids, rows = case((3,), np.float32)
    ids[-1], found = bad, to_gpu(table)
    with pytest.raises(IndexError, match=str(bad)):
        add_to_rows(found, to_gpu(ids), rows, device="cuda")
    np.testing.assert_array_equal(to_host(found), table)


def test_a_table_that_is_its_own_ids_cannot_send_a_write_astray():
    table = np.arange(IDS)[::-1].copy()
    found = to_gpu(table)
    add_to_rows(found, found, found, device="cuda")
    np.testing.assert_array_equal(to_host(found), table + np.arange(IDS))
