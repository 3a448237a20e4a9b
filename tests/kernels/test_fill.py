import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from asktell_kernels import fill_uniform
from tests.support.arrays import layouts, on_any_threads

INTEGERS = [kind + width for kind in "iu" for width in "1248"]
FLOATS = ["f2", "f4", "f8"]
GAMMA = 0x9E3779B97F4A7C15


def filled(shape, dtype, low, high, seed=5):
    out = np.empty(shape, dtype)
    fill_uniform(out, seed, low, high)
    return out


def mix(z):
    z %= 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def naive_integer(i, low, span):
    word = mix(mix(5) + (i + 1) * GAMMA)
    words = itertools.chain([word], (mix(word + k * GAMMA) for k in itertools.count(1)))
    return next(low + (w * span >> 64) for w in words if w * span % 2**64 >= 2**64 % span)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_match_exact_arithmetic_up_to_the_whole_range(dtype):
    info = np.iinfo(dtype)
    for low, high in [(info.min, info.max), (info.min, info.max // 3 * 2), (3, 9), (7, 7)]:
        expected = [naive_integer(i, low, high - low + 1) for i in range(101)]
        assert filled(101, dtype, low, high).tolist() == expected


def test_both_ends_are_included_and_no_value_is_favoured():
    counts = np.bincount(filled(70_000, "i1", -3, 3) + 3)
    assert_allclose(counts, [10_000] * 7, rtol=0.04)
    # Without redraws, multiples of 3 would be half of these.
    residues = filled(30_000, "u8", 0, 3 * 2**62 - 1) % 3
    assert_allclose(np.bincount(residues.astype(int)), [10_000] * 3, rtol=0.04)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_match_their_definition(dtype):
    u = np.array([(mix(mix(5) + (i + 1) * GAMMA) >> 11) * 2.0**-53 for i in range(101)])
    assert_allclose(filled(101, dtype, 2, 5), 2 + 3 * u, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_never_leaves_the_range(dtype):
    eps, most = float(np.finfo(dtype).eps), float(np.finfo(dtype).max)
    for low, high in [(1, 1 + 2 * eps), (0.1, 0.1 + eps), (-most, most)]:
        values = filled(5000, dtype, low, high).astype(float)
        assert low <= values.min() < values.max() < high


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_values_depend_on_neither_strides_nor_threads(dtype):
    expected = on_any_threads(lambda: filled(3 * 301 * 203, dtype, -9, 9)).reshape(3, 301, 203)
    for out in layouts(np.zeros_like(expected)):
        fill_uniform(out, 5, -9, 9)
        assert_array_equal(out, expected)
    assert filled((), dtype, -9, 9) == expected.flat[0]
    assert filled((2, 0), dtype, -9, 9).shape == (2, 0)


def test_the_padding_of_a_view_stays_untouched():
    image = np.zeros((9, 13), np.uint8)
    fill_uniform(image[1:-1, 2:-2], 0, 1, 255)
    assert image[1:-1, 2:-2].all()
    assert np.count_nonzero(image) == 7 * 9


@pytest.mark.parametrize(
    ("out", "low", "high", "message"),
    [
        (np.zeros(1, "u1"), 0, 256, "high must be a whole number from 0 to 255"),
        (np.zeros(1, "i4"), 0.5, 2, "low must be a whole number"),
        (np.zeros(1, "i4"), 0, np.inf, "high must be a whole number"),
        (np.zeros(1, "i4"), 2, 1, "low must not exceed high"),
        (np.zeros(1, "f4"), 1, 1, "low must be below high"),
        (np.zeros(1, "f2"), 0, 1e6, "finite in float16"),
        (np.zeros(1, "f2"), 1.0001, 1.0002, "float16 has no value"),
        (np.zeros(1, bool), 0, 1, "not bool"),
        (np.broadcast_to(0.0, 3), 0, 1, "writable"),
    ],
)
def test_a_bad_argument_is_named(out, low, high, message):
    with pytest.raises(ValueError, match=message):
        fill_uniform(out, 0, low, high)
