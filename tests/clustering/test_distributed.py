import functools
import pickle
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import get_worker

from asktell_kernels._kmeans.api import open_rows
from asktell_kernels._kmeans.fit import Options, fit
from asktell_service.clustering.datasets import uploads
from asktell_service.clustering.fitting import distributed
from asktell_service.clustering.fitting.distributed import open_dask_rows
from asktell_service.clustering.fitting.distributed_chunk import Call, Chunk
from asktell_service.errors import Invalid, Unavailable
from testbed.servers import Server, eventually, free_port
from tests.support.arrays import noise
from tests.support.clustering import Workbench
from tests.support.dask_cluster import DaskCluster
from tests.support.tables import npy

X = noise((6000, 5))


@pytest.fixture(scope="module")
def cluster():
    fit(open_rows(X), 3, Options())  # so that the workers find the kernels in the cache
    with DaskCluster() as cluster:
        yield cluster


def loaders(x):
    """Uneven chunks, among them an empty one and a single row."""
    return [functools.partial(np.asarray, part) for part in np.split(x, [1, 1, 900, 2500, 4001])]


def assert_same(found, local):
    np.testing.assert_array_equal(found.labels, local.labels)
    np.testing.assert_allclose(found.centers, local.centers, atol=1e-6)
    assert found.inertia == pytest.approx(local.inertia, rel=1e-7)
    assert found.iterations == local.iterations


@pytest.mark.parametrize(
    "options",
    [
        Options(init=X[:4], max_iterations=8),
        Options(init=X[[0, 0, 0, 1]], max_iterations=4),
        Options(method="boxes", init="sample", max_iterations=4),
        Options(seed=3, max_iterations=4, escape=True),
    ],
    ids=["given start", "empty clusters", "boxes", "a job's defaults"],
)
def test_dask_gives_the_local_labels(cluster, options):
    with open_dask_rows(cluster.address, loaders(X)) as rows:
        assert_same(fit(rows, 4, options), fit(open_rows(X), 4, options))


@pytest.mark.slow
def test_killing_a_worker_in_the_start_and_in_the_iterations_changes_nothing(cluster):
    options, kills_due, lost = Options(max_iterations=10), [0.5, 0.1], []

    def kill_when_due(done):
        if kills_due and done >= kills_due[-1]:
            kills_due.pop()
            if lost:
                cluster.add_worker()
                cluster.wait_for_workers()
            lost.append(cluster.kill_busiest_worker())

    with open_dask_rows(cluster.address, loaders(X)) as rows:
        found = fit(rows, 5, options, kill_when_due)
    assert len(lost) == 2
    assert min(lost) >= 3
    assert_same(found, fit(open_rows(X), 5, options))


def test_a_chunk_that_was_moved_or_asked_twice_gives_the_same_answer():
    first, second = (Call(n, "assign", (X[n : n + 3], "centers")) for n in (1, 2))
    chunk = Chunk(X)
    chunk.run([], first)
    moved = pickle.loads(pickle.dumps(chunk))
    changed = [copy.run([first], second).changed for copy in (chunk, moved, chunk)]
    assert changed[0] == changed[1] == changed[2] > 0


def test_one_chunk_too_large_for_float32_widens_them_all(cluster):
    x = X.copy()
    x[-1] = 1e25
    with open_dask_rows(cluster.address, loaders(x)) as rows:
        assert rows.dtype == np.float64
        np.testing.assert_array_equal(rows.take(np.array([5999, 0, 950])), x[[5999, 0, 950]])


def test_a_file_that_the_workers_cannot_see_is_named_as_the_cause(cluster, tmp_path):
    missing = [functools.partial(np.load, tmp_path / "missing.npy")]
    with pytest.raises(Invalid, match="cannot read"), open_dask_rows(cluster.address, missing):
        pass


def test_an_absent_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(distributed, "CONNECT_SECONDS", 0.2)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match="cannot be reached"), open_dask_rows(address, loaders(X)):
        pass


