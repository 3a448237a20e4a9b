"""Adam's and PSO's kernels against reference values."""

import numpy as np

from asktell_kernels import random_normal
from asktell_kernels.search.adam import adam_step, add_one_sided, estimate_gradient, perturb
from asktell_kernels.search.pso import pso_move

GRADIENT = [-0.56995124, -0.9235873, 0.053112544]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)


def test_one_sided_gradient_matches_the_reference():
    samples = np.array(
        [
            [-0.4, -2.02, 0.42],
            [0.26, -1.41, 0.77],
            [-0.7, -1.13, 0.1],
            [-0.18, 0.2, -1.61],
            [1.81, -0.6, -1.54],
        ],
        np.float32,
    )
    losses, gradient = [0.62, -0.35, 0.32, -0.34, -0.06], np.zeros(3)
    for sample, loss in zip(samples[1:], losses[1:], strict=True):
        add_one_sided(sample - samples[0], (loss - losses[0]) / 4, gradient)
    assert_close(gradient, GRADIENT)


def test_both_estimators_recover_a_slope_from_the_seeds_of_its_samples():
    slope, seeds = np.array([3.0, -1.0, 0.5]), np.arange(4000)
    rises = np.array([random_normal(3, seed) @ slope for seed in seeds])
    for one_sided, differences in ((True, rises), (False, 2 * rises)):
        gradient = np.zeros(3)
        estimate_gradient(seeds, differences, one_sided, gradient)
        np.testing.assert_allclose(gradient, slope, atol=0.2)


def test_a_sample_is_the_centre_plus_its_seeds_noise_within_the_bounds():
    ones, out = np.ones(37), np.empty(37)
    perturb(ones, 2 * ones, 0 * ones, 3 * ones, 7, -1.0, out)
    assert_close(out, np.clip(1 - 2 * random_normal(37, 7), 0, 3))


def test_adam_step_matches_the_reference():
    x, m = np.array([0.25, -0.75, 0.68]), np.array([-0.47, -0.87, 0.08])
    v, v_max = np.array([0.45, 0.23, 0.86]), np.array([12.4, 35.2, 20.599998])
    steps = np.array([0, 3, 9])
    adam_step(x, m, v, v_max, steps, np.array(GRADIENT), np.full(3, 0.1), 0.9, 0.99)
    assert steps.tolist() == [1, 4, 10]
    assert_close(x, [0.3216531, -0.70709753, 0.67738473])
    assert_close(m, [-0.47999513, -0.87535876, 0.077311255])
    assert_close(v, [0.44874844, 0.23623013, 0.8514282])
    assert_close(v_max, [44.874886, 35.2, 20.599998])


def test_pso_move_matches_the_reference():
    x, v = np.array([0.44, 0.2, -0.67]), np.array([-0.63, 0.33, -2.46])
    own_best, swarm_best = np.array([0.94, 1.14, 0.02]), np.array([-2.28, 0.26, -1.1])
    u = np.array([[0.58, 0.97, 0.46], [0.21, 0.14, 0.98]], np.float32)
    pso_move(x, v, own_best, swarm_best, u, 0.7, 1.5, 1.25)
    assert_close(v, [-0.71999997, 1.6092, -1.77265])
    assert_close(x, [-0.27999997, 1.8092, -2.44265])
