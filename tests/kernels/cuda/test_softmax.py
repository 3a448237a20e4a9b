import numpy as np
import pytest

from asktell_kernels import softmax
from tests.support.arrays import noise
from tests.support.gpu import sized, to_gpu, to_host

# A row to a thread, part of a warp, a warp, a block, and several blocks.
SHAPES = sized(
    [(5, 3), (3, 7), (3, 40), (2, 70), (2, 150)],
    [(1_000_003, 3), (6_400_000, 10), (65_536, 1000), (1001, 5000), (3, 20_000_001)],
)
TOLERANCE = {np.float16: (2e-3, 1e-7), np.float32: (2e-5, 0), np.float64: (1e-12, 0)}


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", SHAPES)
def test_rows_of_every_length_match_the_cpu(shape, dtype):
    x = 3 * noise(shape, dtype) + 100
    found = to_host(softmax(to_gpu(x), device="cuda"))
    assert found.dtype == dtype
    assert np.allclose(found, softmax(x), *TOLERANCE[dtype])


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("width", sized([3, 70, 150], [3, 1000, 5000, 100_000]))
def test_infinities_and_nan_give_what_the_cpu_gives(width):
    x = noise((5, width))
    x[0], x[1, :-1], x[2, 1], x[3, -1], x[4] = -np.inf, -np.inf, np.nan, np.inf, -np.inf
    x[4, 0] = np.nan
    np.testing.assert_allclose(softmax(x, device="cuda"), softmax(x), rtol=2e-5)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_any_axis_of_a_strided_view(axis):
    x = noise(sized((3, 4, 2), (70, 300, 50)))
    found = softmax(to_gpu(x)[::-1, ::2], axis, device="cuda")
    np.testing.assert_allclose(to_host(found), softmax(x[::-1, ::2], axis), rtol=2e-5)


@pytest.mark.parametrize("x", [[1, 2], np.array([1, 2], ">f4"), np.zeros((0, 3)), np.zeros((3, 0))])
def test_host_arguments_give_a_host_result(x):
    found = softmax(x, device="cuda")
    assert type(found) is np.ndarray
    np.testing.assert_allclose(found, softmax(x), rtol=2e-5, strict=True)


def test_an_array_on_the_gpu_is_never_copied_to_the_cpu_unasked():
    with pytest.raises(ValueError, match="x is on the GPU: pass device='cuda'"):
        softmax(to_gpu([1.0]))
