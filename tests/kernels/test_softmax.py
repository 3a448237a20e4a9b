import decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from asktell_kernels import softmax, softmax_fixed
from asktell_kernels._half import narrowed, widened
from asktell_kernels._softmax_fixed import _weights
from tests.support.arrays import layouts, noise, on_any_threads

# One for each loop: short rows, rows, rows in chunks, columns.
SHAPES = [((30_001, 7), -1), ((1001, 301), -1), ((3, 70_001), 1), ((5, 131, 259), 1)]


def naive(x, axis=-1):
    weights = np.exp(x.astype(float) - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@pytest.mark.parametrize(("shape", "axis"), [*SHAPES, ((1,), 0), ((200_001, 2), 0)])
def test_float32_matches_the_naive_softmax(shape, axis):
    x = 4 * noise(shape) - 1000
    result = on_any_threads(lambda: softmax(x, axis))
    assert result.dtype == np.float32
    assert_allclose(result, naive(x, axis), rtol=5e-6)


@pytest.mark.parametrize("shape", [(129, 7), (5, 301)])
def test_float64_keeps_its_precision_far_below_the_maximum(shape):
    x = 80 * noise(shape, float)
    assert_allclose(softmax(x), naive(x), rtol=1e-14, atol=1e-300)


def test_float16_is_summed_in_float32():
    x = noise((3, 5001), np.float16)
    assert softmax(x).dtype == np.float16
    assert_allclose(softmax(x), naive(x), rtol=1e-3, atol=2.0**-24)


def test_float16_converts_as_numpy_does():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_array_equal(widened(halves), halves.astype(np.float32))
    # Every tie between two halves, and its two neighbours.
    words = (np.arange(1 << 20, dtype=np.uint32) << 12) + np.uint32([[0], [1], [0xFFF]])
    with np.errstate(all="ignore"):
        expected = words.view(np.float32).astype(np.float16)
    assert_array_equal(narrowed(words.view(np.float32), halves.dtype), expected)


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_minus_infinity_gets_zero_and_nan_spoils_only_its_row(shape, axis):
    x = noise(shape)
    rows = np.moveaxis(x, axis, -1)[(0,) * (x.ndim - 2)]
    rows[0, :-2], rows[1] = -np.inf, -np.inf
    for spoiler in (np.nan, -np.nan, np.inf):
        rows[2, 1] = spoiler
        result = np.moveaxis(softmax(x, axis), axis, -1)[(0,) * (x.ndim - 2)]
        assert_allclose(result[0], naive(rows[0]), rtol=1e-6)
        assert not result[1].any()
        assert np.isnan(result[2]).all()
        assert np.isfinite(result[3:]).all()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_strides_and_axis(axis):
    for x in layouts(noise((3, 5, 37))):
        assert_allclose(softmax(x, axis), naive(x, axis), rtol=1e-6)


def test_lists_of_integers_and_empty_arrays():
    assert softmax([3, 3]).tolist() == [0.5, 0.5]
    assert softmax(np.empty((4, 0))).shape == softmax_fixed(np.empty((4, 0), "i1"), 3).shape


@pytest.mark.parametrize(
    ("dtype", "bits"), [("i1", 0), ("i1", 4), ("i1", 7), ("i2", 8), ("i2", 15)]
)
@pytest.mark.parametrize("shape", [(40_001, 5), (3, 1001), (4, 1)])
def test_fixed_point_is_the_nearest_value_that_fits(dtype, bits, shape):
    info = np.iinfo(dtype)
    q = np.random.default_rng(0).integers(info.min, info.max, shape, dtype, endpoint=True)
    result = on_any_threads(lambda: softmax_fixed(q, bits))
    assert result.dtype == dtype
    assert abs(result - np.minimum(naive(q / 2**bits) * 2**bits, info.max)).max() < 0.501
    assert_array_equal(softmax_fixed(q.T, bits, axis=0).T, result)


def test_fixed_point_counts_a_million_tiny_terms():
    q = np.full(1_000_000, -16_000, np.int16)
    q[0] = 0
    assert softmax_fixed(q, 10)[0] == round(naive(q / 1024)[0] * 1024) < 1000


@pytest.mark.parametrize("bits", [0, 8, 16])
def test_fixed_point_weights_are_correctly_rounded(bits):
    for distance in (0, 1, 2, 31, 777, 65_535):
        exact = (decimal.Decimal(-distance) / 2**bits).exp() * 2**46
        assert _weights(bits, 16)[distance] == round(exact)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: softmax([1.0], axis=1), "axis 1 is out of bounds"),
        (lambda: softmax([1j]), "x must hold real numbers"),
        (lambda: softmax([1.0], device="tpu"), "device must be"),
        (lambda: softmax_fixed([1.0], 4), "q must be int8 or int16"),
        (lambda: softmax_fixed(np.int8([1]), 9), "fraction_bits must be from 0 to 8"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
