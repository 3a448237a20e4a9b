import numpy as np
import pytest

from asktell_kernels import (
    Accumulate,
    Add,
    Clip,
    Multiply,
    Relu,
    ScaleShift,
    resample,
    resample_backward,
)
from tests.support.arrays import noise
from tests.support.gpu import sized, to_gpu, to_host

CASES = sized(
    [((9, 5), (3,)), ((2, 2, 3), (3, 4)), ((2, 3, 2), (3, 2, 3))],
    [
        ((33, 100_003), (70_001,)),
        ((1021, 128, 128), (256, 256)),
        ((3, 2, 40, 90, 50), (61, 33, 128)),
    ],
)
BATCH, BEFORE, AFTER = sized(((2, 1), (2, 2), (3, 3)), ((5, 3), (200, 150), (333, 451)))


@pytest.mark.parametrize(
    ("mode", "align_corners"), [("linear", False), ("linear", True), ("nearest", False)]
)
@pytest.mark.parametrize(("shape", "size"), CASES)
def test_forward_and_backward_match_the_cpu(shape, size, mode, align_corners):
    x, options = noise(shape), {"mode": mode, "align_corners": align_corners}
    y, back = resample(x, size, **options), shape[-len(size) :]
    found = resample(to_gpu(x), size, **options, device="cuda")
    assert np.allclose(to_host(found), y, rtol=1e-6, atol=1e-6)
    found = resample_backward(found, back, **options, device="cuda")
    assert np.allclose(to_host(found), resample_backward(y, back, **options), rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize(("dtype", "error"), [(np.float16, 4e-3), (np.float64, 1e-12)])
def test_results_keep_their_float_type(dtype, error):
    x = noise(BATCH + BEFORE, dtype)
    for function in (resample, resample_backward):
        found = function(x, AFTER, device="cuda")
        np.testing.assert_allclose(found, function(x, AFTER), error, error, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64, np.uint64])
def test_integers_round_and_saturate_exactly_as_on_the_cpu(dtype):
    ends = np.iinfo(dtype)
    x = np.random.default_rng(2).integers(ends.min, ends.max, BATCH + BEFORE, dtype, endpoint=True)
    # The simulator rounds twice in a fused multiply-add, so its weights are kept exact.
    x, size = sized((x >> (ends.bits // 2) << (ends.bits // 2), (4, 4)), (x, AFTER))
    for options in ({"post": [ScaleShift(1.5, -20.5)]}, {"mode": "nearest"}):
        found = resample(x, size, **options, device="cuda")
        np.testing.assert_array_equal(found, resample(x, size, **options), strict=True)


def test_nan_becomes_zero_in_an_integer_result():
    out = np.ones(3, np.int8)
    resample([np.nan, -np.inf, 2.5], 3, "nearest", out=out, device="cuda")
    assert out.tolist() == [0, -128, 2]


@pytest.mark.parametrize("place", [np.array, to_gpu])
def test_post_steps_run_in_order_into_a_strided_out(place):
    x, held = noise(BATCH + BEFORE), noise((*BATCH, *AFTER, 2), seed=1)
    x[0, 0, 0, 0] = np.nan
    bias, gain = noise((BATCH[0], 1, 1, 1), seed=2), noise(AFTER[1], np.float64, seed=3)

    def steps(place):
        return [
            ScaleShift(2, 1),
            Add(place(bias)),
            Relu(),
            Multiply(gain),
            Accumulate(),
            Clip(-1, 2),
        ]

    found = place(held)
    resample(place(x), AFTER, post=steps(place), out=found[..., 1], device="cuda")
    resample(x, AFTER, post=steps(np.array), out=held[..., 1])
    found = to_host(found) if place is to_gpu else found
    np.testing.assert_allclose(found, held, rtol=2e-5, atol=2e-5)


def test_out_may_overlap_the_input():
    x = noise(sized(12, 3_000_000))
    found = to_gpu(x)
    resample(found[: len(x) // 2], len(x), out=found, device="cuda")
    assert np.allclose(to_host(found), resample(x[: len(x) // 2], len(x)), atol=1e-6)


def test_an_empty_batch_gives_an_empty_result():
    for function in (resample, resample_backward):
        assert function(np.zeros((0, 2)), 3, device="cuda").shape == (0, 3)
