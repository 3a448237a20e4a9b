import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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
from tests.support.arrays import layouts, noise, on_any_threads

SMALL = [
    ((9,), (80,)),
    ((3, 2, 31), (7,)),
    ((1,), (5,)),
    ((2, 5, 7), (1, 1)),
    ((2, 5, 17), (13, 6)),
    ((2, 1, 6), (1, 9)),
    ((2, 3, 5, 7), (8, 11, 13)),
    ((2, 19, 11, 13), (4, 3, 5)),
    ((6, 4, 5), (6, 9, 5)),
]
# Several jobs, threads and column tiles.
LARGE = [((2, 7001), (40_003,)), ((3, 50_001), (2, 17_001)), ((2, 9, 31, 43), (23, 101, 131))]
EVERY_WAY = pytest.mark.parametrize("mode", ["linear", "nearest"])
BOTH_CORNERS = pytest.mark.parametrize("align_corners", [False, True])


def naive(x, size, mode="linear", align_corners=False):
    for axis, n_out in enumerate(size, -len(size)):
        n_in, y = x.shape[axis], np.arange(n_out)
        p = y * (n_in - 1) / max(n_out - 1, 1) if align_corners else (y + 0.5) * n_in / n_out - 0.5
        if mode == "nearest":
            p = np.floor(p + 0.5)
        below, above = (
            x.take(side(p).astype(int), axis, mode="clip") for side in (np.floor, np.ceil)
        )
        fraction = (p % 1).reshape(-1, *[1] * (-axis - 1))
        x = (1 - fraction) * below + fraction * above
    return x


@EVERY_WAY
@BOTH_CORNERS
@pytest.mark.parametrize(("shape", "size"), SMALL + LARGE)
def test_resampling_matches_the_naive_twin(shape, size, mode, align_corners):
    x = noise(shape)
    result = on_any_threads(lambda: resample(x, size, mode, align_corners=align_corners))
    assert result.dtype == np.float32
    assert_allclose(result, naive(x, size, mode, align_corners), atol=1e-6)


@EVERY_WAY
@BOTH_CORNERS
@pytest.mark.parametrize(("shape", "size"), SMALL + LARGE)
def test_backward_is_the_adjoint(shape, size, mode, align_corners):
    x = noise(shape, float)
    y = naive(x, size, mode, align_corners)
    grad, before = noise(y.shape, float, seed=1), shape[-len(size) :]
    back = on_any_threads(
        lambda: resample_backward(grad, before, mode, align_corners=align_corners)
    )
    assert np.vdot(back, x) == pytest.approx(np.vdot(grad, y), rel=1e-9)


def test_any_strides_in_and_out():
    plain = noise((2, 5, 7), float)
    expected = naive(plain, (9, 4))
    for x, out in zip(layouts(plain), layouts(np.zeros_like(expected)), strict=True):
        assert_allclose(resample(x, (9, 4)), expected, atol=1e-14)
        assert resample(plain, (9, 4), out=out) is out
        assert_allclose(out, expected, atol=1e-14)
        assert_array_equal(resample_backward(x, (3, 3)), resample_backward(plain, (3, 3)))


@pytest.mark.parametrize(("shape", "size"), [SMALL[0], SMALL[4], *LARGE])
def test_post_steps_run_in_order(shape, size):
    x = noise(shape)
    y = naive(x, size)
    bias, gain, held = noise(size[-1]), noise((*y.shape[:-1], 1)), noise(y.shape, seed=2)
    post = [ScaleShift(2, 0.5), Relu(), Add(bias), Multiply(gain), Accumulate(), Clip(-1, 2)]
    result = on_any_threads(lambda: resample(x, size, post=post, out=held.copy("F")))
    expected = ((np.maximum(2 * y + 0.5, 0) + bias) * gain + held).clip(-1, 2)
    assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "u8"])
def test_integer_results_round_and_saturate(dtype):
    info, x = np.iinfo(dtype), np.float32([-np.inf, -1e30, 0.4, 0.6, 2.5, np.nan, 1e30, np.inf])
    result = resample(x, 8, out=np.empty(8, dtype))
    assert result.tolist() == [info.min, info.min, 0, 1, 2, 0, info.max, info.max]


def test_the_result_has_the_type_of_the_input():
    assert_array_equal(resample(np.uint8([0, 255]), 4), np.uint8([0, 64, 191, 255]), strict=True)
    assert_array_equal(resample(np.half([0, 1]), 3), np.half([0, 0.5, 1]), strict=True)
    assert_array_equal(resample_backward(np.half([1, 2, 4]), 2), np.half([2, 5]), strict=True)


@pytest.mark.parametrize("values", [[2**62 + 1, -7], [True, False]])
def test_nearest_copies_values_exactly(values):
    assert_array_equal(resample(values, 4, "nearest"), np.repeat(values, 2), strict=True)


def test_out_may_overlap_the_input_or_a_step():
    x = noise((40, 3001))
    expected = 2 * x[::-1]
    assert_array_equal(resample(x[::-1], 3001, post=[Add(x[::-1])], out=x), expected)


def test_an_empty_batch_gives_an_empty_result():
    assert resample(np.empty((0, 3)), 5).shape == resample_backward(np.empty((0, 3)), 5).shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resample([1.0], ()), "size must have 1 to 3 lengths"),
        (lambda: resample([1.0], (2, 2)), "but x has shape"),
        (lambda: resample([1.0], 0), "size must be from 1"),
        (lambda: resample_backward([], 2), "axes of grad must be from 1"),
        (lambda: resample([1.0], 2, "cubic"), "mode must be"),
        (lambda: resample([True], 2), "booleans can only be copied"),
        (lambda: resample([1.0], 2, out=np.empty(3)), r"out must have shape \(2,\)"),
        (lambda: resample([1.0], 2, post=[Relu(), Add([1, 2, 3])]), r"post\[1\] has shape"),
        (lambda: resample([1.0], 2, post=[Accumulate()]), "no out was given"),
        (lambda: resample([1.0], 2, post=["relu"]), r"post\[0\] must be a step"),
        (lambda: Clip(2, 1), "low must not exceed high"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
