import numpy as np
import pytest

from asktell_kernels.clustering import column_moments, scale_into_rows, squared_distances


@pytest.fixture
def block():
    values = np.random.default_rng(0).normal(1e9, 1, (3, 150))
    values[0, ::7], values[1, 5], values[2] = np.nan, -np.inf, 0.1
    return values


def test_moments_skip_gaps_and_keep_their_digits_far_from_zero(block):
    anchors = np.array([1e9, 1e9, 0.1])
    known = np.ma.masked_invalid(block) - anchors[:, None]
    expected = [known.count(1), known.mean(1), known.var(1) * known.count(1)]
    np.testing.assert_allclose(column_moments(block, anchors), expected, rtol=1e-10)


def test_scaling_transposes_and_fills_gaps(block):
    fills, offsets, scales = np.array([[5.0, 6, 7], [1e9, 1e9, 0], [3, 0.5, 1]])
    scale_into_rows(block, fills, offsets, scales, out := np.empty((150, 3)))
    assert (out == (np.where(np.isfinite(block.T), block.T, fills) - offsets) / scales).all()


def test_distances_are_from_each_rows_own_centre():
    x, centers = np.array([[0.0, 0], [3, 4], [1, 1]]), np.array([[0.0, 0], [1, 2]])
    assert squared_distances(x, np.int32([0, 0, 1]), centers).tolist() == [0, 25, 1]
