import numpy as np
import pytest

from asktell_kernels import kmeans
from asktell_kernels._device import is_on_gpu
from asktell_kernels._gpu_choice import gpu_pays
from asktell_kernels._kmeans.api import open_rows
from asktell_kernels._threads import use_threads
from asktell_kernels.cuda._kmeans import chunks, step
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


def assert_same_assignment(x, centers):
    gpu, cpu = open_rows(x, "cuda"), open_rows(x)
    found, expected = gpu.assign(centers, "centers"), cpu.assign(centers, "centers")
    np.testing.assert_array_equal(gpu.labels(), cpu.labels())
    np.testing.assert_equal(found[:2], expected[:2])
    np.testing.assert_allclose(found.sums, expected.sums, rtol=1e-9, atol=1e-9 * np.abs(x).max())


@pytest.fixture
def rechecked(monkeypatch):
    """Screens every step, and lists how many rows each launch of the exact kernel gets."""
    counts, exact = [], step.Step._launch

    def counting(self, x, labels):
        counts.append(len(x))
        exact(self, x, labels)

    monkeypatch.setattr(step, "screen_pays", lambda *_: True)
    monkeypatch.setattr(step.Step, "_launch", counting)
    return counts


@pytest.mark.parametrize(
    ("dtype", "scale", "width", "k"),
    sized(
        [("f4", 1e-9, 9, 3), ("f8", 1e100, 2, 17)],
        [
            ("f4", 1, 13, 20),
            ("f4", 1e-9, 128, 300),
            ("f4", 1e9, 1001, 257),
            ("f8", 1e100, 64, 128),
            ("f8", 1e-100, 1, 3),
        ],
    ),
)
def test_tensor_cores_change_no_label_however_close_the_call(dtype, scale, width, k, rechecked):
    count = sized(11, 100_001)
    centers = 2 * noise((k, width), "f8", seed=1)
    x = centers[np.arange(count) % k] + noise((count, width), "f8")
    near = x[::4]  # from within rounding of halfway between two centres, to well off it
    steps = np.geomspace(1e-12, 1e-2, len(near))[:, None] * noise(near.shape, "f8", seed=2)
    near[:] = (centers[0] + centers[-1]) / 2 + steps
    x[1] *= 1000  # past float16's range
    assert_same_assignment(*((scale * (each + 3)).astype(dtype) for each in (x, centers)))
    assert 0 < sum(rechecked) < 0.4 * count


@pytest.mark.parametrize("apart", sized([0], [0, 1e-30, 1e-21]))
def test_tensor_cores_decide_nothing_where_distances_underflow(apart, rechecked):
    x = apart * noise((sized(2, ROWS), WIDTH))
    assert_same_assignment(np.vstack([x, np.ones_like(x[:1])]), x[:K])
    assert sum(rechecked) == len(x) + 1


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


@pytest.fixture
def small_card(monkeypatch):
    """Leaves room for some of `blobs`, and at least three chunks to pass through."""
    monkeypatch.setattr(chunks, "free_bytes", lambda: sized(320, ROWS * WIDTH * 3))
    monkeypatch.setattr(chunks, "_CHUNKS_THAT_FIT", sized(1, 24))
    monkeypatch.setattr(chunks, "_CHUNKS_KEPT", sized(1, 21))
    split = open_rows(blobs(), "cuda")._chunks
    assert split.kept
    assert len(split.passing) > 2


@pytest.mark.parametrize("method", sized(["centers"], ["centers", "boxes"]))
def test_rows_that_do_not_fit_go_through_in_chunks(method, small_card):
    x, options = blobs(), {"max_iterations": sized(1, 20), "tolerance": 0, "method": method}
    assert_same(kmeans(x, K, **options, device="cuda"), kmeans(x, K, **options))


@pytest.mark.parametrize(
    ("table", "free", "pays"),
    [
        ((10_000_000, 32, 64), 2**33, True),
        ((10_000, 8, 16), 2**33, False),
        ((10_000_000, 32, 64), 2**30, True),  # most of it stays on the card
        ((10_000_000, 32, 64), 2**26, False),  # every pass would wait for the upload
    ],
)
def test_auto_takes_the_gpu_only_where_it_gains_more_than_the_transfers_cost(
    table, free, pays, monkeypatch
):
    monkeypatch.setattr(chunks, "free_bytes", lambda: free)
    with use_threads(16):
        assert gpu_pays(*table) is pays


if not SIMULATED:  # the simulator has no pool

    def test_a_run_from_host_memory_gives_the_gpus_memory_back():
        x, pool = blobs(), chunks.xp.get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        kmeans(x, K, max_iterations=1, device="cuda")
        assert pool.total_bytes() <= before

    def test_chunks_are_screened_too(small_card, rechecked):
        assert_same_assignment(blobs(), blobs()[:K])

    def test_a_tables_pages_are_locked_only_during_the_run(small_card):
        def locked():
            return chunks.xp.cuda.runtime.pointerGetAttributes(x[-1].ctypes.data).type != 0

        x = blobs()
        opened = open_rows(x, "cuda")
        assert locked()
        assert_same(kmeans(x, K, device="cuda"), kmeans(x, K))  # finds them locked already
        del opened
        assert not locked()

    def test_a_read_only_file_goes_through_in_chunks(small_card, tmp_path):
        np.save(tmp_path / "rows.npy", blobs())
        x = np.load(tmp_path / "rows.npy", mmap_mode="r")
        assert_same(kmeans(x, K, device="cuda"), kmeans(x, K))

    @pytest.mark.parametrize(("width", "k"), [(1, 3), (32, 8), (256, 2048)])
    def test_a_run_keeps_within_the_memory_limit(width, k):
        x, pool = noise((40_000_000 // width, width)), chunks.xp.get_default_memory_pool()
        init = np.vstack([x[: k - 1], x[:1] + 1000])  # an empty cluster, so that rows are sorted
        pool.free_all_blocks()
        pool.set_limit(pool.used_bytes() + x.nbytes * 3 // 4)
        try:
            found = kmeans(x, k, init=init, max_iterations=2, device="cuda")
        finally:
            pool.set_limit(0)
        assert_same(found, kmeans(x, k, init=init, max_iterations=2))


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
    for candidate in (x[5], x[12]):  # one that was weighed, and one that was not
        total = gpu.approach(candidate, first=False)
        assert total == pytest.approx(cpu.approach(candidate, first=False), rel=1e-6)
    np.testing.assert_allclose(gpu.farthest(3), cpu.farthest(3), rtol=1e-7)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_value_that_is_not_finite_is_named(bad):
    x = blobs()
    x[7, 1] = bad
    with pytest.raises(ValueError, match=f"row 7, column 1 is {bad}"):
        kmeans(to_gpu(x), K, device="cuda")
