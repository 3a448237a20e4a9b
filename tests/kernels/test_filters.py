import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from asktell_kernels import gaussian_filter, majority_filter, mode_filter
from asktell_kernels._filters import gaussian_filter_backward
from tests.support.arrays import layouts, noise, on_any_threads

SHAPES = [((1,), 0), ((5, 11), 1), ((3, 13, 5), 1), ((2, 70_001), -1), ((301, 233), 0)]


def window_sums(x, weights, axis):
    padded = np.pad(np.moveaxis(x, axis, -1), [(0, 0)] * (x.ndim - 1) + [(len(weights) // 2,) * 2])
    return np.moveaxis(sliding_window_view(padded, len(weights), -1) @ weights, -1, axis)


def naive_gaussian(x, std, axis):
    radius = int(3 * std + 0.5)
    t = (np.arange(-radius, radius + 1) / std) ** 2
    weights = 1 / (1 + 1.00746054 * t + 0.45053901 * t**2 + 0.25724632 * t**3)
    return window_sums(x, weights, axis) / window_sums(np.ones(x.shape), weights, axis)


def naive_mode(labels, half_width, axis):
    names, ones = np.unique(labels), np.ones(2 * half_width + 1)
    return names[np.argmax([window_sums(labels == name, ones, axis) for name in names], axis=0)]


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
@pytest.mark.parametrize("std", [0.1, 1.5, 6])
def test_smoothing_matches_the_naive_filter(shape, axis, std):
    x = noise(shape, float)
    result = on_any_threads(lambda: gaussian_filter(x, std, axis))
    assert_allclose(result, naive_gaussian(x, std, axis), atol=1e-13)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f2", 1e-3), ("f4", 1e-6)])
def test_smoothing_keeps_the_float_type_at_any_strides(dtype, tolerance):
    for x in layouts(noise((7, 19), dtype)):
        assert gaussian_filter(x, 2).dtype == dtype
        assert_allclose(gaussian_filter(x, 2), naive_gaussian(x, 2, -1), atol=tolerance)


def test_no_smoothing_changes_nothing_and_endless_smoothing_gives_the_mean():
    x = noise(9, float)
    assert_array_equal(gaussian_filter(x, 0), x)
    assert_allclose(gaussian_filter(x, 1e308), x.mean())


def test_smoothing_backward_is_the_transpose():
    forward = gaussian_filter(np.eye(17), 1.3)
    assert_allclose(gaussian_filter_backward(np.eye(17), 1.3), forward.T, atol=1e-15)


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
@pytest.mark.parametrize("half_width", [0, 1, 12])
def test_majority_is_the_mode_of_two_labels(shape, axis, half_width):
    x = np.maximum(noise(shape), 0)
    result = on_any_threads(lambda: majority_filter(x, half_width, axis))
    assert result.dtype == x.dtype
    assert_array_equal(result, naive_mode(x != 0, half_width, axis))
    assert_array_equal(result, mode_filter(x != 0, half_width, axis))


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
@pytest.mark.parametrize("half_width", [0, 1, 12])
def test_the_most_frequent_label_wins_and_the_lowest_on_a_tie(shape, axis, half_width):
    labels = np.random.default_rng(0).choice([-1, 0, 2, 7, 10**12], shape)
    result = on_any_threads(lambda: mode_filter(labels, half_width, axis))
    assert_array_equal(result, naive_mode(labels, half_width, axis))


def test_a_window_may_be_wider_than_the_data_or_the_data_empty():
    assert majority_filter([1, 0, 1], 10**30).tolist() == [1, 1, 1]
    assert mode_filter([4, 2, 4], 10**30).tolist() == [4, 4, 4]
    for function in (gaussian_filter, majority_filter, mode_filter):
        assert function(np.empty((2, 0), int), 1).shape == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gaussian_filter([1.0], -1), "std must be"),
        (lambda: gaussian_filter([1.0], np.nan), "std must be"),
        (lambda: majority_filter([1], -1), "half_width must not be negative"),
        (lambda: majority_filter([1], 1, axis=2), "axis 2 is out of bounds"),
        (lambda: mode_filter([1.5], 1), "labels must be integers"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