@pytest.mark.slow
def test_a_cluster_without_workers_or_scheduler_is_not_waited_for_for_ever(monkeypatch):
    monkeypatch.setattr(distributed, "NO_WORKER_SECONDS", 0)
    with DaskCluster(workers=0) as doomed:
        with (
            pytest.raises(Unavailable, match="no workers"),
            open_dask_rows(doomed.address, loaders(X)),
        ):
            pass
        doomed.add_worker()
        doomed.wait_for_workers()
        with open_dask_rows(doomed.address, loaders(X)) as rows:
            doomed.scheduler.kill()
            with pytest.raises(Unavailable, match="was lost"):
                fit(rows, 3, Options())


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_that_stays_paused_with_tasks_is_not_waited_for_for_ever(monkeypatch, workers):
    monkeypatch.setattr(distributed, "NO_WORKER_SECONDS", 0)
    with DaskCluster(workers, {"DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING": "False"}) as small:
        victim = min(small.client.nthreads())

        def fill_the_memory():
            if (worker := get_worker()).address == victim:
                worker.memory_manager.memory_limit = 1
                while worker.status.name != "paused":
                    time.sleep(0.01)
            return np.ones((2, 2))

        with (
            pytest.raises(Unavailable, match="paused for lack of memory"),
            open_dask_rows(small.address, [fill_the_memory] * 8),
        ):
            pass


def cluster_file(server, query, init, body=None):
    dataset = server.ok("POST", f"/v1/datasets{query}", body)["name"]
    request = {"dataset": dataset, "k": len(init), "init": init.tolist(), "standardize": False}
    path = (
        "/v1/clusterings/"
        + server.ok("POST", "/v1/clusterings", request | {"max_iterations": 3})["name"]
    )
    eventually(lambda: server.ok("GET", path)["status"] not in ("queued", "running"), 500)
    job = server.ok("GET", path)
    assert job["status"] == "succeeded", job
    assert job["result"]["device"] == "dask"
    return path, job["result"]


def dask_server(cluster, folder):
    env = {"ASKTELL_DASK": cluster.address, "ASKTELL_DATA_FOLDER": str(folder)}
    return Server(f"sqlite:///{folder}/jobs.db", env)


@pytest.mark.slow
def test_a_server_has_the_workers_cluster_uploads_and_files_in_its_folder(cluster, tmp_path):
    np.save(tmp_path / "x.npy", X)
    table = pa.table(dict(zip("abcde", X.T, strict=True)))
    pq.write_table(table, tmp_path / "x.parquet", row_group_size=1000)
    local = fit(open_rows(X), 3, Options(init=X[:3], max_iterations=3))
    by_size = np.argsort(np.argsort(-np.bincount(local.labels)))
    with dask_server(cluster, tmp_path) as server:
        for query, body in (("?path=x.npy", None), ("?path=x.parquet", None), ("", npy(X))):
            path, _ = cluster_file(server, query, X[:3], body)
            assert server.ok("GET", f"{path}/labels")["labels"] == by_size[local.labels].tolist()


@pytest.mark.slow
def test_workers_compress_long_tails_as_the_server_does(cluster, bench, tmp_path):
    columns = dict(zip("abcde", np.exp(2 * X.T.astype(float)), strict=True))
    pq.write_table(pa.table(columns), tmp_path / "x.parquet", row_group_size=1000)
    fields = {"k": 3, "restarts": 1, "max_iterations": 3}
    local = bench.cluster((tmp_path / "x.parquet").read_bytes(), **fields)
    with Workbench(f"sqlite:///{tmp_path}/a.db", dask=cluster.address, data_folder=tmp_path) as far:
        uploads.register(far.service, "x", "x.parquet", None)
        remote = far.cluster(dataset="x", **fields)
    assert (remote["device"], remote["compressed"]) == ("dask", list("abcde"))
    assert remote["labels"] == local["labels"]


@pytest.mark.slow
def test_a_scheduler_without_asktell_is_named_as_the_cause(tmp_path):
    (tmp_path / "asktell_service.py").write_text("raise ModuleNotFoundError('asktell_service')")
    with (
        DaskCluster(workers=1, env={"PYTHONPATH": str(tmp_path)}) as bare,
        pytest.raises(Invalid, match=r"scheduler .* needs this server's release of asktell"),
        open_dask_rows(bare.address, loaders(X)),
    ):
        pass


@pytest.mark.slow
def test_a_file_larger_than_a_workers_memory_is_clustered(tmp_path):
    limit, shape = 700 * 10**6, (6_000_000, 16)
    x = np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.float64, shape)
    blocks = x.reshape(30, -1, 16)
    blocks[:] = noise(blocks.shape[1:])
    blocks[20:] += 9
    x.flush()
    assert x.nbytes > limit
    with DaskCluster(workers=0) as small, dask_server(small, tmp_path) as server:
        for _ in range(2):
            small.add_worker("--memory-limit", str(limit))
        _, result = cluster_file(server, "?path=big.npy", x[[0, -1]])
    assert result["sizes"] == [4_000_000, 2_000_000]
