import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from asktell_kernels import random_bits, random_floats, random_normal, random_uniform
from asktell_kernels._random import derive_state
from tests.support import streams
from tests.support.arrays import on_any_threads

N, SEED = 300_001, 0xFEDCBA98


@pytest.mark.parametrize(
    ("function", "a", "b", "element", "tolerance"),
    [
        (random_bits, 0xBED25B30, 0xB521A8D9, streams.hashed, 0),
        (random_floats, 0xF955FAC7, 0xCD989D6F, streams.unit_float, 0),
        (random_uniform, 0x5F15554C, 0x242735E0, streams.uniform, 0),
        (random_normal, 0x7B5D5F62, 0x546AB965, streams.gaussian, 2e-6),
    ],
)
def test_a_stream_follows_its_definition(function, a, b, element, tolerance):
    values = on_any_threads(lambda: function(N, SEED))
    assert_allclose(values, element(streams.states(N, SEED, a, b)), rtol=0, atol=tolerance)


@pytest.mark.parametrize("n", [0, 1, 7, 33, 1025])
def test_an_element_does_not_depend_on_how_many_are_drawn(n):
    assert_array_equal(random_normal(n, 5, 1, 3), random_normal(2000, 5, 1, 3)[:n])


def test_neighbouring_seeds_and_counters_share_no_state():
    seeds = [*range(30), 2**32, 2**53 - 1, 2**53]
    assert len({derive_state(seed, i) for seed in seeds for i in range(30)}) == 30 * len(seeds)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: random_bits(-1, 0), "n must"),
        (lambda: random_bits(1, -1), "seed must"),
        (lambda: random_floats(1, 2**32), "seed must"),
        (lambda: random_uniform(1, 0, 2, 1), "low must not exceed high"),
        (lambda: random_uniform(1, 0, -3e38, 3e38), "finite"),
        (lambda: random_normal(1, 0, np.nan), "mean must be finite"),
        (lambda: random_normal(1, 0, 0, -1), "std must not be negative"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
