"""CMA-ES's kernels against reference values and the papers' formulas."""

import numpy as np
import pytest

from asktell_kernels.search import cma, quadratic
from asktell_kernels.search.choices import adapt_choices, draw_choices


def normals(count, size, first=0):
    z = np.empty((count, size))
    cma.draw_normals(z, 7, first)
    return z


def test_samples_match_the_reference():
    z = np.array([[0.59, -1.31, -0.5], [0.2, 0.61, 0.07], [-0.79, -0.55, 0.88]])
    points = z @ [[-0.49, 0.67, 1.01], [-0.74, -0.05, 0.04], [1.19, 0.71, -1.22]]
    cma.place(points, np.array([0.83, -1.06, 0.57]), 0.5, np.ones(3))
    expected = [
        [0.8726499, -1.0070999, 1.14675],
        [0.59694993, -0.98339987, 0.6405],
        [1.7506502, -0.9985, -0.37675005],
    ]
    np.testing.assert_allclose(points, expected, atol=1e-6)


@pytest.mark.parametrize("size", [1, 5, 40])
def test_a_sample_depends_on_its_number_alone(size):
    np.testing.assert_array_equal(normals(9, size, first=3), normals(12, size)[3:])


def test_a_block_is_orthogonal_and_each_of_its_samples_standard_normal():
    blocks = normals(4 * 20_000, 4).reshape(-1, 4, 4)
    products = blocks @ blocks.transpose(0, 2, 1)
    np.testing.assert_allclose(products * (1 - np.eye(4)), 0, atol=1e-6)
    for power, moment, tolerance in ((1, 0, 0.03), (2, 1, 0.04), (4, 3, 0.3)):
        np.testing.assert_allclose((blocks**power).mean(axis=0), moment, atol=tolerance)


def test_weights_fall_from_feasible_through_infeasible_to_failed():
    losses, tiers = np.array([np.inf, 0, 5, 7, 1, 6]), np.array([np.inf, 2, 0, 0, 1, 0])
    weights = np.empty(6)
    best, median, mass = cma.rank_weights(losses, tiers, weights)
    raw = np.log(3.5 / np.array([6, 5, 1, 3, 4, 2]))
    expected = raw / np.where(raw > 0, raw[raw > 0].sum(), -raw[raw < 0].sum())
    np.testing.assert_allclose(weights, expected)
    assert (best, median, mass) == (2, 3, pytest.approx(1 / np.sum(expected.clip(0) ** 2)))


def test_a_late_step_is_clipped_and_a_bad_one_rescaled():
    z = np.array([[30.0, 40, 0, 0], [1, 0, 0, 0], [0, 0, 9, 0]])
    y = 2 * z
    cma.clip_steps(y, z, np.array([0.7, 0.3, -1]))
    np.testing.assert_allclose(np.linalg.norm(z, axis=1), [2 + 8 / 6, 1, 2])
    np.testing.assert_allclose(y, 2 * z)


def test_the_covariance_stays_positive_definite_when_all_bad_steps_agree():
    y, w = np.zeros((400, 2)), np.repeat([1, -1], 200) / 200
    y[:200, 0], y[200:, 1] = 1, np.sqrt(2)
    new = np.empty((2, 2))
    cma.adapt_covariance(y, w, 8.0, np.zeros((3, 2)), np.ones(2), np.eye(2), new)
    assert 0 < new[1, 1] < new[0, 0]


def test_choices_follow_the_selection_down_to_their_margin():
    edges, q = np.array([0, 3, 5]), np.array([1 / 3] * 3 + [1 / 2] * 2)
    for _ in range(50):
        adapt_choices(q, edges, np.array([[2.0, 0], [0, 1]]), np.array([1.0, -1]), 0.5, 0.1)
    np.testing.assert_allclose(q, [0.05, 0.05, 0.9, 0.9, 0.1])
    drawn = draw_choices(q, edges, 1, 0, 20_000).astype(int) + edges[:-1]
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / 20_000, q, atol=0.01)


def test_a_fitted_quadratic_gives_back_its_hessian():
    z, hessian = normals(30, 3), np.array([[4.0, 1, -2], [1, 3, 0.5], [-2, 0.5, 6]])
    rows = quadratic.expand(z, np.empty((30, 0)), 6)
    coefficients = np.linalg.lstsq(rows, np.sum(z @ hessian * z, axis=1) / 2 + z[:, 0])[0]
    np.testing.assert_allclose(quadratic.hessian(coefficients[4:], 3), hessian)


def test_a_step_is_newtons_within_the_radius_and_on_it_otherwise():
    gradient = np.array([1.0, -2])
    np.testing.assert_allclose(
        quadratic.bounded_step(np.array([2.0, 8]), gradient, 3.0), [-0.5, 0.25]
    )
    step = quadratic.bounded_step(np.array([-1.0, 8]), gradient, 3.0)
    assert np.linalg.norm(step) == pytest.approx(3, rel=0.01)


def test_kendalls_tau_allows_for_ties():
    a = np.array([1.0, 2, 3, 4])
    assert quadratic.kendall_tau(a, np.array([1.0, 1, 3, 2])) == pytest.approx(3 / np.sqrt(30))
    assert quadratic.kendall_tau(a, np.zeros(4)) == 0
