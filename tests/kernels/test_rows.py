import numpy as np
import pytest
from numpy.testing import assert_array_equal

from asktell_kernels import add_to_rows, select_from, select_rows
from tests.support.arrays import layouts, noise, on_any_threads

CASES = [((101, 37), (9001,)), ((7,), (300,)), ((5, 2, 3), (4, 9)), ((3, 4), ()), ((3, 0), (2,))]


def some_ids(table, shape):
    return np.random.default_rng(1).integers(-1, len(table), shape)


def padded(table):
    """With a last row for id −1."""
    return np.concatenate([table, np.zeros_like(table[:1])])


def naive_add(table, ids, rows):
    total = padded(table)
    np.add.at(total, ids, rows)
    return total[:-1]


@pytest.mark.parametrize(("shape", "id_shape"), CASES)
def test_selected_rows_start_from_zero_or_add_to_out(shape, id_shape):
    table = noise(shape)
    ids = some_ids(table, id_shape)
    expected = padded(table)[ids]
    assert_array_equal(on_any_threads(lambda: select_rows(table, ids)), expected)
    added = on_any_threads(lambda: select_rows(table, ids, np.ones_like(expected)))
    assert_array_equal(added, expected + 1)


@pytest.mark.parametrize(("shape", "id_shape"), CASES)
def test_repeated_ids_all_count_in_order(shape, id_shape):
    table = noise(shape)
    ids, rows = some_ids(table, id_shape), noise(id_shape + shape[1:])

    def added():
        copy = table.copy()
        add_to_rows(copy, ids, rows)
        return copy

    assert_array_equal(on_any_threads(added), naive_add(table, ids, rows))


@pytest.mark.parametrize("shape", [(5, 7), (5, 2, 3)])
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_any_strides(shape, dtype):
    plain, ids = np.round(9 * noise(shape, dtype)), np.int16([4, 9, -1, 9, 0, 9, 4, 9, 2])[::2]
    for table, other in zip(layouts(plain), layouts(plain), strict=True):
        assert_array_equal(select_rows(table, ids), padded(plain)[ids])
        assert select_rows(table, ids, other) is other
        assert_array_equal(other, plain + padded(plain)[ids])
        add_to_rows(table, ids, other)
        assert_array_equal(table, naive_add(plain, ids, other))


@pytest.mark.parametrize("width", [48, 49])
def test_a_result_larger_than_the_cache_has_the_same_rows(width):
    table = noise((101, width))
    ids = some_ids(table, 90_001)
    assert np.array_equal(on_any_threads(lambda: select_rows(table, ids)), padded(table)[ids])


def test_a_table_may_be_its_own_rows_and_ids():
    table = np.array([1, 2, 0])
    add_to_rows(table, table, table)
    assert table.tolist() == [1, 3, 2]


@pytest.mark.parametrize(
    "values", [[True, False, True], [2**62 + 1, -3, 5], [0.5, np.nan, -np.inf]]
)
def test_select_from_copies_values_exactly(values):
    ids = np.uint8([[2, 0], [1, 1]])
    assert_array_equal(select_from(values, ids), np.array(values)[ids], strict=True)
    assert select_from(values, []).shape == (0,)


def test_only_padding_can_be_selected_from_an_empty_table():
    assert select_rows(np.empty((0, 2), "f4"), [-1]).tolist() == [[0, 0]]


@pytest.mark.parametrize("bad", [3, -2, 2**63 - 1])
def test_a_bad_id_changes_nothing(bad):
    table = np.zeros((3, 2))
    with pytest.raises(IndexError, match=f"ids holds {bad}"):
        add_to_rows(table, [0, bad], np.ones((2, 2)))
    with pytest.raises(IndexError, match=f"ids holds {bad}"):
        select_rows(np.ones((3, 2)), [0, 1, bad], table)
    assert not table.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: select_from([1, 2], [-1]), "ids holds -1"),
        (lambda: select_rows([1, 2], np.uint64([2**64 - 1])), "ids holds 18446744073709551615"),
        (lambda: select_rows([1, 2], [0.0]), "ids must be integers"),
        (lambda: select_rows(1, [0]), "table needs at least one axis"),
        (lambda: select_rows([[1, 2]], [0], np.zeros((2, 2))), r"out must have shape \(1, 2\)"),
        (lambda: add_to_rows(np.zeros((1, 2)), [0], [1, 2]), r"rows must have shape \(1, 2\)"),
        (lambda: add_to_rows(np.zeros(1, int), [0], [0.5]), "cannot add rows"),
        (lambda: add_to_rows([0.0], [0], [0.5]), "table must be a writable array"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((ValueError, IndexError), match=message):
        call()
