"""Values that games and stored sessions rely on, which no release may change."""

import pytest
from numpy.testing import assert_allclose

from asktell_kernels import (
    gaussian_filter,
    majority_filter,
    random_bits,
    random_floats,
    random_normal,
    random_uniform,
    sample_bernoulli,
    sample_normal,
)

CASES = [
    (random_floats, {"n": 4, "seed": 1016164992}, [0.56341624, 0.24948215, 0.15570223, 0.6254616]),
    (
        random_uniform,
        {"n": 4, "seed": 1016164992, "low": -2.0, "high": 3.0},
        [-1.4129789, -1.6266419, 1.7960124, 2.3923736],
    ),
    (
        random_normal,
        {"n": 4, "seed": 1016164992, "mean": 1.0, "std": 0.5},
        [0.47951293, 1.3492798, 0.5086062, 0.42394215],
    ),
    (
        sample_normal,
        {
            "mean": [0.33, -1.3, 0.91, 0.45, -0.54],
            "log_std": [-0.16, -0.48, 0.6, 12.0, -0.29],
            "seed": 3243419750,
            "scale": 1.0,
            "mask": [False, False, False, True, True],
            "masked_values": [0.65, 0.66, -0.51, -1.65, 0.17],
        },
        [0.6996566, -0.7675793, 1.0965315, -1.65, 0.17],
    ),
    (
        sample_normal,
        {
            "mean": [0.1, 0.04, -0.51, 0.59, 0.89],
            "log_std": [0.91, -0.02, -1.25, 12.0, 0.05],
            "seed": 4082210491,
            "scale": 0.25,
        },
        [1.0453466, 0.5855727, -0.5181911, -2538.702, 0.42845625],
    ),
    (
        sample_bernoulli,
        {
            "logits": [0.33, -1.3, 0.91, 0.45, -0.54, 0.58, 0.36, 0.29],
            "seed": 3243419750,
            "scale": 1.0,
            "mask": [False, False, False, True, True, False, False, True],
        },
        [1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0],
    ),
    (
        sample_bernoulli,
        {
            "logits": [0.1, 0.04, -0.51, 0.59, 0.89, 0.32, -0.82, 0.73],
            "seed": 4082210491,
            "scale": 0.25,
        },
        [0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 1.0],
    ),
    (
        gaussian_filter,
        {"x": [-0.42, -0.23, 0.43, 0.28, -1.16, 0.83, -0.59, -1.06, -0.9, -0.39, 1.63], "std": 1.3},
        [
            -0.29769713,
            -0.09456101,
            0.12818705,
            -0.034293804,
            -0.24969953,
            -0.09836883,
            -0.3946139,
            -0.7747947,
            -0.674885,
            -0.04782451,
            0.7713738,
        ],
    ),
    (
        majority_filter,
        {"x": [0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, -2.0], "half_width": 1},
        [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0],
    ),
]


@pytest.mark.parametrize(("function", "arguments", "expected"), CASES)
def test_a_kernel_gives_its_reference_values(function, arguments, expected):
    assert_allclose(function(**arguments), expected, rtol=2e-5, atol=2e-5)


def test_random_bits_are_exact():
    assert random_bits(3, 0).tolist() == [127903787, 3188739955, 1782441522]
    assert random_bits(3, 3246612217).tolist() == [3730172178, 4168511896, 2888157208]
