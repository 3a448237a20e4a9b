import numpy as np
import pytest

from asktell_kernels import kmeans
from asktell_kernels._device import is_on_gpu
from asktell_kernels._gpu_choice import gpu_pays
from asktell_kernels._kmeans.api import open_rows
from asktell_kernels._threads import use_threads
from asktell_kernels.cuda._kmeans import rows, step
from tests.support.arrays import noise
from tests.support.gpu import SIMULATED, sized, to_gpu, to_host

ROWS, WIDTH, K = sized((18, 2, 3), (300_001, 13, 20))


def blobs(dtype=np.float32):
    """Overlapping clusters, far from the origin."""
    return (
        noise((ROWS, WIDTH)) + 2 * noise((K, WIDTH), seed=1)[np.arange(ROWS) % K] + 1000
    ).astype(dtype)


def assert_same(found, expected):
    labels = to_host(found.labels) if is_on_gpu(found.labels) else found.labels
    np.testing.assert_array_equal(labels, expected.labels, strict=True)
    np.testing.assert_allclose(found.centers, expected.centers, rtol=2e-7, strict=True)
    np.testing.assert_equal((found.mins, found.maxs), (expected.mins, expected.maxs))
    assert found.inertia == pytest.approx(expected.inertia, rel=1e-6)
    assert (found.iterations, found.warnings) == (expected.iterations, expected.warnings)


@pytest.mark.parametrize(
    ("shape", "k", "dtype", "method"),
    sized(
        [
            ((19, 5), 3, "f4", "centers"),
            ((10, 2), 35, "f4", "boxes"),
            ((9, 1), 19, "f8", "centers"),
        ],
        [
            ((10_000_000, 8), 16, "f4", "centers"),
            ((10_000_000, 32), 64, "f4", "centers"),
            ((2_000_000, 128), 1024, "f4", "centers"),
            ((500_001, 1), 3, "f4", "centers"),
            ((500_001, 37), 29, "f4", "boxes"),
            ((500_001, 5), 201, "f8", "centers"),
            ((20_001, 1001), 7, "f8", "boxes"),
        ],
    ),
)
def test_one_assignment_gives_the_cpus_labels_and_totals(shape, k, dtype, method):
    x, centers = noise(shape, dtype), noise((k, shape[1]), dtype, seed=1)
    centers[-1] = centers[0] = x[0]  # a tie, which the lower index wins
    gpu, cpu = open_rows(x, "cuda"), open_rows(x)
    found, expected = gpu.assign(centers, method), cpu.assign(centers, method)
    np.testing.assert_array_equal(gpu.labels(), cpu.labels())
    np.testing.assert_equal(found._replace(sums=None), expected._replace(sums=None))
    if method == "centers":
        np.testing.assert_allclose(found.sums, expected.sums, rtol=1e-9, atol=1e-6)
    np.testing.assert_allclose(gpu.utilities(centers), cpu.utilities(centers), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_screening_by_products_changes_no_label_however_close_the_call(dtype, monkeypatch):
    monkeypatch.setattr(step, "_SCREENED_SIZE", 0)
    monkeypatch.setattr(step, "_SCREENED_WORK", 0)
    monkeypatch.setattr(step, "sums_fit_shared", lambda *_: dtype == np.float32)
    x = blobs(dtype)
    centers = x[:K].copy()
    between = len(x[::4])  # rows within rounding of halfway between two centres
    x[::4] = (centers[0] + centers[1]) / 2 + 500 * np.finfo(dtype).eps * noise((between, WIDTH))
    gpu, cpu = open_rows(x, "cuda"), open_rows(x)
    found, expected = gpu.assign(centers, "centers"), cpu.assign(centers, "centers")
    np.testing.assert_array_equal(gpu.labels(), cpu.labels())
    np.testing.assert_equal(found[:2], expected[:2])
    np.testing.assert_allclose(found.sums, expected.sums, rtol=1e-9, atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (np.float32, {}),
        (np.float32, {"method": "boxes"}),
        (np.float64, {"init": "sample", "restarts": 2}),
    ],
)
def test_a_whole_run_matches_the_cpu_and_leaves_its_labels_on_the_gpu(dtype, options):
    x = blobs(dtype)
    found = kmeans(to_gpu(x), K, seed=3, **options, device="cuda")
    assert is_on_gpu(found.labels)
    assert_same(found, kmeans(x, K, seed=3, **options))


def test_rows_that_do_not_fit_go_through_in_chunks(monkeypatch):
    x, options = blobs(), {"max_iterations": sized(1, 20), "tolerance": 0}
    monkeypatch.setattr(rows, "free_bytes", lambda: sized(7 * x.nbytes, x.nbytes))
    monkeypatch.setattr(rows, "_CHUNKS_THAT_FIT", sized(1, 8))
    monkeypatch.setattr(rows, "_CHUNKS_KEPT", sized(1, 5))
    opened = open_rows(x, "cuda")
    assert {is_on_gpu(chunk.x) for chunk in opened._chunks} == {True, False}
    assert_same(kmeans(x, K, **options, device="cuda"), kmeans(x, K, **options))


@pytest.mark.parametrize(
    ("table", "free", "pays"),
    [
        ((10_000_000, 32, 64), 2**33, True),
        ((10_000, 8, 16), 2**33, False),
        ((10_000_000, 32, 64), 2**28, False),  # every pass would wait for the upload
    ],
)
def test_auto_takes_the_gpu_only_where_it_gains_more_than_the_transfers_cost(
    table, free, pays, monkeypatch
):
    monkeypatch.setattr(rows, "free_bytes", lambda: free)
    with use_threads(16):
        assert gpu_pays(*table) is pays


if not SIMULATED:  # the simulator has no pool

    def test_a_run_from_host_memory_gives_the_gpus_memory_back():
        x, pool = blobs(), rows.xp.get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        kmeans(x, K, max_iterations=1, device="cuda")
        assert pool.total_bytes() <= before


def test_empty_clusters_move_to_far_rows_or_go():
    x = np.array([[0, 0], [5, 5]], np.int16)[np.arange(sized(6, ROWS)) % 2]
    init = [[0, 0], [90, 90], [99, 99]]
    found = kmeans(to_gpu(x), 3, init=init, device="cuda")
    assert len(found.centers) == 2
    assert_same(found, kmeans(x, 3, init=init))


def test_k_means_plus_plus_weighs_and_draws_as_the_cpu_does():
    x = blobs()
    x[-1] = x[0]  # the last row then has no weight, and must never be drawn
    gpu, cpu = (open_rows(x, device).subset(np.arange(ROWS)) for device in ("cuda", "cpu"))
    total = gpu.approach(x[0], first=True)
    assert total == pytest.approx(cpu.approach(x[0], first=True), rel=1e-6)
    np.testing.assert_allclose(gpu.costs(x[:11]), cpu.costs(x[:11]), rtol=1e-6)
    targets = total * np.array([0, 0.3, 0.7, 1.001])
    np.testing.assert_array_equal(gpu.draw(targets), cpu.draw(targets))
    np.testing.assert_allclose(gpu.farthest(3), cpu.farthest(3), rtol=1e-7)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_value_that_is_not_finite_is_named(bad):
    x = blobs()
    x[7, 1] = bad
    with pytest.raises(ValueError, match=f"row 7, column 1 is {bad}"):
        kmeans(to_gpu(x), K, device="cuda")
